import { describe, expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../../src/time/clock.ts';
import { nodeOf, startRig } from '../../support/fleet-rig.ts';

const TAINTED = { taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }] };
const UNTAINTED = { taints: null, unschedulable: null };

async function startWithNode(nodeSync = true) {
  const rig = await startRig([{}], { nodeSync, uid: 'uid' });
  rig.scalesDown = false;
  rig.demand.workers = 1;
  await rig.run(3 * MINUTE);
  rig.demand.workers = 0;
  const [server] = rig.ours();
  const setLocked = (locked) => rig.simulator.servers.update(server.id, { locked });
  return {
    rig,
    server,
    setLocked,
    editSpec: (spec) => rig.kubernetes?.edit(server.name, { spec }),
    addPod: (fields) => rig.pods.add({ pool: 'workers', node: server.name, ...fields }),
    /** Resolves to the state of the delete 15 minutes after the lock has ended. */
    async unlockAndWait() {
      setLocked(false);
      await rig.run(15 * MINUTE);
      if (!rig.ours().includes(server)) return 'deleted';
      return server.labels['hcloud-pools/deleting'] ? 'pending' : 'cancelled';
    },
  };
}

async function acceptScaleDown(nodeSync) {
  const fixture = await startWithNode(nodeSync);
  fixture.setLocked(true);
  fixture.editSpec(TAINTED);
  await fixture.rig.call('deleteNodes', 'workers', [nodeOf(fixture.server)]);
  return fixture;
}

const INTERRUPTIONS = [
  ['a restart of the autoscaler', (rig) => rig.restartAutoscaler()],
  ['a restart of the provider', (rig) => rig.start()],
  ['a pause in the calls', (rig) => rig.clock.advance(20 * MINUTE)],
];

describe('a scale-down that waits for a lock', () => {
  it.each(INTERRUPTIONS)('is cancelled after %s if the taint is gone', async (_, interrupt) => {
    const { rig, editSpec, addPod, unlockAndWait } = await acceptScaleDown();
    await interrupt(rig);
    editSpec(UNTAINTED);
    addPod();
    expect(await unlockAndWait()).toBe('cancelled');
    expect(await rig.call('targetSize', 'workers')).toBe(1);
    expect(rig.fleet.report().conditions).toEqual([]);
  });

  // An autoscaler removes its taints when it starts.
  it.each(INTERRUPTIONS.slice(1))(
    'is finished after %s if the taint stays',
    async (_, interrupt) => {
      const { rig, addPod, unlockAndWait } = await acceptScaleDown();
      addPod({ controller: 'DaemonSet' });
      await interrupt(rig);
      expect(await unlockAndWait()).toBe('deleted');
    },
  );

  it('is cancelled if a pod was scheduled while the taint was off', async () => {
    const { editSpec, addPod, unlockAndWait } = await acceptScaleDown();
    editSpec(UNTAINTED);
    addPod();
    editSpec(TAINTED);
    expect(await unlockAndWait()).toBe('cancelled');
  });

  it.each([
    ['is stale', () => undefined],
    ['has never synced', (rig) => rig.start()],
  ])('is cancelled although the Node cache %s', async (_, interrupt) => {
    const { rig, editSpec, unlockAndWait } = await acceptScaleDown();
    rig.kubernetes.breakWatches();
    editSpec(UNTAINTED);
    await interrupt(rig);
    expect(await unlockAndWait()).toBe('cancelled');
  });

  it('is postponed and reported while the Node cannot be read', async () => {
    const { rig, unlockAndWait } = await acceptScaleDown();
    rig.kubernetes.failing.listNodes = 'connection refused';
    expect(await unlockAndWait()).toBe('pending');
    expect(rig.fleet.report().conditions).toMatchObject([
      { reason: 'DeleteRefused', message: expect.stringContaining('cannot be read') },
    ]);
    delete rig.kubernetes.failing.listNodes;
    expect(await unlockAndWait()).toBe('deleted');
  });

  it('is finished for a dead Node that still has pods and no taint', async () => {
    const { rig, server, setLocked, addPod, unlockAndWait } = await startWithNode();
    addPod();
    rig.setReady(server.name, false);
    await rig.run(11 * MINUTE);
    setLocked(true);
    await rig.call('deleteNodes', 'workers', [nodeOf(server)]);
    expect(await unlockAndWait()).toBe('deleted');
  });

  it('is checked although it arrived before the first Refresh of its connection', async () => {
    const { rig, server, setLocked, editSpec, unlockAndWait } = await startWithNode();
    setLocked(true);
    editSpec(TAINTED);
    rig.disconnect();
    await rig.call('deleteNodes', 'workers', [nodeOf(server)]);
    editSpec(UNTAINTED);
    expect(await unlockAndWait()).toBe('cancelled');
  });

  it('is refused if the taint is removed between two attempts of the call', async () => {
    const { rig, server, editSpec, unlockAndWait } = await startWithNode();
    editSpec(TAINTED);
    rig.simulator.faults.failNext('DELETE /servers/{id}', { error: 'locked' });
    rig.fetch = (url, init) => {
      if (init.method === 'DELETE') editSpec(UNTAINTED);
      return rig.simulator.fetch(url, init);
    };
    await expect(rig.call('deleteNodes', 'workers', [nodeOf(server)])).rejects.toThrow(
      /neither cordoned nor tainted/,
    );
    expect(await unlockAndWait()).toBe('cancelled');
  });

  it('is finished while only the reserve of the rate limit is left', async () => {
    const { rig, setLocked } = await acceptScaleDown();
    setLocked(false);
    rig.simulator.rateLimit.drain(3500);
    await rig.run(2 * MINUTE);
    expect(rig.ours()).toEqual([]);
  });
});

describe('without Node sync, a scale-down that waits for a lock', () => {
  it('is finished while its autoscaler stays connected', async () => {
    const { unlockAndWait } = await acceptScaleDown(false);
    expect(await unlockAndWait()).toBe('deleted');
  });

  it.each(INTERRUPTIONS)('is cancelled after %s', async (_, interrupt) => {
    const { rig, unlockAndWait } = await acceptScaleDown(false);
    await interrupt(rig);
    expect(await unlockAndWait()).toBe('cancelled');
  });

  it('is not sent before the new autoscaler has named the Nodes', async () => {
    const { rig, server, setLocked } = await acceptScaleDown(false);
    await rig.start();
    setLocked(false);
    await rig.idle(5 * MINUTE);
    expect(rig.ours()).toEqual([server]);
  });
});

describe("a person's delete of an untainted Node", () => {
  it.each([true, false])(
    'is finished after a lock and a restart (Node sync: %s)',
    async (nodeSync) => {
      const { rig, server, setLocked, addPod, unlockAndWait } = await startWithNode(nodeSync);
      if (nodeSync) addPod();
      setLocked(true);
      await rig.callByHand('deleteNodes', 'workers', [nodeOf(server)]);
      await rig.start();
      expect(await unlockAndWait()).toBe('deleted');
    },
  );

  it('overrides a scale-down that would be cancelled', async () => {
    const { rig, server, editSpec, unlockAndWait } = await acceptScaleDown();
    editSpec(UNTAINTED);
    await rig.callByHand('deleteNodes', 'workers', [nodeOf(server)]);
    expect(await unlockAndWait()).toBe('deleted');
  });
});

describe('the delete after a drain', () => {
  async function startDrain() {
    const fixture = await startWithNode();
    fixture.addPod();
    const annotations = { 'hcloud-pools/replace': 'true' };
    fixture.rig.kubernetes.edit(fixture.server.name, { metadata: { annotations } });
    return fixture;
  }

  it.each([
    { spec: {}, expectedState: 'deleted' },
    { spec: UNTAINTED, expectedState: 'cancelled' },
  ])('is $expectedState after a lock and the Node patch $spec', async ({ spec, expectedState }) => {
    const { rig, server, setLocked, editSpec, unlockAndWait } = await startDrain();
    setLocked(true);
    await rig.run(8 * MINUTE);
    expect(server.labels['hcloud-pools/deleting']).toBe('requested');
    editSpec(spec);
    expect(await unlockAndWait()).toBe(expectedState);
  });

  it('is not sent if a pod arrives while a slow request delays it', async () => {
    const { rig, server, editSpec, addPod } = await startDrain();
    let pod;
    rig.fetch = async (url, init) => {
      const isDrained = rig.pods.evictions.length > 0 && rig.pods.on(server.name).length === 0;
      if (!pod && isDrained && init.method === 'GET' && url.endsWith(`/servers/${server.id}`)) {
        await rig.clock.sleep(10 * SECOND);
        editSpec(UNTAINTED);
        pod = addPod();
      }
      return rig.simulator.fetch(url, init);
    };
    await rig.run(10 * MINUTE);
    expect(rig.pods.on(server.name)).toEqual([pod]);
    expect(rig.ours()).toContain(server);
  });
});
