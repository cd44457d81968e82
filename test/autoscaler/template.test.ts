import { pino } from 'pino';
import { describe, expect, it } from 'vitest';
import { Expander } from '../../src/autoscaler/expander.ts';
import { NodeIndex } from '../../src/fleet/sync/node-index.ts';
import { STARTUP_TAINT } from '../../src/pools/taints.ts';
import { MINUTE } from '../../src/time/clock.ts';
import { nodeOf, startRig } from '../support/fleet-rig.ts';

const RESTART_ALL = 'RestartAllContainersOnContainerExits';

async function startWithNodes(pools = [{}]) {
  const rig = await startRig(pools);
  const nodes = new NodeIndex();
  rig.provider.nodeSource().setNodes(nodes);
  const { capacity, allocatable } = await rig.call('template', (await rig.call('groups'))[0].id);
  return {
    rig,
    nodes,
    async addNode(server, status) {
      nodes.add({ ...nodeOf(server), status: { ready: true, capacity, allocatable, ...status } });
      await rig.call('refresh');
    },
    getFeatures: async () => (await rig.call('template', 'workers')).declaredFeatures,
  };
}

describe('declared features', () => {
  it("are a default kubelet's without Node sync, and in a cluster without Nodes", async () => {
    const rig = await startRig([{}]);
    expect((await rig.call('template', 'workers')).declaredFeatures).toEqual([RESTART_ALL]);
    expect(await (await startWithNodes()).getFeatures()).toEqual([RESTART_ALL]);
  });

  it("are those of any of the cluster's Nodes, for a pool that has had none", async () => {
    const { nodes, addNode, getFeatures } = await startWithNodes();
    await addNode({ id: 1, name: 'old' }, { declaredFeatures: [] });
    expect(await getFeatures()).toEqual([]);
    await addNode({ id: 2, name: 'b' }, { declaredFeatures: ['B'] });
    await addNode({ id: 3, name: 'a' }, { declaredFeatures: ['A'] });
    expect(await getFeatures()).toEqual(['A', 'B']);
    nodes.delete('b');
    expect(await getFeatures()).toEqual(['A']);
  });

  it("are those of the pool's newest Ready Node, also once the pool is at zero", async () => {
    const { rig, nodes, addNode, getFeatures } = await startWithNodes();
    await addNode({ id: 1, name: 'control-plane' }, { declaredFeatures: ['A', 'B', 'C'] });
    const servers = await rig.grow('workers', 3);
    await addNode(servers[1], { declaredFeatures: ['B'] });
    await addNode(servers[0], { declaredFeatures: ['A'] });
    await addNode(servers[2], { declaredFeatures: [], ready: false });
    expect(await getFeatures()).toEqual(['B']);

    await rig.call('deleteNodes', 'workers', servers.map(nodeOf));
    for (const { name } of servers) nodes.delete(name);
    await rig.idle(MINUTE);
    expect({ servers: rig.ours(), features: await getFeatures() }).toEqual({
      servers: [],
      features: ['B'],
    });
  });

  it.each([{ userData: Buffer.from('#cloud-config\n') }, { image: { amd64: 'debian-12' } }])(
    'are not those of a Node from before the edit %o',
    async (edit) => {
      const { rig, addNode, getFeatures } = await startWithNodes();
      await addNode({ id: 1, name: 'control-plane' }, { declaredFeatures: ['A'] });
      await addNode((await rig.grow('workers', 1))[0], { declaredFeatures: [] });
      expect(await getFeatures()).toEqual([]);
      await rig.edit([edit]);
      await rig.idle(MINUTE);
      expect(await getFeatures()).toEqual(['A']);
    },
  );
});

it('has no startup taint', async () => {
  const dedicated = { key: 'dedicated', value: 'db', effect: 'NoSchedule' };
  const startupTaint = { ...STARTUP_TAINT, key: 'node.cilium.io/agent-not-ready' };
  const rig = await startRig([{ taints: [dedicated, startupTaint] }]);
  expect((await rig.call('template', 'workers')).taints).toEqual([dedicated]);
});

it('gives the expander the learned allocatable', async () => {
  const { rig, addNode } = await startWithNodes([
    { name: 'large', serverTypes: ['cx53'] },
    { name: 'small', serverTypes: ['cx23'] },
  ]);
  const createPod = (uid, cpu) => ({ uid, requests: { cpu, memory: 0 } });
  const smallPod = createPod('small', 1900);
  const largePods = [createPod('a', 7000), createPod('b', 7000)];
  const getBestOptions = () =>
    new Expander(rig.fleet.state, new Map(), pino({ enabled: false })).bestOptions([
      { groupId: 'small', nodeCount: 1, pods: [smallPod] },
      { groupId: 'large', nodeCount: 2, pods: [smallPod, ...largePods] },
    ]);
  // The large pods seem to share a Node, so the small pod seems to cost a second large server.
  expect(getBestOptions()).toEqual(['small']);

  const { allocatable } = await rig.call('template', 'large');
  await addNode((await rig.grow('large', 1))[0], { allocatable: { ...allocatable, cpu: 13_000 } });
  expect(getBestOptions()).toEqual(['large']);
});
