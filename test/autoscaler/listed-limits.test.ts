import { describe, expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../src/time/clock.ts';
import { nodeOf, standIn, startRig } from '../support/fleet-rig.ts';

/** Starts a full pool, and deletes the Nodes of its first `deletedCount` servers. */
async function startWithDeletedNodes(pool, deletedCount = 1) {
  const rig = await startRig([pool]);
  rig.demand.workers = pool.min || pool.max;
  await rig.run(3 * MINUTE);
  const nodeless = rig.ours().slice(0, deletedCount);
  rig.joins = (server) => !nodeless.includes(server);
  return { rig, nodeless };
}

describe('a pool whose Nodes were deleted by hand', () => {
  it.each([
    { min: 1, max: 1, deletedCount: 1 },
    { min: 3, max: 4, deletedCount: 2 },
    { min: 0, max: 1, deletedCount: 1 },
  ])('is refilled without a refusal: %o', async ({ deletedCount, ...pool }) => {
    const { rig, nodeless } = await startWithDeletedNodes(pool, deletedCount);
    const refusals = [];
    rig.onCall = (method) => (error) =>
      method === 'increase' && error && refusals.push(error.message);
    // A real loop takes time, so a delete that Refresh starts is accepted after NodeGroups.
    const callSlowly = async (method, ...args) => {
      const result = await rig.rpc(method, ...args);
      if (method === 'groups') await rig.clock.sleep(2 * SECOND);
      return result;
    };
    const runLoop = async () => {
      await rig.clock.run(rig.autoscaler.loop(callSlowly));
      await rig.clock.advance(10 * SECOND);
    };
    const isDeleted = () => !rig.ours().some((server) => nodeless.includes(server));
    for (let loopCount = 0; loopCount < 100 && !isDeleted(); loopCount++) await runLoop();
    for (let loopCount = 0; loopCount < 4; loopCount++) await runLoop();
    expect({ refusals, isDeleted: isDeleted(), serverCount: rig.ours().length }).toEqual({
      refusals: [],
      isDeleted: true,
      serverCount: rig.demand.workers,
    });
  });

  it('shows no headroom in the loop in which the autoscaler deletes the server', async () => {
    const { rig, nodeless } = await startWithDeletedNodes({ max: 1 });
    await rig.run(MINUTE);
    const { maxSize } = await rig.group('workers');
    await rig.call('deleteNodes', 'workers', [standIn(nodeOf(nodeless[0]).providerID)]);
    expect(await rig.call('targetSize', 'workers')).toBe(maxSize);
    expect(await rig.callByHand('targetSize', 'workers')).toBe(0);
    await rig.call('refresh');
    expect(await rig.call('targetSize', 'workers')).toBe(0);
  });
});

it.each([1, 10])(
  'a deficit that another group has filled is not requested (max: %i)',
  async (max) => {
    const rig = await startRig([{ min: 1, max, locations: ['fsn1', 'nbg1'] }]);
    await rig.call('refresh');
    const [first, second] = await rig.call('groups');
    expect(first.minSize).toBe(1);
    // Autoscaler 1.37 scales up for pending pods, and then to minSize, in one loop.
    await rig.call('increase', second.id, 1);
    expect(await rig.call('targetSize', first.id)).toBe(first.minSize);
    await rig.call('refresh');
    expect(await rig.group(first.id)).toMatchObject({ minSize: 0 });
    expect(await rig.call('targetSize', first.id)).toBe(0);
  },
);
