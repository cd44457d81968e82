import { describe, expect, it } from 'vitest';
import { createStatusError } from '../../src/kubernetes/errors.ts';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import {
  NEVER_JOINING_IMAGE,
  buildDyingImage,
  buildWorkingImage,
} from '../support/fake-cluster/images.ts';
import { aNode } from '../support/fake-kubernetes.ts';
import { REBUILD_LABEL, startSoldOutPool } from './rebuild-scenario.ts';
import { NEW_IMAGE, OUTDATED, startPool } from './scenario.ts';

/** Its pods fit elsewhere, so no temporary server tries an edit first. */
async function startHalfEmptyPool(poolKeys) {
  const rig = await startSoldOutPool(3, poolKeys, startPool);
  return Object.assign(rig, { web: rig.addDeployment({ name: 'web', replicas: 2 }) });
}

const isRebuildRequest = (url) => String(url).endsWith('/actions/rebuild');

describe('an edit that breaks rebuilt nodes', () => {
  it.each([
    ['never joins', 'undone', NEVER_JOINING_IMAGE, undefined, [2, 0, 0]],
    ['never joins', 'fixed', NEVER_JOINING_IMAGE, buildWorkingImage(3), [2, 1, 1]],
    ['dies after 110 s', 'undone', buildDyingImage(110), undefined, [2, 0, 0]],
    ['dies after 15 s', 'fixed', buildDyingImage(15), buildWorkingImage(3), [2, 1, 1]],
  ])('costs one node that %s, until it is %s', async (_, __, image, fix, expectedCounts) => {
    const rig = await startHalfEmptyPool({ replace: { when: ['outdated', 'unhealthy'] } });
    await rig.editPool(image);
    await rig.runFor(HOUR, 20 * SECOND);
    expect(rig.listRequestCounts()).toEqual([1, 0, 0]);
    expect(rig.getCounts()).toMatchObject({ keptCount: 3, boughtCount: 0, readyCount: 2 });
    expect(rig.listReasons(rig.originals[0])).toContain('ReplacementBlocked');

    await (fix ? rig.editPool(fix) : rig.undoEdit());
    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.listRequestCounts()).toEqual(expectedCounts);
    expect(rig.getCounts()).toMatchObject({ keptCount: 3, boughtCount: 0, readyCount: 3 });
    expect(rig.web.outages).toEqual([]);
  });

  it('is not applied to an annotated node either', async () => {
    const rig = await startHalfEmptyPool();
    await rig.editPool(NEVER_JOINING_IMAGE);
    await rig.runFor(5 * MINUTE);
    rig.requestReplacement(rig.originals[1]);
    await rig.runFor(25 * MINUTE);

    expect(rig.listRequestCounts()).toEqual([1, 0, 0]);
  });

  it('is tried again when a person asks for it', async () => {
    const rig = await startHalfEmptyPool();
    const [server] = rig.originals;
    rig.joins = (each) => each !== server || each.rebuildCount !== 1;
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(20 * MINUTE);
    const labels = { ...server.labels, [REBUILD_LABEL]: 'accepted' };
    rig.simulator.servers.update(server.id, { labels });

    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.listRequestCounts()).toEqual([2, 1, 1]);
  });
});

describe('a rebuild that Hetzner fails', () => {
  it('pauses the roll, keeps the server, and is repeated after 30 minutes', async () => {
    const rig = await startSoldOutPool(3);
    rig.simulator.servers.failNextAction('rebuild_server');
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(30 * MINUTE);
    expect(rig.listRequestCounts()).toEqual([1, 0, 0]);
    expect(rig.getCounts()).toMatchObject({ keptCount: 3, serverCount: 4, pendingCount: 0 });

    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.listRequestCounts()).toEqual([2, 1, 1]);
    expect(rig.getCounts()).toMatchObject({ keptCount: 3, boughtCount: 1 });
  });

  it.each([true, false])('is sent once after a lost reply (carried out: %s)', async (hasEffect) => {
    const rig = await startHalfEmptyPool();
    let isLost = true;
    rig.fetch = async (url, init) => {
      if (!isRebuildRequest(url) || !isLost) return rig.simulator.fetch(url, init);
      isLost = false;
      if (hasEffect) await rig.simulator.fetch(url, init);
      throw new Error('connection reset');
    };
    await rig.editPool(NEW_IMAGE);

    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.listRequestCounts()).toEqual([1, 1, 1]);
  });
});

describe('the guards on a rebuild', () => {
  it('send no second request when the first takes effect just after its timeout', async () => {
    const rig = await startSoldOutPool(1, {}, startPool);
    const [server] = rig.originals;
    let delayedRequest;
    let requestCount = 0;
    rig.fetch = async (url, init) => {
      if (isRebuildRequest(url) && ++requestCount === 1) {
        delayedRequest = [url, init];
        throw new Error('connection reset');
      }
      // The GET that precedes a repeated request.
      if (delayedRequest && String(url).endsWith(`/servers/${server.id}`)) {
        const request = delayedRequest;
        delayedRequest = undefined;
        await rig.simulator.fetch(...request);
      }
      return rig.simulator.fetch(url, init);
    };
    await rig.editPool(NEW_IMAGE);

    expect(await rig.finishRebuilds()).toBe(true);
    expect(requestCount).toBe(1);
  });

  it.each([
    ['is protected', { protected: true }],
    ['has a volume attached', { volumes: [7] }],
  ])('keep the disk and the Node of a server that %s', async (_, change) => {
    const rig = await startSoldOutPool(1, {}, startPool);
    const [server] = rig.originals;
    rig.simulator.servers.update(server.id, change);
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(25 * MINUTE);

    expect(rig.listRequestCounts()).toEqual([0]);
    expect(rig.getCounts()).toMatchObject({ readyCount: 1, cordonedCount: 0 });
    expect(rig.listReasons(server)).toContain('ReplacementBlocked');
  });

  it('let a pod stay that tolerates the cordon and keeps coming back', async () => {
    const rig = await startSoldOutPool(2, {}, startPool);
    const [server] = rig.originals;
    const spec = { tolerations: [{ operator: 'Exists' }] };
    rig.cluster.add({ pool: 'workers', cpu: 10, spec, node: server.name });
    const { add } = rig.cluster;
    // As a scheduler that always prefers the cordoned Node.
    rig.cluster.add = (fields) =>
      add({ ...fields, node: rig.isCordoned(server) ? server.name : undefined });
    await rig.editPool(NEW_IMAGE);

    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.messages()).not.toContain('Rebuild cancelled');
  });

  it('put the Node back in service when Kubernetes forbids its deletion', async () => {
    const rig = await startSoldOutPool(1, {}, startPool);
    rig.kubernetes.deleteNode = () => Promise.reject(createStatusError(403));
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(25 * MINUTE);

    expect(rig.listRequestCounts()).toEqual([0]);
    expect(rig.getCounts()).toMatchObject({ readyCount: 1, cordonedCount: 0 });
    expect(rig.listOutdated()).toHaveLength(1);
  });

  it('drain a Node again that its old kubelet has registered before the request', async () => {
    const rig = await startSoldOutPool(1, {}, startPool);
    const [server] = rig.originals;
    const { labels } = rig.kubernetes.get(server.name).metadata;
    let hasReturned = false;
    const cordonStates = [];
    const { deleteNode } = rig.kubernetes;
    rig.kubernetes.deleteNode = (node) => (cordonStates.push(node.cordoned), deleteNode(node));
    rig.fetch = (url, init) => {
      if (!hasReturned && String(init.body).includes('"requested"')) {
        hasReturned = true;
        rig.kubernetes.add(aNode(server, { labels: { tier: labels.tier } }));
      }
      return rig.simulator.fetch(url, init);
    };
    await rig.editPool(NEW_IMAGE);

    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.messages()).toContain('Rebuild cancelled');
    expect(cordonStates).toEqual([true, true]);
    expect(rig.listRequestCounts()).toEqual([1]);
  });

  it('delete a Node that its old kubelet has registered just before the power-off', async () => {
    const rig = await startSoldOutPool(1, {}, startPool);
    rig.simulator.servers.events.on('rebuildStarted', (server) =>
      rig.kubernetes.add(aNode(server)),
    );
    await rig.editPool(NEW_IMAGE);

    // The rig throws if the old Node exists when the new kubelet registers.
    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.listRequestCounts()).toEqual([1]);
  });
});

describe('after kill -9', () => {
  const CRASH_POINTS = ['"accepted"', '"requested"', '/actions/rebuild', '"booting"'].flatMap(
    (text) => [
      { text, isCarriedOut: false },
      { text, isCarriedOut: true },
    ],
  );

  it.each(CRASH_POINTS)(
    'the rebuild resumes from the request with $text (carried out: $isCarriedOut)',
    async ({ text, isCarriedOut }) => {
      const rig = await startSoldOutPool(2, { replace: OUTDATED });
      let hasCrashed = false;
      rig.fetch = (url, init) => {
        if (hasCrashed || !`${url} ${init.body}`.includes(text))
          return rig.simulator.fetch(url, init);
        hasCrashed = true;
        rig.kill();
        return isCarriedOut ? rig.simulator.fetch(url, init) : new Promise(() => {});
      };
      await rig.editPool(NEW_IMAGE);
      // Only Refresh, since a call that waits for the killed process would never return.
      while (!hasCrashed) await rig.idle(SECOND);
      await rig.clock.advance(20 * MINUTE);
      await rig.restart();

      expect(await rig.finishRebuilds()).toBe(true);
      expect(rig.listRequestCounts()).toEqual([1, 1]);
      expect(rig.getCounts()).toMatchObject({ keptCount: 2, boughtCount: 1, readyCount: 2 });
      expect(rig.web.outages).toEqual([]);
    },
  );
});
