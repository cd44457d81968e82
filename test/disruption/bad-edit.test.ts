import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { NEVER_JOINING_IMAGE, buildDyingImage } from '../support/fake-cluster/images.ts';
import { NEW_IMAGE, OUTDATED, startFullPool, startPool } from './scenario.ts';

describe('an edit to an image whose Nodes fail', () => {
  it.each([
    { seconds: 15, surge: 1 },
    { seconds: 110, surge: 1 },
    { seconds: 15, surge: 2 },
  ])(
    'costs no node when they die after $seconds s, with surge $surge',
    async ({ seconds, surge }) => {
      const rig = await startFullPool(5, { replace: { ...OUTDATED, surge } });
      await rig.editPool(buildDyingImage(seconds));
      await rig.runFor(25 * MINUTE);
      expect(rig.getCounts()).toMatchObject({ keptCount: 5, boughtCount: surge, evictionCount: 0 });
      expect(rig.web.countReadyPods()).toBe(5);
    },
  );

  it('leaves the pool as it was once the edit is undone', async () => {
    const rig = await startFullPool(5);
    await rig.editPool(buildDyingImage(15));
    await rig.runFor(HOUR);
    await rig.undoEdit();
    await rig.runFor(HOUR);
    expect(rig.getCounts()).toMatchObject({ serverCount: 5, readyCount: 5, pendingCount: 0 });
    expect(rig.web.outages).toEqual([]);
  });

  it('begins no replacement while an earlier one is NotReady', async () => {
    const rig = await startFullPool(5);
    await rig.editPool(NEW_IMAGE);
    await rig.runUntil(() => rig.getCounts().keptCount === 4, 10 * MINUTE, 2 * SECOND);
    rig.setReady(rig.ours().find((server) => !rig.originals.includes(server)).name, false);
    await rig.runFor(9 * MINUTE);
    // The second replacement may have begun before the first one failed.
    expect(rig.getCounts().boughtCount).toBeLessThanOrEqual(2);
    expect(rig.getCounts().keptCount).toBeGreaterThanOrEqual(3);
  });

  it.each([
    ['never joins', NEVER_JOINING_IMAGE],
    ['dies', buildDyingImage(15)],
  ])('backs off from 30 minutes, doubling, when the replacement %s', async (_, image) => {
    const rig = await startFullPool(3);
    await rig.editPool(image);
    await rig.runFor(5 * HOUR, 30 * SECOND);
    const dates = rig.simulator.servers
      .ledger()
      .map(({ created }) => created)
      .slice(3);
    expect(dates.length).toBeGreaterThan(1);
    for (const [index, date] of dates.slice(1).entries())
      expect(date - dates[index]).toBeGreaterThanOrEqual(30 * MINUTE * 2 ** index);
    expect(rig.getCounts().keptCount).toBe(3);
  });
});

describe('undoing an edit', () => {
  /** The roll finishes before any Node of the new image dies. */
  async function startDeadPool() {
    const rig = await startFullPool(5);
    await rig.editPool(buildDyingImage(30 * 60));
    await rig.runUntil(() => rig.getCounts().readyCount === 0, HOUR);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, readyCount: 0 });
    return rig;
  }

  it('replaces its dead servers although the whole pool is NotReady', async () => {
    const rig = await startDeadPool();
    await rig.undoEdit();
    await rig.runFor(HOUR);
    expect(rig.getCounts()).toMatchObject({ serverCount: 5, readyCount: 5, pendingCount: 0 });
  });

  it('does so after a restart too', async () => {
    const rig = await startDeadPool();
    await rig.undoEdit();
    await rig.restart();
    await rig.runFor(HOUR);
    expect(rig.getCounts()).toMatchObject({ serverCount: 5, readyCount: 5, pendingCount: 0 });
  });

  it('is not confused with an ordinary edit during an outage', async () => {
    const rig = await startFullPool(5);
    for (const { name } of rig.originals) rig.setReady(name, false);
    await rig.runFor(15 * MINUTE);
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(HOUR);
    expect(rig.getCounts().keptCount).toBe(5);
  });
});

describe('the first replacement after an edit', () => {
  it('is Ready for 2 minutes before its drain begins, and later ones do not wait', async () => {
    const rig = await startFullPool(2);
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll();
    const [firstWaitMs, secondWaitMs] = rig.ours().map(({ name }, index) => {
      const readyAt = Date.parse(rig.kubernetes.get(name).status.conditions[0].lastTransitionTime);
      return rig.cluster.evictions[index].at - readyAt;
    });
    expect(firstWaitMs).toBeGreaterThanOrEqual(2 * MINUTE);
    expect(secondWaitMs).toBeLessThan(MINUTE);
  });
});

describe('the old server', () => {
  it('stays until the evicted pod is ready elsewhere', async () => {
    const rig = await startPool(1);
    const database = rig.addStatefulSet({ name: 'database', startupMs: 5 * MINUTE });
    await rig.runFor(6 * MINUTE);
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll();
    expect(rig.getCounts().keptCount).toBe(0);
    expect(database.countReadyPods()).toBe(1);
  });

  it('is put back in service when the pod is not ready within drainTimeout', async () => {
    const rig = await startPool(1, { replace: { ...OUTDATED, drainTimeout: 5 * MINUTE } });
    const [original] = rig.originals;
    rig.addStatefulSet({ name: 'database', passesProbe: ({ name }) => name === original.name });
    await rig.editPool(NEW_IMAGE);
    await rig.waitForCordon(original);
    await rig.runFor(8 * MINUTE);
    expect({ exists: rig.exists(original), isCordoned: rig.isCordoned(original) }).toEqual({
      exists: true,
      isCordoned: false,
    });
    expect(rig.seenReasons).toContain('ReplacementBlocked');
  });

  it('keeps the only pod of a Deployment whose next pod never becomes ready', async () => {
    const rig = await startPool(1);
    const [original] = rig.originals;
    const web = rig.addDeployment({
      name: 'web',
      passesProbe: ({ name }) => name === original.name,
    });
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(30 * MINUTE);
    expect(web.outages).toEqual([]);
    expect(web.listActivePods()).toMatchObject([{ node: original.name, controller: 'ReplicaSet' }]);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, cordonedCount: 0, serverCount: 1 });
  });

  it('waits only for as many ready pods as a workload that scales down now has', async () => {
    const rig = await startPool(1);
    const workers = rig.addStatefulSet({ name: 'queue', replicas: 3, cpu: 500, startupMs: MINUTE });
    await rig.runFor(2 * MINUTE);
    await rig.editPool(NEW_IMAGE);
    await rig.runUntil(() => rig.cluster.evictions.length > 0, 10 * MINUTE, 2 * SECOND);
    workers.scale(1);
    await rig.finishRoll(5 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 1 });
    expect(workers.countReadyPods()).toBe(1);
  });
});
