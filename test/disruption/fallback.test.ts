import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { setStock, startFullPool, startPool } from './scenario.ts';

/** One cx33, in a pool that prefers cx23, with a pod of `cpu` millicores. */
async function startPoolOnSecondType(cpu, when) {
  const rig = await startPool(0, { max: 2, serverTypes: ['cx23', 'cx33'], replace: { when } });
  const groups = await rig.call('groups');
  await rig.grow(groups.find(({ id }) => id.includes('cx33')).id, 1);
  await rig.idle(MINUTE);
  rig.scalesForPods = false;
  rig.demand.workers = 1;
  rig.addDeployment({ name: 'web', cpu });
  await rig.run(2 * MINUTE);
  return rig;
}

describe('a server of the second type', () => {
  it.each([[[]], [['fallback']]])(
    'is no fallback when its pod needs its size, with when: %j',
    async (when) => {
      const rig = await startPoolOnSecondType(3000, when);
      await rig.runFor(2 * HOUR, 30 * SECOND);
      expect(rig.fleet.report().pools[0].fallbackExtraCost).toBe(0);
      expect(rig.listReasons()).toEqual([]);
      expect(rig.getCounts()).toMatchObject({ boughtCount: 1, evictionCount: 0 });
    },
  );

  it('is a fallback when it was bought while the first was sold out, and its pod fits that', async () => {
    const keys = { serverTypes: ['cx23', 'cx33'], replace: { when: ['fallback'] } };
    const rig = await startPool(1, keys, (simulator) => setStock(simulator, 'cx23', 'fsn1', 0));
    const web = rig.addDeployment({ name: 'web' });
    setStock(rig.simulator, 'cx23', 'fsn1', Infinity);
    await rig.runFor(20 * MINUTE);
    expect(rig.fleet.report().pools[0].fallbackExtraCost).toBeGreaterThan(0);
    await rig.finishRoll(2 * HOUR);
    expect(rig.ours().map(({ type }) => type.name)).toEqual(['cx23']);
    expect(web.outages).toEqual([]);
  });
});

describe('a fallback server', () => {
  const startFallbackPool = (size, when) =>
    startFullPool(size, { serverTypes: ['cx23', 'cpx22'], replace: { when } }, (simulator) =>
      setStock(simulator, 'cx23', 'fsn1', 0),
    );

  it('reports its extra cost, and stays without when: [fallback]', async () => {
    const rig = await startFallbackPool(1, []);
    setStock(rig.simulator, 'cx23', 'fsn1', Infinity);
    await rig.runFor(HOUR, MINUTE);
    const [{ fallbackExtraCost, offerings }] = rig.fleet.report().pools;
    expect(fallbackExtraCost).toBeCloseTo(offerings[1].hourlyPrice - offerings[0].hourlyPrice, 6);
    expect(rig.getCounts().boughtCount).toBe(0);
  });

  it('is replaced near the end of its paid hour', async () => {
    const rig = await startFallbackPool(2, ['fallback']);
    setStock(rig.simulator, 'cx23', 'fsn1', Infinity);
    await rig.finishRoll(HOUR, 20 * SECOND);
    expect(rig.ours().map(({ type }) => type.name)).toEqual(['cx23', 'cx23']);
    expect(rig.getCounts().boughtCount).toBe(2);
    for (const { created, deleted } of rig.originals) {
      expect(deleted - created).toBeGreaterThan(48 * MINUTE);
      expect(deleted - created).toBeLessThan(HOUR);
    }
  });

  it('stays when the cheaper type is announced but sold out', async () => {
    const rig = await startFallbackPool(1, ['fallback']);
    rig.simulator.project.setStock('cx23', 'fsn1', { announced: true, remaining: 0 });
    await rig.runFor(HOUR, 30 * SECOND);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, boughtCount: 0, evictionCount: 0 });
  });
});
