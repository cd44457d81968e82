import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import {
  REGION,
  buildAffinity,
  buildAntiAffinity,
  buildClaimMount,
  buildSpread,
  buildVolume,
} from '../support/fake-cluster/specs.ts';
import { NEW_IMAGE, setStock, startFullPool, startPool } from './scenario.ts';

describe('a pool at max with a pending pod', () => {
  it.each([
    ['has anti-affinity to the running pod', {}, { spec: buildAntiAffinity('running') }],
    ['has the same host port', { hostPort: 8080 }, { hostPort: 8080 }],
    ['needs the whole node', {}, { cpu: 1900 }],
  ])('buys and evicts nothing when that pod %s', async (_, runningKeys, pendingKeys) => {
    const rig = await startPool(1);
    const running = rig.addDeployment({ name: 'running', cpu: 500, ...runningKeys });
    rig.addDeployment({ name: 'pending', cpu: 500, ...pendingKeys });
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(30 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, boughtCount: 0, evictionCount: 0 });
    expect(running.outages).toEqual([]);
    expect(rig.listReasons()).toContain('ReplacementBlocked');
  });

  it('is at max after an edit is made and undone', async () => {
    const rig = await startFullPool(1);
    rig.addDeployment({ name: 'pending' });
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(5 * MINUTE);
    await rig.undoEdit();
    await rig.runFor(2 * HOUR, 30 * SECOND);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, serverCount: 1, cordonedCount: 0 });
  });

  it('evicts nothing when that pod arrives late and takes the replacement', async () => {
    const rig = await startFullPool(1);
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(30 * SECOND);
    rig.addDeployment({ name: 'late', cpu: 100, spec: buildAntiAffinity('web') });
    await rig.runFor(HOUR);
    expect(rig.web.outages).toEqual([]);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, evictionCount: 0, pendingCount: 0 });
    expect(rig.peak.serverCount).toBe(2);
  });
});

describe('inter-pod constraints', () => {
  it('strands no pod that is spread by hostname over full nodes', async () => {
    const rig = await startPool(2);
    const web = rig.addDeployment({ name: 'web', replicas: 8, cpu: 450, spec: buildSpread('web') });
    rig.cluster.addBudget({ app: 'web', maxUnavailable: 1 });
    await rig.editPool(NEW_IMAGE);
    const isFinished = await rig.finishRoll(150 * MINUTE, 30 * SECOND);
    expect(web.pendingMs).toBeLessThan(MINUTE);
    expect(rig.getCounts().pendingCount).toBe(0);
    expect(isFinished || rig.listReasons().includes('ReplacementBlocked')).toBe(true);
  });

  it('rolls replicas that have anti-affinity to each other', async () => {
    const rig = await startPool(3);
    const web = rig.addDeployment({
      name: 'web',
      replicas: 3,
      cpu: 100,
      spec: buildAntiAffinity('web'),
    });
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll();
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 3, pendingCount: 0 });
    expect(web.pendingMs).toBe(0);
  });

  it('evicts a pod only once the pod that its affinity names runs again', async () => {
    const rig = await startPool(1);
    rig.addStatefulSet({ name: 'database', cpu: 200, shutdownMs: 25 * SECOND });
    const client = rig.addStatefulSet({
      name: 'client',
      cpu: 100,
      spec: buildAffinity('database', REGION),
    });
    await rig.editPool(NEW_IMAGE);
    expect(await rig.finishRoll()).toBe(true);
    expect(client.pendingMs).toBe(0);
  });

  it('does not evict a pod whose affinity only its own node satisfies', async () => {
    const rig = await startPool(1);
    rig.addDaemonSet({
      name: 'cache',
      cpu: 10,
      spec: { nodeSelector: { 'kubernetes.io/hostname': rig.originals[0].name } },
    });
    const client = rig.addDeployment({ name: 'client', cpu: 100, spec: buildAffinity('cache') });
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(30 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, boughtCount: 0, evictionCount: 0 });
    expect(client.outages).toEqual([]);
  });

  it.each([
    ['another scheduler', { schedulerName: 'volcano' }, /volcano/],
    ['a resource claim', { resourceClaims: [{ name: 'gpu', resourceClaimName: 'gpu' }] }, /claim/i],
  ])('names %s, which cannot be simulated, and evicts nothing', async (_, spec, cause) => {
    const rig = await startPool(1);
    rig.addDeployment({ name: 'web', spec });
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(10 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, boughtCount: 0, evictionCount: 0 });
    expect(rig.fleet.report().conditions).toContainEqual(
      expect.objectContaining({
        reason: 'ReplacementBlocked',
        message: expect.stringMatching(cause),
      }),
    );
  });
});

describe("when the node's own location is sold out", () => {
  async function startSoldOutPool(workloadKeys) {
    const replace = { when: ['outdated', 'unhealthy'] };
    const rig = await startPool(1, { locations: ['fsn1', 'nbg1'], replace });
    rig.cluster.volumes.push(buildVolume('data', 'csi.hetzner.cloud/location', 'fsn1'));
    rig.addStatefulSet({ name: 'database', ...workloadKeys });
    setStock(rig.simulator, 'cx23', 'fsn1', 0);
    return rig;
  }
  const listLocations = (rig) => rig.ours().map(({ location }) => location.name);

  it.each([
    ['an outdated', true],
    ['a dead', false],
  ])('%s node is replaced in another location', async (_, isReady) => {
    const rig = await startSoldOutPool();
    if (!isReady) rig.setReady(rig.originals[0].name, false);
    // A rebuild cannot make this edit, and would otherwise keep the server.
    await rig.editPool({ publicIPv6: false });
    await rig.finishRoll();
    await rig.runFor(MINUTE);
    expect(listLocations(rig)).toEqual(['nbg1']);
    expect(rig.getCounts().pendingCount).toBe(0);
  });

  it.each([
    ['volume', buildClaimMount('data')],
    ['node selector', { nodeSelector: { [REGION]: 'fsn1' } }],
  ])("nothing is bought when a pod's %s keeps it there", async (_, spec) => {
    const rig = await startSoldOutPool({ spec });
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(30 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, boughtCount: 0, evictionCount: 0 });
    expect(rig.listReasons()).toContain('ReplacementBlocked');
  });
});
