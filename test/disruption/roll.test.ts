import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { HOLD } from '../support/fake-kubernetes.ts';
import { NEW_IMAGE, OUTDATED, startFullPool, startPool, startUndrainablePool } from './scenario.ts';

describe('a roll', () => {
  it.each([1, 3])('replaces each node once, %i at a time, and no pod is pending', async (surge) => {
    const rig = await startFullPool(4, { replace: { ...OUTDATED, surge } });
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll();
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 4, serverCount: 4 });
    expect(rig.peak.serverCount).toBe(4 + surge);
    expect(rig.web.pendingMs).toBe(0);
    await rig.runFor(MINUTE);
    expect(rig.kubernetes.all().filter(({ metadata }) => metadata.annotations[HOLD])).toEqual([]);
  });

  it('reports a count of replaced nodes that starts at 0 and never decreases', async () => {
    const rig = await startFullPool(3);
    const counts = [];
    rig.fleet.events.on('conditions', () => {
      const rolling = rig.fleet.report().conditions.find(({ reason }) => reason === 'Rolling');
      if (rolling) counts.push(parseInt(rolling.message));
    });
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll();
    expect(counts.filter((count, index) => count !== counts[index - 1])).toEqual([0, 1, 2]);
  });

  it('replaces only an annotated Node in a pool without a replacement policy', async () => {
    const rig = await startFullPool(2, { replace: { when: [] } });
    const [other, annotated] = rig.originals;
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(10 * MINUTE);
    expect(rig.getCounts().boughtCount).toBe(0);
    rig.requestReplacement(annotated);
    await rig.waitUntil('the delete', () => !rig.exists(annotated));
    expect(rig.exists(other)).toBe(true);
    expect(rig.getCounts()).toMatchObject({ boughtCount: 1, serverCount: 2 });
  });

  it('deletes an empty node above min without a replacement', async () => {
    const rig = await startPool(3);
    rig.scalesDown = false;
    await rig.editPool({ ...NEW_IMAGE, min: 2, replace: { ...OUTDATED, surge: 3 } });
    await rig.finishRoll();
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 2, serverCount: 2 });
  });

  it('buys nothing with max: 0, whatever the surge', async () => {
    const rig = await startFullPool(1, { replace: { ...OUTDATED, surge: 2 } });
    await rig.editPool({ ...NEW_IMAGE, min: 0, max: 0 });
    await rig.runFor(3 * MINUTE);
    expect(rig.getCounts().boughtCount).toBe(0);
  });

  it('replaces nodes older than maxAge once the window opens', async () => {
    const window = { start: '0 2 * * *', duration: HOUR, timeZone: 'Europe/Berlin' };
    const rig = await startFullPool(2, { replace: { maxAge: 30 * MINUTE, window } });
    await rig.runFor(50 * MINUTE, MINUTE);
    expect(rig.getCounts().boughtCount).toBe(0);
    expect(rig.getProgress(rig.originals[0])).toMatchObject({
      reason: 'max-age',
      retryAt: Date.parse('2027-01-01T01:00:00Z'),
    });
    await rig.finishRoll(15 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 2 });
    expect(rig.peak.serverCount).toBe(3);
  });

  it('continues a command after the window has closed, also when its candidate gains a Job', async () => {
    const window = { start: '5 0 * * *', duration: MINUTE, timeZone: 'UTC' };
    const rig = await startFullPool(2, { replace: { ...OUTDATED, window } });
    const [candidate] = rig.originals;
    await rig.editPool(NEW_IMAGE);
    await rig.waitUntil('the purchase', () => rig.getCounts().boughtCount === 1);
    const spec = { restartPolicy: 'Never' };
    rig.cluster.add({ node: candidate.name, cpu: 10, controller: 'Job', durationMs: HOUR, spec });
    await rig.runUntil(() => rig.isCordoned(candidate), 10 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ boughtCount: 1, cordonedCount: 1 });
  });
});

describe('the autoscaler', () => {
  it('gets a replacement that a new pod has filled, and another is bought', async () => {
    const rig = await startFullPool(1, { max: 3 });
    Object.assign(rig, { scalesForPods: false, scalesDown: false });
    await rig.editPool(NEW_IMAGE);
    await rig.waitUntil('the purchase', () => rig.getCounts().boughtCount === 1);
    rig.addDeployment({ name: 'late' });
    await rig.finishRoll();
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 2, pendingCount: 0 });
  });

  it('buys for a pod that then takes the replacement, and no third server is bought', async () => {
    const rig = await startFullPool(1, { max: 3, replace: { when: [] } });
    Object.assign(rig, { scalesForPods: false, scalesDown: false });
    // The original Node is then old enough that the replacement needs no probation.
    await rig.runFor(MINUTE);
    rig.requestReplacement(rig.originals[0]);
    await rig.runFor(30 * SECOND);
    rig.addDeployment({ name: 'late' });
    await rig.call('increase', 'workers', 1);
    await rig.finishRoll();
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 2, pendingCount: 0 });
  });

  it('sees no surplus node while a replacement is empty', async () => {
    const rig = await startUndrainablePool(2, { min: 0 });
    await rig.editPool(NEW_IMAGE);
    await rig.waitUntil('the purchase', () => rig.getCounts().boughtCount === 1);
    expect(await rig.call('targetSize', 'workers')).toBe(2);
    await rig.waitForCordon(rig.originals[0]);
    expect(await rig.group('workers')).toMatchObject({ minSize: 3, maxSize: 3 });
  });
});
