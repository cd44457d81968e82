import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { STARTUP_TAINT } from '../../src/pools/taints.ts';
import { Simulator } from '../../src/simulator/simulator.ts';
import { CONTROL_PLANE_PROGRAMS, startControlPlane } from '../support/control-plane.ts';
import { aNode } from '../support/fake-kubernetes.ts';
import { hasPrograms } from '../support/programs.ts';
import { registrationIn } from '../support/read-user-data.ts';
import { startSyncedProvider } from '../support/synced-provider.ts';
import { filledTo, kubeHetznerWith } from '../userdata/shapes.ts';

const NODES = '/api/v1/nodes';
const POOL = { 'hcloud/node-group': 'workers' };
const CILIUM = 'node.cilium.io/agent-not-ready:NoExecute';

describe.runIf(hasPrograms(...CONTROL_PLANE_PROGRAMS))('Node sync supplies', () => {
  let controlPlane;
  beforeAll(async () => {
    controlPlane = await startControlPlane();
  });
  afterAll(() => controlPlane?.stop());

  async function start(pool, simulator = new Simulator({ createTime: 0, actionTime: 0 })) {
    const { kubeconfig, request } = controlPlane;
    const provider = await startSyncedProvider({ simulator, kubeconfig, pool });
    onTestFinished(async () => {
      await provider.stop('SIGKILL');
      await request('DELETE', NODES);
    });
    await provider.keepCalling();
    return {
      async buy() {
        await provider.client.NodeGroupIncreaseSize({ id: 'workers', delta: 1 });
        return provider.waitFor('the server', () => simulator.servers.all()[0]);
      },
      /** Registers the Node, and returns what it has once Node sync has checked it. */
      async join(node) {
        await request('POST', NODES, node);
        const { metadata, spec } = await provider.waitFor('the check', async () => {
          const now = await request('GET', `${NODES}/${node.metadata.name}`);
          return now.metadata.annotations?.['hcloud-pools/checked'] && now;
        });
        const taints = spec.taints.filter(({ key }) => key !== 'node.kubernetes.io/not-ready');
        return { labels: metadata.labels, taints, repaired: /Repaired/.test(provider.logs()) };
      },
    };
  }

  it.each([31_800, 32_768])(
    'what %i bytes of user-data leave no room for, before the Node has a providerID',
    async (bytes) => {
      const { buy, join } = await start({
        bootstrap: 'k3s',
        userData: filledTo(bytes, kubeHetznerWith),
        labels: { tier: 'db' },
        taints: ['db=only:NoExecute', CILIUM],
      });
      const server = await buy();
      const { labels, taints } = registrationIn(server.userData);
      expect(await join(aNode(server, { labels, taints, providerID: undefined }))).toEqual({
        labels: { ...POOL, tier: 'db' },
        taints: [{ key: 'db', value: 'only', effect: 'NoExecute' }],
        repaired: false,
      });
    },
  );

  it('restricted labels to a Node with another name, and no startup taint that has been lifted', async () => {
    const role = 'node-role.kubernetes.io/worker';
    const { buy, join } = await start({ labels: [role], taints: [CILIUM] });
    const server = { ...(await buy()), name: 'talos-abc-def' };
    expect(await join(aNode(server, { labels: POOL, taints: [STARTUP_TAINT] }))).toEqual({
      labels: { ...POOL, [role]: '' },
      taints: [],
      repaired: false,
    });
  });

  it("today's taints, harmlessly, to a server whose shape was edited away before a restart", async () => {
    const simulator = new Simulator();
    const stored = { 'hcloud-pools/shape': 'older', 'hcloud-pools/user-data': 'any' };
    const server = simulator.servers.add({
      labels: { ...POOL, 'hcloud-pools/cluster': 'prod', ...stored },
    });
    const userData = filledTo(31_800, kubeHetznerWith);
    const { join } = await start(
      { bootstrap: 'k3s', userData, taints: ['db:NoExecute'] },
      simulator,
    );
    const { taints } = await join(aNode(server, { labels: POOL, taints: [STARTUP_TAINT] }));
    expect(taints).toEqual([{ key: 'db', effect: 'NoSchedule' }]);
  });

  it("the pool's labels to an adopted Node, and none of its taints", async () => {
    const simulator = new Simulator();
    const server = simulator.servers.add({
      labels: { ...POOL, 'hcloud-pools/cluster': 'prod', 'hcloud-pools/shape': 'adopted' },
    });
    const { join } = await start({ labels: ['new'], taints: ['new:NoExecute'] }, simulator);
    expect(await join(aNode(server, { labels: { 'hcloud/node-group': 'merged-away' } }))).toEqual({
      labels: { ...POOL, new: '', 'hcloud-pools/outdated': 'shape' },
      taints: [],
      repaired: false,
    });
  });
});
