import { describe, expect, it } from 'vitest';
import { Expander } from '../../../src/autoscaler/expander.ts';
import { MINUTE } from '../../../src/time/clock.ts';
import { NEW_IMAGE, setStock, startFullPool } from '../../disruption/scenario.ts';
import { nodeOf, startRig } from '../../support/fleet-rig.ts';

const LOCATIONS = ['fsn1', 'nbg1', 'hel1'];
const SPREAD = { locations: LOCATIONS, spread: 'location', max: 20 };

const countServers = (rig) =>
  LOCATIONS.map((name) => rig.ours().filter(({ location }) => location.name === name).length);

/** One loop of an autoscaler whose pods need a server each, and fit in `locations`. */
async function scaleUp(rig, podCount, locations = LOCATIONS) {
  await rig.call('refresh');
  const { fleet, scaleUpLimits, log } = rig.provider;
  const requests = { cpu: 1500, memory: 0 };
  const pods = Array.from({ length: podCount }, (_, index) => ({ uid: `${index}`, requests }));
  const [groupId] = new Expander(fleet.state, scaleUpLimits, log).bestOptions(
    locations.map((each) => ({ groupId: `workers/cx23/${each}`, nodeCount: podCount, pods })),
  );
  await rig.call('increase', groupId, podCount);
  await rig.idle(MINUTE);
}

describe('min', () => {
  it.each([
    { min: 3, expected: [1, 1, 1] },
    { min: 7, expected: [3, 2, 2] },
  ])('of $min is filled as $expected', async ({ min, expected }) => {
    const rig = await startRig([{ ...SPREAD, min, max: min }]);
    await rig.run(3 * MINUTE);
    expect(countServers(rig)).toEqual(expected);
  });

  it('takes a fallback type to be in a location, and skips one that has no stock', async () => {
    const prepare = ({ project }) => {
      project.setStock('cx23', 'nbg1', { remaining: 0 });
      for (const type of ['cx23', 'cpx22']) project.setStock(type, 'hel1', { remaining: 0 });
    };
    const pool = { ...SPREAD, serverTypes: ['cx23', 'cpx22'], min: 4, max: 4 };
    const rig = await startRig([pool], { prepare });
    await rig.run(3 * MINUTE);
    expect(countServers(rig)).toEqual([2, 2, 0]);
  });
});

describe('the expander', () => {
  it('divides a burst over the locations in three loops', async () => {
    const rig = await startRig([SPREAD]);
    for (let loop = 0; loop < 3; loop++) await scaleUp(rig, 10 - rig.ours().length);
    expect(countServers(rig)).toEqual([4, 3, 3]);
  });

  it('buys at once for pods that fit in one location only, and evens out afterwards', async () => {
    const rig = await startRig([SPREAD]);
    await scaleUp(rig, 5, ['fsn1']);
    expect(countServers(rig)).toEqual([5, 0, 0]);
    await scaleUp(rig, 4);
    await scaleUp(rig, 2);
    expect(countServers(rig)).toEqual([5, 2, 2]);
  });

  it.each([{ spread: undefined }, { autoscaling: { zeroOrMaxNodeScaling: true } }])(
    'divides nothing with %j',
    async (keys) => {
      const rig = await startRig([{ ...SPREAD, ...keys }]);
      await scaleUp(rig, 6);
      expect(countServers(rig)).toEqual([6, 0, 0]);
    },
  );
});

describe('a scale-down', () => {
  it('leaves each location its share of min', async () => {
    const rig = await startRig([{ ...SPREAD, min: 3 }]);
    await rig.run(3 * MINUTE);
    await rig.grow('workers/cx23/hel1', 3);
    await rig.run(30 * MINUTE);
    expect(countServers(rig)).toEqual([1, 1, 1]);
  });

  it('is refused where two groups of one location would overdraw its share', async () => {
    const rig = await startRig([{ ...SPREAD, serverTypes: ['cx23', 'cx33'], min: 3 }]);
    await rig.run(3 * MINUTE);
    await rig.grow('workers/cx33/fsn1', 1);
    await rig.grow('workers/cx23/hel1', 1);
    await rig.idle(2 * MINUTE);
    const [cx23, cx33] = rig.ours().filter(({ location }) => location.name === 'fsn1');
    await rig.call('deleteNodes', 'workers/cx33/fsn1', [nodeOf(cx33)]);
    await expect(rig.call('deleteNodes', 'workers/cx23/fsn1', [nodeOf(cx23)])).rejects.toThrow(
      "fsn1 would fall below its share of its pool's min of 3",
    );
  });
});

describe('replacement', () => {
  it.each([1, 3])('evens out a pool that was in one location, with surge %i', async (surge) => {
    const replace = { when: ['outdated'], surge };
    const rig = await startFullPool(3, { locations: LOCATIONS, replace });
    expect(countServers(rig)).toEqual([3, 0, 0]);
    await rig.editPool({ ...NEW_IMAGE, spread: 'location' });
    await rig.finishRoll();
    expect(countServers(rig)).toEqual([1, 1, 1]);
  });

  it('keeps a node in its location with another type, rather than move it', async () => {
    const rig = await startFullPool(3, { ...SPREAD, max: 3, serverTypes: ['cx23', 'cx33'] });
    await rig.editPool({ userData: Buffer.from('#cloud-config\nruncmd: [join, again]\n') });
    await rig.finishRoll();
    const evenServers = rig.ours();
    setStock(rig.simulator, 'cx23', 'hel1', 0);
    // No rebuild can make this edit.
    await rig.editPool({ ...NEW_IMAGE, publicIPv6: false });
    await rig.runUntil(() => !evenServers.some(rig.exists), 30 * MINUTE);
    const offerings = rig.ours().map(({ type, location }) => `${type.name}/${location.name}`);
    expect(offerings.sort()).toEqual(['cx23/fsn1', 'cx23/nbg1', 'cx33/hel1']);
  });
});
