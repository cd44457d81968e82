import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { SAFE_TO_EVICT } from '../support/fake-cluster/pod.ts';
import { HOLD } from '../support/fake-kubernetes.ts';
import { NEW_IMAGE, UNHEALTHY, startPool } from './scenario.ts';

describe('pods that run to completion', () => {
  it.each([
    ["a Job's pod", {}],
    [
      'a pod with on-completion',
      { annotations: { [SAFE_TO_EVICT]: 'on-completion' }, spec: { restartPolicy: 'Always' } },
    ],
  ])('%s finishes on the cordoned Node, beyond drainTimeout', async (_, keys) => {
    const rig = await startPool(1);
    const job = rig.addJob({ name: 'report', durationMs: 40 * MINUTE, ...keys });
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(35 * MINUTE);
    expect(job.failureCount).toBe(0);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, cordonedCount: 1 });
    const { annotations } = rig.kubernetes.get(rig.originals[0].name).metadata;
    expect(annotations).toMatchObject({ [HOLD]: 'true' });
    await rig.finishRoll(10 * MINUTE);
    expect(job).toMatchObject({ isComplete: true, failureCount: 0 });
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 1, evictionCount: 0 });
  });

  it('are evicted when they have safe-to-evict: "true"', async () => {
    const rig = await startPool(1);
    const job = rig.addJob({
      name: 'report',
      durationMs: HOUR,
      annotations: { [SAFE_TO_EVICT]: 'true' },
    });
    await rig.editPool(NEW_IMAGE);
    expect(await rig.finishRoll(10 * MINUTE)).toBe(true);
    expect(job.failureCount).toBe(1);
  });

  it('get a cordon when they overlap and have safe-to-evict: "false"', async () => {
    const rig = await startPool(1, { max: 2 });
    const [original] = rig.originals;
    const keys = { cpu: 300, durationMs: 10 * MINUTE, annotations: { [SAFE_TO_EVICT]: 'false' } };
    const jobs = [rig.addJob({ name: 'ci', ...keys })];
    await rig.editPool(NEW_IMAGE);
    for (let index = 0; index < 5; index++) {
      await rig.runFor(6 * MINUTE);
      jobs.push(rig.addJob({ name: `ci${index}`, ...keys }));
    }
    expect(rig.exists(original)).toBe(false);
    expect(jobs.filter(({ failureCount }) => failureCount > 0)).toEqual([]);
  });

  it('make their nodes go last, at most `surge` at a time', async () => {
    const rig = await startPool(4);
    const jobs = ['first', 'second'].map((name) => rig.addJob({ name, durationMs: HOUR }));
    const jobServers = jobs.map((job) => rig.getServerOf(job.listPods()[0]));
    rig.addDeployment({ name: 'web', replicas: 2 });
    await rig.editPool(NEW_IMAGE);
    await rig.runUntil(() => jobServers.some(rig.isCordoned), 30 * MINUTE);
    const others = rig.originals.filter((server) => !jobServers.includes(server));
    expect(others.filter((server) => rig.exists(server) && !rig.isCordoned(server))).toEqual([]);
    await rig.runFor(20 * MINUTE);
    expect(jobServers.filter(rig.isCordoned)).toHaveLength(1);
    expect(await rig.finishRoll(HOUR)).toBe(true);
    expect(jobs.map(({ failureCount }) => failureCount)).toEqual([0, 0]);
  });

  it('hold up no other node', async () => {
    const rig = await startPool(2, { max: 3, replace: { when: [] } });
    const job = rig.addJob({ name: 'report', durationMs: 2 * HOUR });
    const web = rig.addDeployment({ name: 'web' });
    const [waiting, other] = [job, web].map((workload) => rig.getServerOf(workload.listPods()[0]));
    rig.requestReplacement(waiting);
    await rig.waitForCordon(waiting);
    rig.requestReplacement(other);
    await rig.runFor(10 * MINUTE);
    expect(rig.originals.filter(rig.exists)).toEqual([waiting]);
    expect(job.failureCount).toBe(0);
  });

  it(
    'are never killed: the drain is rolled back after a day',
    async () => {
      const rig = await startPool(1);
      const job = rig.addJob({ name: 'training', durationMs: 72 * HOUR });
      await rig.editPool(NEW_IMAGE);
      await rig.runFor(23 * HOUR, 2 * MINUTE);
      expect(job.failureCount).toBe(0);
      expect(rig.getCounts().cordonedCount).toBe(1);
      await rig.runUntil(() => rig.getCounts().cordonedCount === 0, 2 * HOUR, MINUTE);
      expect(rig.getCounts()).toMatchObject({ keptCount: 1, cordonedCount: 0, evictionCount: 0 });
    },
    60 * SECOND,
  );

  it('are not waited for on a dead Node', async () => {
    const rig = await startPool(1, { replace: UNHEALTHY });
    rig.addJob({
      name: 'report',
      durationMs: 10 * HOUR,
      annotations: { [SAFE_TO_EVICT]: 'false' },
    });
    rig.setReady(rig.originals[0].name, false);
    expect(await rig.finishRoll(20 * MINUTE)).toBe(true);
  });
});

describe('a long-running pod with safe-to-evict: "false"', () => {
  it('blocks its node before anything is bought or cordoned', async () => {
    const rig = await startPool(1);
    rig.addDeployment({ name: 'web', annotations: { [SAFE_TO_EVICT]: 'false' } });
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(20 * MINUTE);
    expect(rig.peak).toEqual({ serverCount: 1, cordonedCount: 0 });
    expect(rig.listReasons(rig.originals[0])).toContain('ReplacementBlocked');
  });
});
