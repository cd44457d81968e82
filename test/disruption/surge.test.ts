import { describe, expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../src/time/clock.ts';
import {
  REGION,
  buildAntiAffinity,
  buildClaimMount,
  buildVolume,
} from '../support/fake-cluster/specs.ts';
import { NEW_IMAGE, startPool } from './scenario.ts';

describe('a Deployment that may surge', () => {
  it.each([
    { replicas: 1, budget: undefined },
    { replicas: 1, budget: { minAvailable: 1 } },
    { replicas: 1, budget: { maxUnavailable: 0 } },
    { replicas: 3, budget: undefined },
  ])(
    'keeps a ready pod, with replicas $replicas and budget $budget',
    async ({ replicas, budget }) => {
      const rig = await startPool(1);
      const web = rig.addDeployment({ name: 'web', replicas, cpu: 500, startupMs: 30 * SECOND });
      if (budget) rig.cluster.addBudget({ app: 'web', ...budget });
      await rig.runFor(MINUTE);
      await rig.editPool(NEW_IMAGE);
      await rig.finishRoll(10 * MINUTE);
      expect(web.outages).toEqual([]);
      expect(rig.getCounts()).toMatchObject({
        keptCount: 0,
        boughtCount: 1,
        evictionCount: replicas,
      });
      expect(web.listPods()).toHaveLength(replicas);
    },
  );

  it('keeps a ready pod when the cache lags by 5 s', async () => {
    const rig = await startPool(2);
    rig.cluster.cacheLagMs = 5 * SECOND;
    const web = rig.addDeployment({ name: 'web', cpu: 100, startupMs: 30 * SECOND });
    const api = rig.addDeployment({ name: 'api', replicas: 2, cpu: 1500 });
    await rig.runFor(MINUTE);
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll();
    expect([...web.outages, ...api.outages]).toEqual([]);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 2, pendingCount: 0 });
  });

  it('is left alone until its rollout has finished', async () => {
    const rig = await startPool(1);
    const web = rig.addDeployment({ name: 'web', replicas: 2, cpu: 100 });
    await rig.editPool(NEW_IMAGE);
    web.rollOut({ startupMs: 4 * MINUTE });
    await rig.runFor(7 * MINUTE);
    expect(rig.cluster.evictions).toEqual([]);
    await rig.finishRoll();
    expect(web.outages).toEqual([]);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 1 });
  });

  it.each([0, 3])('is drained when it scales to %i while its next pod starts', async (replicas) => {
    const rig = await startPool(1);
    const web = rig.addDeployment({ name: 'web', cpu: 500, startupMs: MINUTE });
    await rig.runFor(2 * MINUTE);
    await rig.editPool(NEW_IMAGE);
    await rig.waitForCordon(rig.originals[0]);
    await rig.runFor(10 * SECOND);
    web.scale(replicas);
    await rig.finishRoll(5 * MINUTE);
    expect(web.outages).toEqual([]);
    expect(web.listPods()).toHaveLength(replicas);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 1 });
  });
});

describe('a workload that cannot run a second pod', () => {
  it.each([
    ['strategy Recreate', { strategy: 'Recreate' }],
    ['maxSurge 0', { maxSurge: 0, maxUnavailable: 1 }],
    ['a ReadWriteOnce volume', { spec: buildClaimMount('data') }],
    ['anti-affinity by region', { spec: buildAntiAffinity('web', REGION) }],
  ])('is evicted without a surge, with %s', async (_, keys) => {
    const rig = await startPool(1);
    rig.cluster.volumes.push(buildVolume('data', 'csi.hetzner.cloud/location', 'fsn1'));
    const web = rig.addDeployment({ name: 'web', ...keys });
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll(10 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 1, evictionCount: 1 });
    expect(rig.kubernetes.calls.detachPod).toBeUndefined();
    expect(web.countReadyPods()).toBe(1);
  });

  it('is evicted when a quota refuses the second pod', async () => {
    const rig = await startPool(1);
    const web = rig.addDeployment({ name: 'web', quota: 1 });
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll(10 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 1, evictionCount: 1 });
    expect(web.countReadyPods()).toBe(1);
  });

  it('is evicted within its budget, as a StatefulSet', async () => {
    const rig = await startPool(1);
    const database = rig.addStatefulSet({ name: 'database', replicas: 3, cpu: 500 });
    rig.cluster.addBudget({ app: 'database', maxUnavailable: 1 });
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll(10 * MINUTE);
    expect(database.outages).toEqual([]);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 1, evictionCount: 3 });
  });
});
