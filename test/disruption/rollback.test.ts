import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { NEVER_JOINING_IMAGE } from '../support/fake-cluster/images.ts';
import {
  EXCLUDE_FROM_LOAD_BALANCERS,
  NEW_IMAGE,
  OUTDATED,
  startFullPool,
  startPool,
  startUndrainablePool,
} from './scenario.ts';

const SHORT_TIMEOUT = { replace: { ...OUTDATED, drainTimeout: 2 * MINUTE } };

async function waitForRollback(rig, candidate) {
  await rig.waitForCordon(candidate);
  await rig.waitUntil('the rollback', () => !rig.isCordoned(candidate));
}

describe('a drain that times out', () => {
  it('is rolled back, names the pod, and is retried after a backoff that survives a restart', async () => {
    const rig = await startUndrainablePool(1, SHORT_TIMEOUT);
    const [candidate] = rig.originals;
    await rig.editPool(NEW_IMAGE);
    await waitForRollback(rig, candidate);
    await rig.restart();
    rig.cluster.removeBudget(rig.budget);
    await rig.runFor(25 * MINUTE, 30 * SECOND);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, boughtCount: 1, serverCount: 1 });
    const { labels } = rig.kubernetes.get(candidate.name).metadata;
    expect(labels).not.toHaveProperty([EXCLUDE_FROM_LOAD_BALANCERS]);
    expect(rig.getProgress(candidate).detail).toMatch(/default\/database-0 .* disruption budget/);
    await rig.finishRoll(15 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 2 });
  });

  it('is rolled back too when its requests keep failing', async () => {
    const rig = await startFullPool(1, SHORT_TIMEOUT);
    const [candidate] = rig.originals;
    rig.cluster.evictPod = () => Promise.reject(new Error('Kubernetes cannot be reached'));
    await rig.editPool(NEW_IMAGE);
    await waitForRollback(rig, candidate);
    await rig.runFor(MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, serverCount: 1, cordonedCount: 0 });
    expect(rig.getProgress(candidate).detail).toMatch(/cannot be reached/);
  });

  it('on every node in turn costs one server', async () => {
    const rig = await startUndrainablePool(4, SHORT_TIMEOUT);
    await rig.editPool(NEW_IMAGE);
    for (const candidate of rig.originals) await waitForRollback(rig, candidate);
    await rig.runFor(MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 4, boughtCount: 1, serverCount: 4 });
  });

  it('leaves a replacement that runs pods to the next candidate, within the surge', async () => {
    const rig = await startFullPool(2, SHORT_TIMEOUT);
    const [blocked, other] = rig.originals;
    const stuck = rig.cluster.add({ pool: 'workers', cpu: 100, node: blocked.name });
    rig.cluster.mayEvict = (pod) => pod !== stuck;
    await rig.editPool(NEW_IMAGE);
    await rig.waitUntil('the delete', () => !rig.exists(other), 20 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, boughtCount: 1, pendingCount: 0 });
    rig.cluster.mayEvict = () => true;
    await rig.finishRoll(HOUR, 30 * SECOND);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 2, serverCount: 2 });
    expect(rig.peak.serverCount).toBe(3);
  });
});

describe('a replacement that is deleted unused', () => {
  it('is not bought again each time that a blocker comes and goes', async () => {
    const rig = await startFullPool(1);
    await rig.editPool(NEW_IMAGE);
    for (let index = 0; index < 3; index++) {
      await rig.runFor(30 * SECOND);
      const pod = rig.cluster.add({ node: rig.originals[0].name, cpu: 10, controller: undefined });
      await rig.runFor(MINUTE);
      rig.cluster.remove(pod);
    }
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, boughtCount: 1, serverCount: 1 });
    expect(await rig.finishRoll(40 * MINUTE, 30 * SECOND)).toBe(true);
  });

  it('is not bought again each time that a Job takes it, in a pool at max', async () => {
    const rig = await startFullPool(1);
    const spec = { restartPolicy: 'Never' };
    await rig.editPool(NEW_IMAGE);
    for (let index = 0; index < 3; index++) {
      await rig.runFor(30 * SECOND);
      const job = { pool: 'workers', controller: 'Job', durationMs: 3 * MINUTE, spec };
      const pod = rig.cluster.add(job);
      await rig.runFor(5 * MINUTE);
      rig.cluster.remove(pod);
    }
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, boughtCount: 1, serverCount: 1 });
  });
});

describe('pods that fail their probe on the new image', () => {
  it.each([3, 6])('move back and cost no working node, with max: %i', async (max) => {
    const rig = await startPool(3, { max, ...SHORT_TIMEOUT });
    const passesProbe = (node) => rig.originals.some(({ name }) => name === node.name);
    const web = rig.addDeployment({ name: 'web', replicas: 3, passesProbe });
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(20 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 3, serverCount: 3 });
    expect(web.countReadyPods()).toBe(3);
  });
});

describe('a replacement that never joins', () => {
  it('pauses the roll until the next edit', async () => {
    const rig = await startFullPool(2);
    await rig.editPool(NEVER_JOINING_IMAGE);
    await rig.runFor(30 * MINUTE, 30 * SECOND);
    expect(rig.getCounts()).toMatchObject({ keptCount: 2, boughtCount: 1, serverCount: 2 });
    expect(rig.getProgress(rig.originals[1]).detail).toMatch(/did not join/);
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll(8 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 3 });
  });
});

describe('undoing the edit', () => {
  it.each([
    ['the replacement boots', { boughtCount: 1 }],
    ['the replacement is on probation', { readyCount: 3 }],
    ['the candidate is cordoned', { cordonedCount: 1 }],
  ])('while %s restores the pool', async (description, counts) => {
    const rig = await startUndrainablePool(2);
    const [[key, count]] = Object.entries(counts);
    await rig.editPool(NEW_IMAGE);
    await rig.waitUntil(description, () => rig.getCounts()[key] === count);
    await rig.undoEdit();
    await rig.runFor(2 * MINUTE);
    expect(rig.getCounts()).toMatchObject({
      keptCount: 2,
      boughtCount: 1,
      serverCount: 2,
      cordonedCount: 0,
    });
    expect(rig.originals.map(rig.getProgress)).toEqual([undefined, undefined]);
  });
});

describe("a person's", () => {
  it('cordon stays after a rollback', async () => {
    const rig = await startUndrainablePool(1);
    const [candidate] = rig.originals;
    rig.kubernetes.edit(candidate.name, { spec: { unschedulable: true } });
    await rig.editPool(NEW_IMAGE);
    await rig.waitUntil('the drain', () => rig.getProgress(candidate)?.step === 'draining');
    await rig.undoEdit();
    await rig.waitUntil('the rollback', () => rig.getProgress(candidate) === undefined);
    expect(rig.isCordoned(candidate)).toBe(true);
  });

  it('uncordon rolls the drain back', async () => {
    const rig = await startUndrainablePool(1);
    const [candidate] = rig.originals;
    await rig.editPool(NEW_IMAGE);
    await rig.waitForCordon(candidate);
    rig.kubernetes.edit(candidate.name, { spec: { unschedulable: null } });
    await rig.runFor(2 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ serverCount: 1, cordonedCount: 0 });
    expect(rig.getProgress(candidate)).toMatchObject({
      step: 'blocked',
      detail: expect.stringContaining('uncordoned'),
    });
  });

  it('delete protection is reported for a candidate that loses its Node in mid-drain', async () => {
    const rig = await startUndrainablePool(2);
    const [candidate] = rig.originals;
    await rig.editPool(NEW_IMAGE);
    await rig.waitForCordon(candidate);
    rig.simulator.servers.update(candidate.id, { protected: true });
    rig.joins = (server) => server !== candidate;
    await rig.runFor(10 * MINUTE, 30 * SECOND);
    expect(rig.fleet.report().conditions).toContainEqual(
      expect.objectContaining({
        message: expect.stringContaining(candidate.name),
        action: "Disable the server's delete protection",
      }),
    );
  });
});
