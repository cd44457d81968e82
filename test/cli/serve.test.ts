import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { serveSimulator } from '../../src/simulator/http.ts';
import { Simulator } from '../../src/simulator/simulator.ts';
import { runCli, tempDir, writeConfig } from '../support/cli.ts';
import { waitFor } from '../support/programs.ts';
import { startProvider } from '../support/provider.ts';
import { decodeUserData, registrationIn } from '../support/read-user-data.ts';

const yaml = (pool = '', cluster = 'prod') => `cluster: ${cluster}
defaults: {image: ubuntu-24.04, location: fsn1, serverType: cx23, bootstrap: k3s, userDataFile: join.sh}
pools:
  workers: {max: 5${pool}}
`;
const script = (token) => `#!/bin/sh\njoin ${token}\n`;
const aConfig = (pool) => writeConfig(yaml(pool), { 'join.sh': script('first-secret') });

async function serve(options, simulator = new Simulator({ createTime: 100 })) {
  const http = await serveSimulator(simulator);
  const start = async () => {
    const provider = await startProvider({ endpoint: http.endpoint, ...options });
    onTestFinished(() => provider.stop());
    return provider;
  };
  onTestFinished(() => http.close());
  const provider = await start();
  return {
    simulator,
    provider,
    start,
    logged: (text) => waitFor(`"${text}" in the log`, () => provider.logs().includes(text)),
    async buy() {
      const count = simulator.servers.all().length;
      await provider.client.Refresh({});
      await provider.client.NodeGroupIncreaseSize({ id: 'workers', delta: 1 });
      return waitFor('a server', () => simulator.servers.all()[count]);
    },
  };
}

const sent = (server) => decodeUserData(server.userData).toString();
const encoded = (token) => Buffer.from(script(token)).toString('base64');

describe('serve', () => {
  it('logs JSON without secrets, and ends cleanly on SIGTERM', async () => {
    const { provider, buy, logged } = await serve({ config: aConfig() });
    await buy();
    await logged('Created');
    expect(await provider.stop()).toBe(0);
    const lines = provider.logs().trim().split('\n');
    expect(lines.map((line) => JSON.parse(line).msg)).toContain('stopping');
    expect(provider.logs()).not.toMatch(/first-secret|tttttttt|root_password/);
  });

  it("has a load balancer's labels on the server at creation, and on the Node at registration", async () => {
    const exclude = 'node.kubernetes.io/exclude-from-external-load-balancers';
    const { buy } = await serve({
      config: aConfig(`, labels: [${exclude}], serverLabels: {lb: web}`),
    });
    const server = await buy();
    expect(server.createBody.labels).toMatchObject({ lb: 'web' });
    expect(registrationIn(server.userData).labels).toMatchObject({ [exclude]: '' });
  });

  it('finds a server whose create was in flight at kill -9', async () => {
    const { simulator, provider, start, buy } = await serve({ config: aConfig() });
    simulator.faults.failNext('POST /servers', { latency: 60_000 });
    const { id } = await buy();
    await provider.stop('SIGKILL');
    const { client } = await start();
    const { instances } = await client.NodeGroupNodes({ id: 'workers' });
    expect(instances.map((instance) => instance.id)).toEqual([`hcloud://${id}`]);
  });

  it('is not ready until Hetzner answers', async () => {
    const simulator = new Simulator();
    simulator.faults.outage = true;
    const { provider, logged } = await serve({ config: aConfig(), until: 'listening' }, simulator);
    const readiness = async () => (await fetch(`http://${provider.metricsAddress}/readyz`)).status;
    expect(await readiness()).toBe(503);
    await expect(provider.client.NodeGroups({})).rejects.toThrow(/UNAVAILABLE/);
    simulator.faults.outage = false;
    await logged('"ready"');
    expect(await readiness()).toBe(200);
  });

  it('refuses a label that a kubelet may not set, by name, without Kubernetes', async () => {
    const config = aConfig(', labels: [node-role.kubernetes.io/worker]');
    const { code, stderr } = await runCli(['serve', '--simulate', '--config', config]);
    expect(code).toBe(1);
    expect(stderr).toMatch(/pool workers: a kubelet may not set node-role.kubernetes.io\/worker/);
  });

  it('asks for a token', async () => {
    const { code, stderr } = await runCli(['serve', '--config', aConfig()]);
    expect([code, stderr]).toEqual([
      1,
      'No Hetzner token. Set HCLOUD_TOKEN or HCLOUD_TOKEN_FILE.\n',
    ]);
  });

  it('with --simulate alone serves the example', async () => {
    const provider = await startProvider({});
    onTestFinished(() => provider.stop());
    expect((await provider.client.NodeGroups({})).nodeGroups[0].id).toBe('l1');
  });

  it.each([{}, { KUBECONFIG: 'absent' }])(
    'with --simulate and %j, asks Kubernetes for no join token',
    async (env) => {
      const provider = await startProvider({ config: 'examples/k3s/pools.yaml', env });
      onTestFinished(() => provider.stop());
      const [{ id }] = (await provider.client.NodeGroups({})).nodeGroups;
      await provider.client.NodeGroupIncreaseSize({ id, delta: 1 });
      await waitFor('a server', () => provider.logs().includes('"Created"'));
      expect(provider.logs()).not.toContain('No server');
    },
  );

  it('with --simulate makes up whatever the config names', async () => {
    const config = aConfig(
      ', network: mine, subnet: 10.7.0.0/24, sshKeys: [me], firewalls: [42], image: "os=x", placementGroup: spread',
    );
    const provider = await startProvider({ config });
    onTestFinished(() => provider.stop());
    await provider.client.NodeGroupIncreaseSize({ id: 'workers', delta: 1 });
    await waitFor('a server', () => provider.logs().includes('"Created"'));
    expect(provider.logs()).not.toMatch(/"level":"(warn|error)"/);
  });
});

describe('a running provider', () => {
  it("uses new config and user-data after Kubernetes' symlink swap", async () => {
    const mount = tempDir();
    const publish = (version, pool, token) => {
      mkdirSync(join(mount, version));
      writeFileSync(join(mount, version, 'pools.yaml'), yaml(pool));
      writeFileSync(join(mount, version, 'join.sh'), script(token));
      symlinkSync(version, join(mount, '..data_tmp'));
      renameSync(join(mount, '..data_tmp'), join(mount, '..data'));
    };
    publish('..1', '', 'first');
    for (const file of ['pools.yaml', 'join.sh']) symlinkSync(`..data/${file}`, join(mount, file));
    const { buy, logged } = await serve({ config: join(mount, 'pools.yaml') });
    expect(sent(await buy())).toContain(encoded('first'));

    publish('..2', ', labels: [added]', 'second');
    rmSync(join(mount, '..1'), { recursive: true });
    await logged('Reloaded the config');
    const server = await buy();
    expect(server.labels).toHaveProperty('added');
    expect(sent(server)).toContain(encoded('second'));
  });

  it.each([
    ['a misspelt key', yaml(', lables: [a]'), 'Did you mean labels'],
    ['another cluster', yaml(', labels: [a]', 'staging'), 'cluster cannot change'],
    ['a label that needs Kubernetes', yaml(', labels: [k8s.io/a]'), 'may not set k8s.io/a'],
  ])('keeps the last good config after %s', async (_, edit, cause) => {
    const config = aConfig();
    const { buy, logged } = await serve({ config });
    writeFileSync(config, edit);
    await logged(cause);
    const { labels } = await buy();
    expect(labels['hcloud-pools/cluster']).toBe('prod');
    expect(labels).not.toHaveProperty('a');
  });

  it('takes an edit once the file that it names has appeared', async () => {
    const config = aConfig();
    const { buy, logged } = await serve({ config });
    writeFileSync(config, yaml(', userDataFile: later.sh'));
    await logged('Keeping the last good config');
    writeFileSync(join(dirname(config), 'later.sh'), script('later'));
    await logged('Reloaded the config');
    expect(sent(await buy())).toContain(encoded('later'));
  });

  describe('with a token file', () => {
    async function start() {
      const file = join(tempDir(), 'token');
      writeFileSync(file, 'old-token\r\n');
      const simulator = new Simulator({ token: 'old-token' });
      const served = await serve(
        { config: aConfig(), env: { HCLOUD_TOKEN_FILE: file } },
        simulator,
      );
      await served.buy();
      return { ...served, file };
    }

    it('follows it, also when the last token has been revoked', async () => {
      const { buy, logged, file, simulator } = await start();
      writeFileSync(file, '');
      await logged('Keeping the last good token');
      simulator.token = 'new-token';
      writeFileSync(file, 'new-token\n');
      await logged('Reloaded the token');
      expect((await buy()).labels).toHaveProperty('hcloud/node-group', 'workers');
    });

    it("refuses another project's token, and buys nothing there", async () => {
      const { buy, logged, file, simulator } = await start();
      const other = simulator.addProject('other-token');
      Object.assign(other.project, { sshKeys: [], networks: [] });
      other.servers.add();
      writeFileSync(file, 'other-token');
      await logged('it is for another project');
      await buy();
      expect([simulator, other].map(({ servers }) => servers.all().length)).toEqual([2, 1]);
    });
  });

  it('goes on when nobody reads its log any more', async () => {
    const { provider, buy } = await serve({ config: aConfig() });
    provider.closeOutput();
    await buy();
    await buy();
    expect(await provider.stop()).toBe(0);
  });
});

describe('a provider that starts while one pool is invalid', () => {
  it("serves the others, leaves that one's servers alone, and takes the fix", async () => {
    const config = aConfig();
    const withBatch = (keys) => writeFileSync(config, `${yaml()}  batch: {${keys}}\n`);
    withBatch('min: 5, max: 3');
    const simulator = new Simulator({ createTime: 100 });
    const labels = { 'hcloud-pools/cluster': 'prod', 'hcloud/node-group': 'batch' };
    const { id, name } = simulator.servers.add({ labels });
    const node = { name, providerID: `hcloud://${id}` };
    const { provider, buy, logged } = await serve({ config }, simulator);

    await logged('Pool batch cannot grow: its config is invalid');
    expect(provider.logs()).toContain('5 is above max');
    expect(provider.logs()).not.toContain('purge');
    expect((await buy()).labels).toHaveProperty('hcloud/node-group', 'workers');
    expect((await provider.client.NodeGroupForNode({ node })).nodeGroup.id).toBe('');
    const metrics = await (await fetch(`http://${provider.metricsAddress}/metrics`)).text();
    expect(metrics).toContain('config_last_reload_successful 0');

    withBatch('max: 3');
    await logged('Reloaded the config');
    await provider.client.Refresh();
    expect((await provider.client.NodeGroupForNode({ node })).nodeGroup.id).toBe('batch/outdated');
  });
});

describe('--node-sync', () => {
  it('on is an error without access to Kubernetes', async () => {
    const args = ['serve', '--simulate', '--listen', '127.0.0.1:0', '--node-sync', 'on'];
    expect(await runCli(args)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('no access to Kubernetes'),
    });
  });

  it('off leaves a KUBECONFIG unused', async () => {
    const args = ['--node-sync', 'off'];
    const { provider } = await serve({ config: aConfig(), args, env: { KUBECONFIG: '/missing' } });
    expect(provider.logs()).toContain('Node sync is off');
    expect(provider.logs()).not.toContain('/missing');
  });
});
