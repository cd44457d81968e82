import { describe, expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../src/time/clock.ts';
import { startRig } from '../support/fleet-rig.ts';

const DEFAULTS = { scaleDownUnneededTime: 10 * MINUTE };

/** Two servers boot, and then an autoscaler of `version` starts and runs its first loop. */
async function restartDuringBoot(version) {
  const rig = await startRig([{ max: 5, autoscaling: { scaleDownUnneededTime: 5 * SECOND } }]);
  rig.joins = () => false;
  await rig.grow('workers', 2);
  rig.restartAutoscaler();
  await rig.call('groups');
  await rig.call('instances', 'workers');
  await rig.call('refresh');
  const options = await rig.call('options', 'workers', DEFAULTS, version);
  const getNextMaxSize = async () => {
    await rig.call('refresh');
    return (await rig.group('workers')).maxSize;
  };
  return { rig, options, getNextMaxSize };
}

describe('while servers boot', () => {
  it.each([
    ['<=1.34', { scaleDownUnneededTime: 5 * SECOND }],
    ['1.35-1.36', undefined],
    ['>=1.37', { scaleDownUnneededTime: 5 * SECOND }],
  ])('autoscaler %s gets the options %o', async (version, expectedOptions) => {
    expect((await restartDuringBoot(version)).options).toEqual(expectedOptions);
  });

  it.each([
    ['<=1.34', 5],
    ['1.35-1.36', 2],
    ['>=1.37', 5],
  ])('a restarted autoscaler %s gets maxSize %i', async (version, expectedMaxSize) => {
    const { getNextMaxSize } = await restartDuringBoot(version);
    expect(await getNextMaxSize()).toBe(expectedMaxSize);
  });

  it('autoscaler 1.37 gets no headroom until it has listed a server ordered by hand', async () => {
    const { rig, getNextMaxSize } = await restartDuringBoot('>=1.37');
    await rig.callByHand('increase', 'workers', 1);
    await rig.callByHand('instances', 'workers');
    expect(await getNextMaxSize()).toBe(3);

    await rig.call('instances', 'workers');
    await rig.callByHand('instances', 'workers');
    expect(await getNextMaxSize()).toBe(5);
  });

  it("a call by hand does not change the leader's version", async () => {
    const { rig, getNextMaxSize } = await restartDuringBoot('1.35-1.36');
    await rig.callByHand('options', 'workers', DEFAULTS, '<=1.34');
    expect(await getNextMaxSize()).toBe(2);
  });
});
