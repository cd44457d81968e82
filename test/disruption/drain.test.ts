import { describe, expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../src/time/clock.ts';
import { SAFE_TO_EVICT } from '../support/fake-cluster/pod.ts';
import { HOSTNAME, buildVolume } from '../support/fake-cluster/specs.ts';
import { HOLD } from '../support/fake-kubernetes.ts';
import {
  EXCLUDE_FROM_LOAD_BALANCERS,
  NEW_IMAGE,
  OUTDATED,
  startFullPool,
  startPool,
} from './scenario.ts';

describe('the order of a drain', () => {
  it('waits for startup taints, then load balancers, then volumes', async () => {
    const rig = await startFullPool(1);
    const [candidate] = rig.originals;
    const { kubernetes } = rig;
    rig.simulator.servers.update(candidate.id, { loadBalancers: [7] });
    kubernetes.edit(candidate.name, { status: { volumesAttached: [{ name: 'data' }] } });
    rig.startupTaints = [{ key: 'node.cilium.io/agent-not-ready', effect: 'NoSchedule' }];
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(5 * MINUTE);
    const [replacement] = rig.listReplacements();
    expect(rig.isCordoned(candidate)).toBe(false);
    expect(kubernetes.get(replacement.name).metadata.annotations[HOLD]).toBe('true');

    kubernetes.edit(replacement.name, { spec: { taints: null } });
    await rig.runFor(50 * SECOND);
    const { labels } = kubernetes.get(candidate.name).metadata;
    expect(labels).toHaveProperty([EXCLUDE_FROM_LOAD_BALANCERS]);
    expect(rig.cluster.on(replacement.name)).toEqual([]);

    await rig.runFor(2 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, evictionCount: 1 });
    kubernetes.edit(candidate.name, { status: { volumesAttached: null } });
    expect(await rig.finishRoll(10 * SECOND)).toBe(true);
  });

  it('stops waiting for a volume that never detaches', async () => {
    const rig = await startFullPool(1);
    rig.kubernetes.edit(rig.originals[0].name, { status: { volumesAttached: [{ name: 'data' }] } });
    await rig.editPool(NEW_IMAGE);
    expect(await rig.finishRoll(10 * MINUTE)).toBe(true);
  });

  it("evicts ordinary pods, critical ones, and the provider's own, and no DaemonSet's", async () => {
    const rig = await startPool(1);
    const addPod = (fields) => rig.cluster.add({ pool: 'workers', cpu: 10, ...fields });
    addPod({ name: 'provider-abcde', metadata: { annotations: { [SAFE_TO_EVICT]: 'false' } } });
    addPod({ name: 'dns', spec: { priority: 2e9 } });
    addPod({ name: 'agent', controller: 'DaemonSet' });
    addPod({ name: 'web' });
    rig.ownPod = 'provider-abcde';
    await rig.restart();
    await rig.editPool(NEW_IMAGE);
    expect(await rig.finishRoll()).toBe(true);
    expect(rig.cluster.evictions.map(({ name }) => name)).toEqual(['web', 'dns', 'provider-abcde']);
  });

  it('evicts a pod that keeps returning once more, when its budget allows', async () => {
    const rig = await startPool(1);
    const [candidate] = rig.originals;
    const spec = { tolerations: [{ operator: 'Exists' }] };
    const first = rig.cluster.add({ pool: 'workers', cpu: 10, spec });
    const { add } = rig.cluster;
    // As a scheduler that always prefers the cordoned Node.
    rig.cluster.add = (fields) =>
      add({ ...fields, node: rig.exists(candidate) ? candidate.name : undefined });
    rig.cluster.mayEvict = (pod) => pod === first;
    await rig.editPool(NEW_IMAGE);
    const isRefused = () => /cannot be evicted/.test(rig.getProgress(candidate)?.detail);
    await rig.waitUntil('a refused eviction', isRefused);
    rig.cluster.mayEvict = () => true;
    await rig.finishRoll(MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, evictionCount: 2 });
  });
});

describe('grace periods and drainTimeout', () => {
  it('evicts once, and buys one server, for a pod that needs 20 of its 30 minutes', async () => {
    const rig = await startPool(1);
    const spec = { terminationGracePeriodSeconds: 30 * 60 };
    rig.addDeployment({ name: 'worker', shutdownMs: 20 * MINUTE, spec });
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll(26 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 1, evictionCount: 1 });
    expect(rig.originals[0].deleted - rig.cluster.evictions[0].at).toBeGreaterThanOrEqual(
      20 * MINUTE,
    );
  });

  it('does not time out while pods keep moving', async () => {
    const rig = await startPool(1);
    rig.addStatefulSet({ name: 'database', replicas: 4, cpu: 400, startupMs: 10 * MINUTE });
    rig.cluster.addBudget({ app: 'database', maxUnavailable: 1 });
    await rig.runFor(11 * MINUTE);
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll(50 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 1, evictionCount: 4 });
  });

  it('rolls back once evictions have been refused for drainTimeout', async () => {
    const rig = await startPool(1, { replace: { ...OUTDATED, drainTimeout: 5 * MINUTE } });
    rig.addStatefulSet({ name: 'database' });
    rig.cluster.addBudget({ app: 'database', minAvailable: 1 });
    await rig.editPool(NEW_IMAGE);
    await rig.waitForCordon(rig.originals[0]);
    await rig.runFor(4 * MINUTE);
    expect(rig.getCounts().cordonedCount).toBe(1);
    await rig.runFor(3 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, serverCount: 1, cordonedCount: 0 });
    expect(rig.listReasons()).toContain('ReplacementBlocked');
  });
});

describe('disruption budgets', () => {
  it('a pod under two budgets blocks only its own node, before anything is bought', async () => {
    const rig = await startPool(3, { max: 10 });
    const [pod] = rig.addDeployment({ name: 'stuck' }).listPods();
    rig.addDeployment({ name: 'web', replicas: 2 });
    rig.cluster.addBudget({ app: 'stuck', maxUnavailable: 1 });
    rig.cluster.addBudget({ app: 'stuck', minAvailable: 0 });
    const blocked = rig.getServerOf(pod);
    await rig.editPool(NEW_IMAGE);
    const wasCordoned = await rig.runUntil(() => rig.isCordoned(blocked), 15 * MINUTE);
    expect({ wasCordoned, ...rig.getCounts() }).toMatchObject({
      wasCordoned: false,
      keptCount: 1,
      boughtCount: 2,
    });
    expect(rig.listReasons(blocked)).toContain('ReplacementBlocked');
  });

  it('a drain that was rolled back holds up no annotated node', async () => {
    const rig = await startPool(3, { max: 10, replace: { when: [] } });
    const [pod] = rig.addStatefulSet({ name: 'stuck', cpu: 1000 }).listPods();
    rig.addDeployment({ name: 'web', replicas: 2, cpu: 2000 });
    rig.addDeployment({ name: 'small', cpu: 100 });
    rig.cluster.addBudget({ app: 'stuck', minAvailable: 1 });
    const blocked = rig.getServerOf(pod);
    rig.requestReplacement(blocked);
    await rig.runFor(20 * MINUTE);
    const other = rig.originals.find((server) => server !== blocked);
    rig.requestReplacement(other);
    await rig.runFor(10 * MINUTE);
    expect(rig.exists(other)).toBe(false);
    expect(rig.exists(blocked)).toBe(true);
  });

  it('a budget that opens only after the cordon does not block', async () => {
    const rig = await startPool(1);
    rig.addStatefulSet({ name: 'postgres' });
    const opensWhen = () => rig.isCordoned(rig.originals[0]);
    rig.cluster.addBudget({ app: 'postgres', minAvailable: 1, opensWhen });
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll(10 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 1, evictionCount: 1 });
  });
});

describe("an operator's pod that is bound to its Node", () => {
  async function startPoolWithOperator(size) {
    const rig = await startPool(size, { max: size + 2 });
    rig.addNodeOperator({ name: 'manager', cpu: 240 });
    rig.addDeployment({ name: 'web', replicas: size, cpu: 1600 });
    return rig;
  }

  it('needs no capacity elsewhere, and is evicted last and not in a loop', async () => {
    const rig = await startPoolWithOperator(2);
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll();
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 2, pendingCount: 0 });
    for (const { name } of rig.originals) {
      const evictions = rig.cluster.evictions.filter(({ node }) => node === name);
      expect(evictions.map((eviction) => eviction.name.split('-')[0])).toEqual(['web', 'manager']);
    }
  });

  it('blocks the delete while its budget refuses', async () => {
    const rig = await startPoolWithOperator(1);
    const [manager] = rig.cluster.all();
    manager.metadata = { labels: { app: 'last-replica' } };
    const budget = rig.cluster.addBudget({ app: 'last-replica', minAvailable: 1 });
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(12 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, cordonedCount: 1, evictionCount: 1 });
    rig.cluster.removeBudget(budget);
    expect(await rig.finishRoll(2 * MINUTE)).toBe(true);
  });
});

describe('data that is deleted with its pod', () => {
  it('blocks nothing in an emptyDir', async () => {
    const rig = await startPool(1);
    rig.addDeployment({ name: 'web', spec: { volumes: [{ name: 'scratch', emptyDir: {} }] } });
    await rig.editPool(NEW_IMAGE);
    expect(await rig.finishRoll(10 * MINUTE)).toBe(true);
  });

  it('blocks nothing in a local ephemeral volume', async () => {
    const rig = await startPool(1);
    const volumeClaimTemplate = { spec: { accessModes: ['ReadWriteOnce'] } };
    const spec = { volumes: [{ name: 'scratch', ephemeral: { volumeClaimTemplate } }] };
    const [pod] = rig.addDeployment({ name: 'web', spec }).listPods();
    rig.cluster.volumes.push({
      ...buildVolume(`${pod.name}-scratch`, HOSTNAME, pod.node),
      ownerPod: pod,
    });
    await rig.editPool(NEW_IMAGE);
    expect(await rig.finishRoll(10 * MINUTE)).toBe(true);
  });
});

describe('while the watch is broken', () => {
  it('nothing is evicted, and the roll continues afterwards', async () => {
    const rig = await startFullPool(1);
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(90 * SECOND);
    const { evictionCount } = rig.getCounts();
    rig.kubernetes.breakWatches();
    await rig.runFor(5 * MINUTE);
    expect(rig.getCounts().evictionCount).toBe(evictionCount);
    rig.kubernetes.mendWatches();
    expect(await rig.finishRoll(10 * MINUTE)).toBe(true);
  });
});
