import { rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { loadPlan } from '../../src/operations/load-plan.ts';
import { launchLabels, revisionOf } from '../../src/fleet/stored-labels.ts';
import { runCli, tempDir, writeConfig } from '../support/cli.ts';
import { TOKEN, labelsOf, startOperator } from '../support/operator.ts';
import { seedServers } from '../support/seeded-fleet.ts';

/** Pool web has a current server and an adopted one. There is a stray and an in-tree server. */
async function startCluster() {
  const operator = await startOperator({
    web: { serverType: ['cx23', 'cpx22'] },
    db: { network: 'k8' },
  });
  const { servers, project, config } = operator;
  const [web] = loadPlan(config).pools;
  servers.add({
    name: 'current',
    labels: launchLabels({ cluster: 'prod' }, web, revisionOf(web.pool)),
  });
  servers.add({ name: 'adopted', labels: { ...labelsOf('web'), 'hcloud-pools/shape': 'adopted' } });
  servers.add({ name: 'left-over', labels: labelsOf('removed'), status: 'off' });
  servers.add({ name: 'old', labels: { 'hcloud/node-group': 'web' } });
  servers.add({ name: 'control-plane' });
  project.setStock('cpx22', 'fsn1', { announced: false });
  return { ...operator, userDataFile: join(dirname(config), 'join.sh') };
}

// The simulator's cx23 is 0.0088 an hour, and its IPv4 0.0008.
describe('status', () => {
  it('marks the servers that may be billed less than the list price', async () => {
    const { run, servers } = await startOperator();
    servers.add({ name: 'older', labels: labelsOf('web'), created: Date.parse('2026-05-01') });
    servers.add({ name: 'newer', labels: labelsOf('web'), created: Date.parse('2026-07-01') });
    const { stdout } = await run('status', 'web');
    expect(stdout).toMatch(/^older .* 0\.0096\* /m);
    expect(stdout).toMatch(/^newer .* 0\.0096 /m);
    expect(stdout).toContain('1 of the servers, marked *, may be billed less than the list price');
  });

  it('leads with what needs attention, and only reads', async () => {
    const { run, writes } = await startCluster();
    const { code, stdout, stderr } = await run('status');
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(stdout).toMatch(/^problem: pool db: network "k8" does not exist.*\nwarning: Stray/);
    expect(stdout).toContain('Cluster prod: 3 servers, 0.0288 EUR an hour');
    expect(stdout).toMatch(/^web +0 +5 +2 +1 +0\.0192 +1\/2$/m);
    expect(stdout).toMatch(/^left-over .* off .* stray/m);
    expect(stdout).toMatch(/^old .* see adopt$/m);
    expect(stdout).not.toMatch(/control-plane|^current|NODE GROUP/m);
    expect(writes()).toEqual([]);
  });

  it("lists one pool's offerings and servers, with their addresses", async () => {
    const { run } = await startCluster();
    const { stdout } = await run('status', 'web');
    expect(stdout).toMatch(/^web\/cpx22\/fsn1 +cpx22 +fsn1 +flagged +0/m);
    expect(stdout).toMatch(/^current +\d+ +web +cx23 +fsn1 +198\.18\.\S+ +running +\dm +0\.0096$/m);
    expect(stdout).toMatch(/^adopted .* outdated: shape$/m);
    expect(stdout).not.toMatch(/pool db|^db/m);
    expect(JSON.parse((await run('status', 'removed', '--json')).stdout)).toMatchObject({
      pools: [],
      strayServers: [{ name: 'left-over' }],
    });
    expect(await run('status', 'wbe')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('There is no pool wbe.'),
    });
  });

  it('fits a screen for five pools with 45 offerings and 100 servers', async () => {
    const pool = {
      serverType: ['cx23', 'cx33', 'cx43'],
      location: ['fsn1', 'nbg1', 'hel1'],
      max: 50,
    };
    const names = ['a', 'b', 'c', 'd', 'e'];
    const { run, simulator, config } = await startOperator(
      Object.fromEntries(names.map((name) => [name, { ...pool }])),
    );
    seedServers(simulator, config, 100);
    const lines = (await run('status')).stdout.trimEnd().split('\n');
    expect(lines.filter((line) => /^[a-e] +0 +50 +20 /.test(line))).toHaveLength(5);
    expect(lines.length).toBeLessThanOrEqual(12);
    expect(lines.filter((line) => line.length > 80)).toEqual([]);
  });

  it('takes the config from HCLOUD_POOLS_CONFIG, or else from ./pools.yaml', async () => {
    const { config, endpoint } = await startOperator();
    const env = { HCLOUD_ENDPOINT: endpoint, HCLOUD_TOKEN: TOKEN };
    const [byVariable, byDirectory, missing] = await Promise.all([
      runCli(['status'], {
        env: { ...env, HCLOUD_POOLS_CONFIG: config },
        cwd: dirname(writeConfig('invalid')),
      }),
      runCli(['status'], { env, cwd: dirname(config) }),
      runCli(['status'], { env, cwd: tempDir() }),
    ]);
    expect(byVariable.stdout).toContain('Cluster prod');
    expect(byDirectory.stdout).toContain('Cluster prod');
    expect(missing).toMatchObject({
      code: 1,
      stderr: 'Give --config FILE, or set HCLOUD_POOLS_CONFIG. There is no ./pools.yaml.\n',
    });
  });

  it('prints nothing but the report with --json', async () => {
    const { run } = await startCluster();
    expect(JSON.parse((await run('status', '--json')).stdout)).toMatchObject({
      cluster: 'prod',
      currency: 'EUR',
      pools: [
        { name: 'web', targetSize: 2, hourlyCost: expect.closeTo(0.0192, 6) },
        { name: 'db' },
      ],
      strayServers: [{ name: 'left-over' }],
      unadoptedServers: [{ name: 'old' }],
    });
  });

  it('judges user-data when it can read it, and works without it', async () => {
    const { run, userDataFile } = await startCluster();
    writeFileSync(userDataFile, '#!/bin/sh\necho new\n');
    expect((await run('status', 'web')).stdout).toMatch(/^current .* outdated: user-data$/m);
    rmSync(userDataFile);
    const { code, stdout, stderr } = await run('status', 'web');
    expect(code).toBe(0);
    expect(stdout).toMatch(/^current .* 0\.0096$/m);
    expect(stderr).toContain('no server is compared with it');
  });

  it("keeps one pool's mistake, or missing user-data, from the others", async () => {
    const { run, servers } = await startOperator({
      web: {},
      bad: { min: 9 },
      absent: { userDataFile: 'absent.sh' },
    });
    servers.add({ name: 'kept', labels: labelsOf('bad') });
    const { code, stdout, stderr } = await run('status');
    expect(code).toBe(1);
    expect(stderr).toContain('The config of pool bad is invalid.');
    expect((await run('status', 'web')).code).toBe(0);
    expect(stderr).toMatch(/^warning: pool absent: the user-data could not be used/);
    expect(stdout).toMatch(/^web +0 +5[^]*^absent +0 +5/m);
    expect(stdout).toMatch(/^kept .* its pool has a config error; see check$/m);
    expect(stdout).toMatch(/^problem: pool bad: its config is invalid[^]*9 is above max/m);
    expect((await run('render', 'web')).stdout).not.toContain('warning');
    expect((await run('render', 'absent')).stdout).toContain('leaves out the user-data');
    expect((await run('render', 'bad')).stderr).toContain('9 is above max');
  });

  it('says what it omits without KUBECONFIG', async () => {
    const { run } = await startOperator();
    expect(await run('status')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Nodes, replacements and savings are not shown'),
    });
  });

  it("prints Hetzner's part and one error if KUBECONFIG is unusable", async () => {
    const { run } = await startOperator(undefined, { KUBECONFIG: join(tempDir(), 'absent') });
    expect(await run('status')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('Cluster prod'),
      stderr: expect.stringMatching(/^Kubernetes cannot be reached: .*no such file\n$/),
    });
  });

  it('fails rather than show an empty cluster when the servers cannot be listed', async () => {
    const { run, simulator } = await startCluster();
    simulator.faults.failNext('GET /servers', { error: 'forbidden' }, Infinity);
    expect(await run('status')).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('forbidden'),
    });
  });
});
