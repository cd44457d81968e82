import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { connectKubernetes } from '../../src/kubernetes/kubernetes.ts';
import { STARTUP_TAINT } from '../../src/pools/taints.ts';
import { Simulator } from '../../src/simulator/simulator.ts';
import { MINUTE } from '../../src/time/clock.ts';
import { hasAutoscaler, startAutoscaler } from '../support/autoscaler.ts';
import { runCli } from '../support/cli.ts';
import { CONTROL_PLANE_PROGRAMS, startControlPlane } from '../support/control-plane.ts';
import { HOLD_MARK, HOLD, aNode } from '../support/fake-kubernetes.ts';
import { startFakeNodes } from '../support/fake-nodes.ts';
import { hasPrograms, waitFor } from '../support/programs.ts';
import { registrationIn } from '../support/read-user-data.ts';
import { resourcesOf } from '../support/real-node.ts';
import { createAccount, startSyncedProvider } from '../support/synced-provider.ts';

const NODES = '/api/v1/nodes';
const ROLE = 'node-role.kubernetes.io/worker';
const CHECKED = 'hcloud-pools/checked';
const id = 'workers';

describe.runIf(hasPrograms(...CONTROL_PLANE_PROGRAMS))('Node sync on a real API server', () => {
  let controlPlane;
  let account;
  beforeAll(async () => {
    controlPlane = await startControlPlane();
    account = await createAccount(controlPlane, 'provider');
    await account.grant();
  });
  afterAll(() => controlPlane?.stop());

  const get = ({ name }) => controlPlane.request('GET', `${NODES}/${name}`);
  const edit = ({ name }, patch) => controlPlane.request('PATCH', `${NODES}/${name}`, patch);
  const eventsOf = async ({ name }) =>
    (await controlPlane.request('GET', `/api/v1/events?fieldSelector=involvedObject.name=${name}`))
      .items;
  const taintKeys = (node) =>
    (node.spec.taints ?? []).map(({ key }) => key).filter((key) => !key.endsWith('/not-ready'));

  /** Registers as the server's user-data says, unless `overrides` say otherwise. */
  const register = (server, overrides = {}) => {
    const { labels, taints } = registrationIn(server.userData);
    return controlPlane.request('POST', NODES, aNode(server, { labels, taints, ...overrides }));
  };

  async function start(options = {}, simulator = new Simulator({ createTime: 0, actionTime: 0 })) {
    const { kubeconfig } = account;
    const provider = await startSyncedProvider({ simulator, kubeconfig, ...options });
    onTestFinished(async () => {
      await provider.stop('SIGKILL');
      await controlPlane.request('DELETE', NODES);
    });
    return {
      provider,
      simulator,
      async buy(delta = 1) {
        await provider.keepCalling();
        await provider.client.NodeGroupIncreaseSize({ id, delta });
        await provider.waitFor('the servers', async () => {
          const { instances } = await provider.client.NodeGroupNodes({ id });
          return instances.filter((each) => each.id.startsWith('hcloud://')).length === delta;
        });
        return simulator.servers.all();
      },
      /** A provider that hears an autoscaler start lists its servers, and does not wait minutes. */
      async relist() {
        const listings = () => simulator.count('GET /servers');
        const before = listings();
        await provider.waitFor('a listing', async () => {
          await provider.client.GPULabel();
          await provider.client.Refresh();
          return listings() > before;
        });
      },
      /** Resolves with the Node once `check` holds for its metadata. */
      until: (server, check) =>
        provider.waitFor(`${check} on ${server.name}`, async () => {
          const node = await get(server);
          return check({ labels: {}, annotations: {}, ...node.metadata }) && node;
        }),
      logged: (pattern) => provider.waitFor(pattern, () => pattern.test(provider.logs())),
    };
  }
  const isChecked = ({ annotations }) => CHECKED in annotations;
  const isHeld = ({ annotations }) => HOLD_MARK in annotations;
  const isNotHeld = (metadata) => !isHeld(metadata);

  it('adds restricted labels and lifts the startup taint, once the providerID is there', async () => {
    const { buy, until } = await start({ pool: { labels: [ROLE], taints: ['db:NoExecute'] } });
    const [server] = await buy();
    const registered = await register(server, { providerID: undefined });
    expect(taintKeys(registered)).toContain(STARTUP_TAINT.key);
    await edit(server, { spec: { providerID: `hcloud://${server.id}` } });
    const node = await until(server, ({ labels }) => ROLE in labels);
    expect(taintKeys(node)).toEqual(['db']);
    expect(await eventsOf(server)).toEqual([]);
  });

  it('repairs a Node whose boot hook failed, with an Event and no NoExecute taint', async () => {
    const pool = { labels: { tier: 'db' }, taints: ['db=only:NoExecute'] };
    const { buy, until, logged } = await start({ pool });
    const [server] = await buy();
    await register(server, { labels: {}, taints: [] });
    const { metadata, spec } = await until(server, isChecked);
    expect(metadata.labels).toEqual({ tier: 'db', 'hcloud/node-group': id });
    expect(spec.taints.filter(({ key }) => key === 'db')).toEqual([
      { key: 'db', value: 'only', effect: 'NoSchedule' },
    ]);
    await logged(/Repaired Node.*label tier=db/);
    const event = await waitFor('the Event', async () => (await eventsOf(server))[0]);
    expect(event).toMatchObject({ reason: 'Repaired', involvedObject: { uid: metadata.uid } });
  });

  it('follows imported labels and marks an outdated Node', async () => {
    const pool = { serverLabels: { 'x.io/rack': 'a', 'x.io/old': '', backup: 'no' } };
    const { buy, until, relist, simulator, provider } = await start({
      pool,
      importServerLabels: ['x.io/'],
    });
    const [server] = await buy();
    await register(server, { labels: { 'hcloud/node-group': id, 'x.io/mine': '1' } });
    await until(server, ({ labels }) => labels['x.io/rack'] === 'a' && 'x.io/old' in labels);

    const labels = { ...server.labels, 'x.io/rack': 'b', 'x.io/mine': '2' };
    delete labels['x.io/old'];
    simulator.servers.update(server.id, { labels });
    provider.configure({ workers: { ...pool, userData: '#cloud-config\nruncmd: [rejoin]\n' } });
    await until(server, ({ labels }) => 'hcloud-pools/outdated' in labels);
    await relist();
    const { metadata } = await until(server, ({ labels }) => labels['x.io/rack'] === 'b');
    expect(metadata.labels).toEqual({
      'hcloud/node-group': id,
      'hcloud-pools/outdated': 'user-data',
      'x.io/rack': 'b',
      'x.io/mine': '1',
    });

    provider.configure({ workers: pool });
    await until(server, ({ labels }) => !('hcloud-pools/outdated' in labels));
  });

  it("stamps servers with the cluster's UID, and leaves another cluster's server alone", async () => {
    const simulator = new Simulator({ createTime: 0, actionTime: 0 });
    const foreign = simulator.servers.add({
      labels: {
        'hcloud-pools/cluster': 'prod',
        'hcloud/node-group': id,
        'hcloud-pools/cluster-uid': randomUUID(),
      },
    });
    const untouched = await controlPlane.request(
      'POST',
      NODES,
      aNode(foreign, { taints: [STARTUP_TAINT] }),
    );
    const { buy, until, provider } = await start({}, simulator);
    const [, ours] = await buy();
    const { metadata } = await controlPlane.request('GET', '/api/v1/namespaces/kube-system');
    expect(ours.labels['hcloud-pools/cluster-uid']).toBe(metadata.uid);
    await register(ours);
    await until(ours, isChecked);

    const nodes = [{ name: foreign.name, providerID: `hcloud://${foreign.id}` }];
    await provider.client.NodeGroupDeleteNodes({ id, nodes }).catch(() => {});
    expect(await provider.client.NodeGroupTargetSize({ id })).toEqual({ targetSize: 1 });
    expect(simulator.count('DELETE /servers/{id}')).toBe(0);
    expect(await get(foreign)).toEqual(untouched);
  });

  it('names the cause when a server registers with another kind of providerID', async () => {
    const { buy, logged } = await start({ pool: { labels: [ROLE] } });
    const [server] = await buy();
    const registered = await register(server, { providerID: `k3s://${server.name}` });
    await logged(/"level":(50|"error").*has providerID k3s:\/\/.*cloud controller/);
    expect(await get(server)).toEqual(registered);
  });

  it('names the cause when a server never registers', async () => {
    const pool = { autoscaling: { maxNodeProvisionTime: '2s' } };
    const { buy, provider, simulator, logged } = await start({ pool });
    const [server] = await buy();
    const providerID = `hcloud://${server.id}`;
    const node = { name: providerID, providerID };
    await provider.waitFor('the delete', async () => {
      await provider.client.NodeGroupForNode({ node });
      return simulator.count('DELETE /servers/{id}') > 0;
    });
    await logged(/"level":(50|"error").*has no Node. Check the join token/);
  });

  it('makes the template as small as a real Node has turned out to be', async () => {
    const { buy, provider } = await start();
    const [server] = await buy();
    const allocatable = async () =>
      (await provider.client.NodeGroupTemplateNodeInfo({ id })).nodeInfo.status.allocatable;
    const predicted = await allocatable();
    const status = resourcesOf(server, { kubeReserved: { cpu: '300m', memory: '600Mi' } });
    await register(server, { status });
    await provider.waitFor('the CPU', async () => (await allocatable()).cpu.string === '1700m');
    expect((await allocatable()).memory.string).toBe(status.allocatable.memory);
    expect(predicted.cpu.string).toBe('2');
  });

  it('answers RPCs while access is denied, and catches up once it is granted', async () => {
    const { kubeconfig, grant } = await createAccount(controlPlane, 'denied');
    const { buy, until, logged } = await start({ kubeconfig, pool: { labels: [ROLE] } });
    const [server] = await buy();
    await register(server);
    await logged(/cannot watch Nodes.*403.*nodes is forbidden/);
    await grant();
    await until(server, ({ labels }) => ROLE in labels);
  });

  it('answers RPCs while its kubeconfig is missing', async () => {
    const { buy, logged } = await start({ kubeconfig: '/nonexistent' });
    expect(await buy()).toHaveLength(1);
    await logged(/cannot use KUBECONFIG=\/nonexistent/);
  });

  it('goes on after the API server has been killed', async () => {
    const { buy, until } = await start();
    const [first, second] = await buy(2);
    await register(first);
    await until(first, isChecked);
    await controlPlane.restartApiServer();
    await register(second);
    await until(second, isChecked);
  });

  it('lists more Nodes than fit on a page', async () => {
    onTestFinished(() => controlPlane.request('DELETE', NODES));
    for (let n = 1; n <= 501; n++) {
      await controlPlane.request('POST', NODES, aNode({ id: n, name: `n${n}` }));
    }
    const kubernetes = await connectKubernetes({ KUBECONFIG: account.kubeconfig });
    expect(await kubernetes.listNodes()).toHaveLength(501);
  });

  it('does not patch a Node that has changed since it was read', async () => {
    const kubernetes = await connectKubernetes({ KUBECONFIG: account.kubeconfig });
    const server = { id: 1, name: 'contended' };
    await controlPlane.request('POST', NODES, aNode(server));
    const [stale] = await kubernetes.listNodes();
    const edited = await edit(server, { spec: { taints: [{ key: 'a', effect: 'NoSchedule' }] } });
    expect(await kubernetes.patchNode(stale, { taints: [] })).toBeUndefined();
    expect(await get(server)).toEqual(edited);
    await controlPlane.request('DELETE', NODES);
    expect(await kubernetes.patchNode(stale, { taints: [] })).toBeUndefined();
  });

  describe('keepPaidHour', () => {
    const pool = { keepPaidHour: true };

    async function startHolding(count) {
      const started = await start({ pool });
      const servers = await started.buy(count);
      for (const server of servers) await register(server);
      for (const server of servers) await started.until(server, isHeld);
      return { ...started, servers };
    }
    const holdsOf = (servers) =>
      Promise.all(servers.map(async (server) => (await get(server)).metadata.annotations[HOLD]));

    it.each([
      ['the option is switched off', (provider) => provider.configure({ workers: {} })],
      ['the pool is removed', (provider) => provider.configure({ others: {} })],
      ['the provider is stopped', (provider) => provider.stop()],
      [
        'the provider is stopped after its autoscaler',
        (provider) => provider.client.Cleanup().then(() => provider.stop()),
      ],
    ])('leaves no hold behind when %s', async (_, change) => {
      const { provider, servers } = await startHolding(1);
      await change(provider);
      await waitFor('the release', async () => isNotHeld((await get(servers[0])).metadata));
      expect(await holdsOf(servers)).toEqual([undefined]);
    });

    it("release-holds clears up after a killed provider, and keeps a person's annotations", async () => {
      const { provider, servers } = await startHolding(3);
      await provider.stop('SIGKILL');
      const [plain, setAgain, applied] = servers;
      for (const value of [null, 'true']) {
        await edit(setAgain, { metadata: { annotations: { [HOLD]: value } } });
      }
      await controlPlane.request(
        'PATCH',
        `${NODES}/${applied.name}?fieldManager=kubectl`,
        { apiVersion: 'v1', kind: 'Node', metadata: { annotations: { [HOLD]: 'true' } } },
        { 'content-type': 'application/apply-patch+yaml' },
      );

      const env = { KUBECONFIG: account.kubeconfig };
      const other = await runCli(['release-holds', '--cluster=other'], { env });
      expect(other.stdout).toBe('No Node is held.\n');
      const { code, stdout } = await runCli(['release-holds'], { env });
      expect([code, stdout]).toEqual([0, `Released ${plain.name}\n`]);
      expect(await holdsOf(servers)).toEqual([undefined, 'true', 'true']);
    });

    it.runIf(hasAutoscaler())(
      'keeps an idle Node from the real autoscaler until its hour is nearly over',
      async () => {
        const { provider, simulator, buy, until, relist } = await start({ pool });
        const nodes = startFakeNodes({ controlPlane, simulator });
        onTestFinished(() => nodes.stop());
        const [young, old] = await buy(2);
        await until(young, isHeld);
        await until(old, isHeld);
        const autoscaler = await startAutoscaler({
          kubeconfig: controlPlane.kubeconfig,
          provider: provider.address,
          args: [
            '--scan-interval=1s',
            '--scale-down-unneeded-time=1s',
            '--scale-down-delay-after-add=0s',
            '--node-delete-delay-after-taint=0s',
          ],
        });
        onTestFinished(() => autoscaler.stop());
        await autoscaler.waitForLoops(8);
        expect(simulator.servers.all()).toHaveLength(2);

        old.created = Date.now() - 57 * MINUTE;
        await relist();
        await autoscaler.waitFor('the old server to go', () => old.deleted);
        await autoscaler.waitForLoops(4);
        expect(simulator.servers.all()).toEqual([young]);
      },
    );
  });
});
