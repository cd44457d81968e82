import { describe, expect, it } from 'vitest';
import { releaseHolds } from '../../src/nodes/release.ts';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { DETACHED, getLabels } from '../support/fake-cluster/pod.ts';
import { NEW_IMAGE, startPool, startUndrainablePool } from './scenario.ts';

/** One node with a single replica under a budget, which only a surge can drain. */
async function startSurgeScenario() {
  const rig = await startPool(1);
  const web = rig.addDeployment({ name: 'web', startupMs: 20 * SECOND });
  rig.cluster.addBudget({ app: 'web', minAvailable: 1 });
  await rig.runFor(30 * SECOND);
  return Object.assign(rig, { web });
}

async function runUntilDetached(rig) {
  const isDetached = () => rig.cluster.all().some((pod) => DETACHED in getLabels(pod));
  expect(await rig.runUntil(isDetached, 10 * MINUTE, 2 * SECOND), 'a pod is detached').toBe(true);
}

/** Kills the provider just after its write number `writeIndex` has taken effect. */
function killAfterWrite(rig, writeIndex) {
  const state = { writeCount: 0, isKilled: false };
  const countWrites =
    (send, isWrite) =>
    async (...args) => {
      const result = await send(...args);
      if (isWrite(...args) && state.writeCount++ === writeIndex) {
        state.isKilled = true;
        rig.kill();
      }
      return result;
    };
  rig.fetch = countWrites(rig.fetch, (_, { method }) => method !== 'GET');
  for (const method of ['patchNode', 'deleteNode', 'evictPod', 'detachPod', 'reattachPod'])
    rig.kubernetes[method] = countWrites(rig.kubernetes[method], () => true);
  return state;
}

describe('a roll with a surged pod', () => {
  it(
    'resumes after a kill at each of its writes',
    async () => {
      for (let writeIndex = 0; ; writeIndex++) {
        const rig = await startSurgeScenario();
        await rig.editPool(NEW_IMAGE);
        const state = killAfterWrite(rig, writeIndex);
        // A call that the kill interrupts never returns, so this loop awaits none.
        for (let step = 0; step < 120 && !state.isKilled; step++) {
          void rig.autoscaler.loop(rig.rpc);
          await rig.clock.advance(5 * SECOND);
        }
        if (state.isKilled) await rig.restart();
        await rig.finishRoll(10 * MINUTE);
        expect({ writeIndex, ...rig.getCounts(), outages: rig.web.outages }).toMatchObject({
          writeIndex,
          keptCount: 0,
          boughtCount: 1,
          evictionCount: 1,
          outages: [],
        });
        expect(rig.web.listPods()).toHaveLength(1);
        if (!state.isKilled) break;
      }
    },
    120 * SECOND,
  );

  it('reattaches the pod when the edit is undone, also after a restart', async () => {
    const rig = await startSurgeScenario();
    await rig.editPool(NEW_IMAGE);
    await runUntilDetached(rig);
    await rig.undoEdit();
    await rig.restart();
    await rig.runFor(15 * MINUTE);
    expect(rig.web.outages).toEqual([]);
    expect(rig.web.listPods()).toMatchObject([{ controller: 'ReplicaSet' }]);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, serverCount: 1, cordonedCount: 0 });
  });

  it('leaves no mark on any Node or pod after releaseHolds', async () => {
    const rig = await startSurgeScenario();
    const [pod] = rig.web.listPods();
    const originalLabels = getLabels(pod);
    await rig.editPool(NEW_IMAGE);
    await runUntilDetached(rig);
    rig.kill();
    await releaseHolds(rig.kubernetes, { cordons: true });
    await rig.clock.advance(MINUTE);
    // These two describe the Node, and hold nothing.
    const lasting = ['hcloud-pools/checked', 'hcloud-pools/outdated'];
    const marks = rig.kubernetes
      .all()
      .flatMap(({ metadata }) => Object.keys({ ...metadata.labels, ...metadata.annotations }))
      .filter(
        (key) =>
          /^hcloud-pools\/|scale-down-disabled|exclude-from/.test(key) && !lasting.includes(key),
      );
    expect(marks).toEqual([]);
    expect(rig.kubernetes.all().flatMap(({ spec }) => spec.taints ?? [])).toEqual([]);
    expect(rig.web.listPods()).toEqual([pod]);
    expect(getLabels(pod)).toEqual(originalLabels);
    expect(pod.extraOwner).toBeUndefined();
  });
});

describe('a provider that is no longer the leader', () => {
  it('does not continue its drain', async () => {
    const rig = await startUndrainablePool(1);
    await rig.editPool(NEW_IMAGE);
    await rig.waitForCordon(rig.originals[0]);
    rig.disconnect();
    rig.cluster.removeBudget(rig.budget);
    await rig.clock.advance(HOUR);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, cordonedCount: 1, evictionCount: 0 });
  });
});

describe('a roll that the previous release began', () => {
  /** Kills the provider once it has bought a replacement, and leaves only what format 2 stored. */
  async function startInterruptedRoll() {
    const rig = await startSurgeScenario();
    const [candidate] = rig.originals;
    await rig.editPool(NEW_IMAGE);
    await rig.waitUntil('the purchase', () => rig.ours().length === 2, MINUTE, SECOND);
    rig.kill();
    const [replacement] = rig.listReplacements();
    const { 'hcloud-pools/replaced-launch': _, ...labels } = replacement.labels;
    rig.simulator.servers.update(replacement.id, { labels });
    rig.kubernetes.edit(candidate.name, {
      metadata: { annotations: { 'hcloud-pools/command': null } },
    });
    return Object.assign(rig, { candidate, replacement });
  }

  async function expectRollToFinish(rig) {
    await rig.finishRoll(10 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 1, serverCount: 1 });
    expect(rig.web.outages).toEqual([]);
  }

  it('is finished with a replacement that has no Node yet', async () => {
    const rig = await startInterruptedRoll();
    await rig.restart();
    await expectRollToFinish(rig);
  });

  it('is finished with a replacement whose Node is not Ready yet', async () => {
    const rig = await startInterruptedRoll();
    rig.becomesReady = false;
    await rig.clock.advance(90 * SECOND);
    await rig.restart();
    await rig.runFor(30 * SECOND);
    rig.becomesReady = true;
    if (rig.exists(rig.replacement)) rig.setReady(rig.replacement.name, true);
    await expectRollToFinish(rig);
  });

  it('is finished when its candidate is cordoned', async () => {
    const rig = await startInterruptedRoll();
    await rig.clock.advance(90 * SECOND);
    const evictAt = new Date(rig.clock.now()).toISOString();
    const mark = JSON.stringify({ owner: 'prod', evictAt, cordoned: true, excluded: false });
    rig.kubernetes.edit(rig.candidate.name, {
      metadata: { annotations: { 'hcloud-pools/drain': mark } },
      spec: { unschedulable: true },
    });
    await rig.restart();
    await expectRollToFinish(rig);
  });
});
