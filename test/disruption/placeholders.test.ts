import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../src/time/clock.ts';
import { NEW_IMAGE, OUTDATED, startFullPool, startPool } from './scenario.ts';

const PLACEHOLDER = {
  pool: 'workers',
  metadata: { labels: { 'hcloud-pools/spare': 'workers' } },
  spec: { priority: -10 },
};

describe('a placeholder pod', () => {
  it('does not keep a pod off the replacement', async () => {
    const rig = await startFullPool(1);
    rig.cluster.add(PLACEHOLDER);
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll();
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 1 });
    expect(rig.web.outages).toEqual([]);
  });

  it.each([{ priority: -10 }, { preemptionPolicy: 'Never' }])(
    'keeps a pod with %j from being evicted',
    async (spec) => {
      const rig = await startPool(1);
      const database = rig.addStatefulSet({ name: 'database', spec });
      rig.cluster.add(PLACEHOLDER);
      await rig.editPool(NEW_IMAGE);
      await rig.runFor(10 * MINUTE);
      expect(rig.getCounts()).toMatchObject({ keptCount: 1, boughtCount: 0, evictionCount: 0 });
      expect(database.outages).toEqual([]);
    },
  );

  it.each([
    { serverTypes: ['cx23'], expectedType: 'cx23' },
    { serverTypes: ['cx23', 'cx33'], expectedType: 'cx33' },
  ])('makes the replacement a $expectedType, of $serverTypes', async (row) => {
    const rig = await startFullPool(1, { serverTypes: ['cx33'] });
    rig.cluster.add(PLACEHOLDER);
    await rig.editPool({ ...NEW_IMAGE, serverTypes: row.serverTypes });
    expect(await rig.finishRoll()).toBe(true);
    expect(rig.ours().map(({ type }) => type.name)).toEqual([row.expectedType]);
  });

  it('does not keep the next candidate from reusing a replacement after a rollback', async () => {
    const rig = await startPool(3, { replace: { ...OUTDATED, drainTimeout: 2 * MINUTE } });
    const [blocked] = rig.originals;
    const stuck = rig.cluster.add({ pool: 'workers', cpu: 1000, node: blocked.name });
    rig.cluster.add({ ...PLACEHOLDER, cpu: 800, node: blocked.name });
    const web = rig.addDeployment({ name: 'web', replicas: 2 });
    rig.cluster.mayEvict = (pod) => pod !== stuck;
    await rig.editPool(NEW_IMAGE);
    await rig.runUntil(() => rig.getCounts().keptCount === 1, 20 * MINUTE);
    expect(rig.originals.filter(rig.exists)).toEqual([blocked]);
    expect(rig.getCounts().boughtCount).toBe(2);
    expect(web.pendingMs).toBe(0);
  });
});
