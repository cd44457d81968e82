import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { secretOf } from '../../src/kubernetes/bootstrap-token.ts';
import { connectKubernetes } from '../../src/kubernetes/kubernetes.ts';
import { serveSimulator } from '../../src/simulator/http.ts';
import { Simulator } from '../../src/simulator/simulator.ts';
import { readCloudInit } from '../../src/userdata/readable.ts';
import { CHART, helm, valuesWith } from '../support/chart.ts';
import { runCli, writeConfig } from '../support/cli.ts';
import { tokenOf } from '../support/fake-tokens.ts';
import { KUBEADM_PROGRAMS, startKubeadmCluster } from '../support/kubeadm.ts';
import { waitFor } from '../support/programs.ts';
import { startProvider } from '../support/provider.ts';
import { hasSandbox } from '../support/sandbox/sandbox.ts';
import { startWorker } from '../support/sandbox/server.ts';

const SECRETS = '/api/v1/namespaces/kube-system/secrets';
const EXAMPLE = 'examples/kubeadm';
const canRun = hasSandbox('cloud-init', 'containerd', 'mawk', 'helm', ...KUBEADM_PROGRAMS);

const aToken = (id, bootstrap = 'kubeadm') => ({
  id,
  secret: '0123456789abcdef',
  expiresAt: Date.now() + 60_000,
  bootstrap,
  description: '',
  labels: { 'hcloud-pools/cluster': 'prod' },
});

test('serve refuses __JOIN_TOKEN__ by name without access to Kubernetes', async () => {
  const { code, stderr } = await runCli(['serve', `--config=${EXAMPLE}/pools.yaml`]);
  expect(code).toBe(1);
  expect(stderr).toMatch(/database: the user-data has __JOIN_TOKEN__.*access to Kubernetes/);
});

describe.runIf(canRun)('join tokens on a real cluster', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startKubeadmCluster();
  });
  afterAll(() => cluster?.stop());

  /** Resolves with the status of a request that is made with this bearer token. */
  const statusAs = (token) => (method, path, body) =>
    cluster.request(method, path, body, { authorization: `Bearer ${token}` }).then(
      () => 200,
      (error) => error.status,
    );

  /** Installs the chart, and resolves with its ServiceAccount's access once that is in force. */
  async function install(namespace, enabled) {
    const args = [
      'install',
      'hcloud-pools',
      CHART,
      `--namespace=${namespace}`,
      '--create-namespace',
    ];
    await helm(
      args,
      [valuesWith(undefined, enabled && { joinTokens: { enabled } })],
      cluster.kubeconfig,
    );
    const status = statusAs(await cluster.tokenForServiceAccount(namespace, 'hcloud-pools'));
    const probe = () => status('POST', `${SECRETS}?dryRun=All`, { metadata: { name: 'probe' } });
    if (enabled) await waitFor('the policy', async () => (await probe()) === 422);
    const KUBECONFIG = await cluster.kubeconfigForServiceAccount(namespace, 'hcloud-pools');
    return { status, env: { KUBECONFIG } };
  }

  async function serve(env) {
    const simulator = new Simulator({ createTime: 0 });
    const { endpoint, close } = await serveSimulator(simulator);
    onTestFinished(close);
    const config = writeConfig(readFileSync(`${EXAMPLE}/pools.yaml`, 'utf8'), {
      'user-data.yaml': cluster.adapt(readFileSync(`${EXAMPLE}/user-data.yaml`)),
    });
    const start = async () => {
      const provider = await startProvider({ config, endpoint, env });
      onTestFinished(() => provider.stop('SIGKILL'));
      return provider;
    };
    const provider = await start();
    await provider.client.Refresh({});
    await provider.client.NodeGroupIncreaseSize({ id: 'database', delta: 1 });
    return { simulator, provider, start };
  }

  /** Does what a network plugin and the cloud controller would do. */
  async function initializeNode(worker, { id, name }) {
    const network = { cniVersion: '1.0.0', name: 'none', plugins: [{ type: 'loopback' }] };
    await worker.write('/etc/cni/net.d/10.conflist', JSON.stringify(network));
    await cluster.request('PATCH', `/api/v1/nodes/${name}`, {
      spec: { providerID: `hcloud://${id}` },
    });
  }

  test("kubeadm joins with the server's token, which is refused once the Node is Ready", async () => {
    const { simulator, provider, start } = await serve((await install('joins', true)).env);
    const { id, name, userData } = await provider.waitFor(
      'a server',
      () => simulator.servers.all()[0],
    );
    const [tokenId, secret] = tokenOf({ userData: readCloudInit(Buffer.from(userData), true) });
    const asToken = statusAs(`${tokenId}.${secret}`);
    await provider.stop('SIGKILL');

    const worker = await startWorker(cluster, name);
    await worker.cloudInit(userData);
    expect(worker.logs()).toContain('This node has joined the cluster');
    const { metadata, spec } = await worker.node();
    expect(metadata.labels).toMatchObject({ tier: 'database', 'hcloud/node-group': 'database' });
    expect(spec.taints).toContainEqual({
      key: 'dedicated',
      value: 'database',
      effect: 'NoSchedule',
    });

    const successor = await start();
    await successor.client.Refresh({});
    expect(await asToken('GET', '/api')).toBe(200);
    expect(await asToken('GET', SECRETS)).toBe(403);
    await initializeNode(worker, { id, name });
    await successor.waitFor('the token to be refused', async () => {
      await successor.client.Refresh({});
      return (await asToken('GET', '/api')) === 401;
    });
    const { conditions } = (await worker.node()).status;
    expect(conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'True' }));

    const events = await cluster.request('GET', '/api/v1/events');
    expect(provider.logs() + successor.logs() + JSON.stringify(events)).not.toContain(secret);
  });

  test('a rebuilt server joins again, as a new Node and with a new token', async () => {
    // Each simulator counts ids from the start, so an earlier test's Node has this server's providerID.
    const { items } = await cluster.request('GET', '/api/v1/nodes');
    for (const { metadata, spec } of items)
      if (spec.providerID) await cluster.request('DELETE', `/api/v1/nodes/${metadata.name}`);
    const { simulator, start, ...buyer } = await serve((await install('rebuilds', true)).env);
    const server = await buyer.provider.waitFor('a server', () => simulator.servers.all()[0]);
    await buyer.provider.stop('SIGKILL');
    // The next provider finds a server that was ordered before the price increase.
    server.created = Date.parse('2026-05-01');
    const provider = await start();
    const refreshUntil = (what, check) =>
      provider.waitFor(what, () => provider.client.Refresh({}).then(check));
    const bootServer = async () => {
      const worker = await startWorker(cluster, server.name);
      await worker.cloudInit(server.userData);
      expect(worker.logs()).toContain('This node has joined the cluster');
      await worker.node();
      await initializeNode(worker, server);
      const node = await refreshUntil('a Ready Node', async () => {
        const current = await worker.node();
        const { status } = current.status.conditions.find(({ type }) => type === 'Ready');
        return status === 'True' && current;
      });
      const token = tokenOf({ userData: readCloudInit(Buffer.from(server.userData), true) });
      return { worker, node, token };
    };
    const first = await bootServer();

    const nodePath = `/api/v1/nodes/${server.name}`;
    await cluster.request('PATCH', nodePath, {
      metadata: { annotations: { 'hcloud-pools/replace': 'true' } },
    });
    await refreshUntil('the rebuild', () => simulator.servers.get(server.id)?.rebuildCount);
    // The old kubelet still runs, and has not registered again.
    await expect(cluster.request('GET', nodePath)).rejects.toMatchObject({ status: 404 });
    await first.worker.run('systemctl stop kubelet');
    const second = await bootServer();

    expect(second.node.metadata.uid).not.toBe(first.node.metadata.uid);
    expect(second.token).not.toEqual(first.token);
    expect(second.node.metadata.labels).toMatchObject({ tier: 'database' });
    expect(second.node.spec.taints).toContainEqual(expect.objectContaining({ key: 'dedicated' }));
    expect(second.node.spec.unschedulable).toBeUndefined();
    expect(simulator.servers.ledger().map(({ rebuildCount }) => rebuildCount)).toEqual([1]);
  }, 300_000);

  test('without the chart value, nothing is bought, and the log names the value', async () => {
    const { simulator, provider } = await serve((await install('off')).env);
    await provider.waitFor('the error', () => provider.logs().includes('joinTokens.enabled'));
    expect(simulator.count('POST /servers')).toBe(0);
  });

  test('the ServiceAccount can make and delete join tokens, and touch no other Secret', async () => {
    const { status, env } = await install('narrow', true);
    const kubernetes = await connectKubernetes(env);
    for (const bootstrap of ['kubeadm', 'k3s', 'rke2']) {
      expect(await kubernetes.createBootstrapToken(aToken('aaaaaa', bootstrap))).toBe(true);
      expect(await kubernetes.createBootstrapToken(aToken('aaaaaa', bootstrap))).toBe(false);
      for (const method of ['GET', 'PATCH', 'PUT']) {
        expect(await status(method, `${SECRETS}/bootstrap-token-aaaaaa`, {})).toBe(403);
      }
      await kubernetes.deleteBootstrapToken('aaaaaa');
    }
    await kubernetes.deleteBootstrapToken('aaaaaa');
    expect(await status('GET', SECRETS)).toBe(403);
    expect(await status('DELETE', SECRETS)).toBe(403);

    const good = secretOf(aToken('bbbbbb'));
    expect(await status('POST', '/api/v1/namespaces/narrow/secrets', good)).toBe(403);
    const withData = (data) => ({ ...good, stringData: { ...good.stringData, ...data } });
    const groups = good.stringData['auth-extra-groups'];
    const others = {
      'a plain Secret': { metadata: { name: 'plain' } },
      'another type': { ...good, type: 'Opaque' },
      'another name': { ...good, metadata: { ...good.metadata, name: 'other' } },
      'no label': { ...good, metadata: { name: good.metadata.name } },
      'another group': withData({ 'auth-extra-groups': 'system:bootstrappers:other' }),
      'one more group': withData({ 'auth-extra-groups': `${groups},system:bootstrappers:other` }),
      'no expiry': withData({ expiration: undefined }),
      'an empty expiry': withData({ expiration: '' }),
      "a ServiceAccount's token": {
        ...good,
        type: 'kubernetes.io/service-account-token',
        metadata: { ...good.metadata, annotations: { 'kubernetes.io/service-account.name': 'a' } },
      },
    };
    for (const [what, secret] of Object.entries(others)) {
      const path = `${SECRETS}/${secret.metadata.name}`;
      expect(await status('POST', SECRETS, secret), what).toBe(422);
      // The policy binds nobody else.
      await cluster.request('POST', SECRETS, secret);
      expect([await status('GET', path), await status('DELETE', path)], what).toEqual([403, 422]);
      await cluster.request('DELETE', path);
    }
  });
});
