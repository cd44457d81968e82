import { describe, expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../../src/time/clock.ts';
import { nodeOf, standIn, startRig } from '../../support/fleet-rig.ts';

const IN_POOL = { 'hcloud/node-group': 'workers' };
const OURS = { ...IN_POOL, 'hcloud-pools/cluster': 'prod' };

describe('servers that are not ours', () => {
  it.each([
    ['of the in-tree provider', IN_POOL],
    ['of another cluster with the same pool', { ...OURS, 'hcloud-pools/cluster': 'staging' }],
    ['of another cluster with the same name', { ...OURS, 'hcloud-pools/cluster-uid': 'other' }],
    ['of a pool that was removed', { ...OURS, 'hcloud/node-group': 'old' }],
  ])('are neither counted nor deleted: %s', async (_, labels) => {
    const rig = await startRig([{}], {
      uid: 'mine',
      prepare: ({ servers }) => servers.add({ labels }),
    });
    const [server] = rig.simulator.servers.all();
    expect(await rig.call('groups')).toMatchObject([{ id: 'workers', maxSize: 10 }]);
    expect(await rig.call('groupOf', nodeOf(server))).toBeUndefined();
    await rig.call('deleteNodes', 'workers', [nodeOf(server)]).catch(() => {});
    await rig.idle(MINUTE);
    expect(rig.simulator.requests.filter(({ route }) => !route.startsWith('GET'))).toEqual([]);
  });

  it('are reported when they could be taken for ours', async () => {
    const rig = await startRig([{}], {
      uid: 'mine',
      prepare({ servers }) {
        servers.add({ name: 'in-tree', labels: IN_POOL });
        servers.add({ name: 'copied', labels: { ...OURS, 'hcloud-pools/cluster-uid': 'other' } });
        servers.add({ name: 'stray', labels: { ...OURS, 'hcloud/node-group': 'old' } });
      },
    });
    expect(rig.fleet.report()).toMatchObject({
      unadoptedServers: [{ name: 'in-tree' }],
      foreignServers: [{ name: 'copied' }],
      strayServers: [{ name: 'stray' }],
    });
    expect(rig.messages()).toMatch(
      /Stray.*stray.*\n.*another Kubernetes cluster.*copied.*\n.*in-tree.*adopt/,
    );
  });

  it.each(['hrobot://7', 'hcloud://bm-7', 'hcloud://999', 'k3s://cp-1', ''])(
    'include a Node with providerID "%s"',
    async (providerID) => {
      const rig = await startRig([{}]);
      const [{ name }] = await rig.grow('workers', 1);
      expect(await rig.call('groupOf', { name, providerID })).toBeUndefined();
    },
  );

  it('include one whose label was removed since the last listing', async () => {
    const rig = await startRig([{}]);
    const [server] = await rig.grow('workers', 1);
    rig.simulator.servers.update(server.id, { labels: IN_POOL });
    await rig.call('deleteNodes', 'workers', [nodeOf(server)]);
    await rig.idle(MINUTE);
    expect(rig.simulator.servers.get(server.id).status).toBe('running');
    expect(await rig.call('targetSize', 'workers')).toBe(0);
  });
});

describe("the cluster's UID", () => {
  it('while unknown, lets only a server that proves to be a Node be deleted', async () => {
    const rig = await startRig([{}], { uid: 'mine' });
    const [server] = await rig.grow('workers', 1);
    rig.uid = undefined;
    await rig.start();
    const node = nodeOf(server);
    expect(await rig.call('targetSize', 'workers')).toBe(1);
    await expect(rig.call('deleteNodes', 'workers', [standIn(node.providerID)])).rejects.toThrow(
      /UID/,
    );
    await rig.call('groupOf', node);
    await rig.call('refresh');
    await rig.call('deleteNodes', 'workers', [node]);
    await rig.idle(10 * SECOND);
    expect(rig.simulator.servers.all()).toEqual([]);
  });

  it('is added to a server that was bought without it, once it is a Node', async () => {
    const rig = await startRig([{}]);
    rig.demand.workers = 1;
    await rig.run(10 * SECOND);
    const before = { ...rig.ours()[0].labels };
    rig.fleet.state.store.setClusterUid((rig.uid = 'mine'));
    await rig.run(30 * SECOND);
    expect(rig.ours()[0].labels).toEqual(before);
    await rig.run(3 * MINUTE);
    expect(rig.ours()[0].labels).toEqual({ ...before, 'hcloud-pools/cluster-uid': 'mine' });
  });
});
