import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { SAFE_TO_EVICT } from '../support/fake-cluster/pod.ts';
import { REGION, buildClaimMount, buildVolume } from '../support/fake-cluster/specs.ts';
import { computeLowerBound, listPricedTypes } from '../support/lower-bound.ts';
import { generateWorkloads, splitForShrink, splitIntoWaves } from '../support/workloads.ts';
import { CX_TYPES, startConsolidatingPool, startPoolWithPods } from './consolidation-scenario.ts';
import { setStock } from './scenario.ts';

describe('replace.when: [underutilized]', () => {
  it('comes within a tenth of the cheapest set when pods arrive a few at a time, and half then leave', async () => {
    const rig = await startConsolidatingPool({ serverTypes: [...CX_TYPES, 'cpx22', 'cpx32'] });
    const workloads = generateWorkloads(1, 40);
    rig.addDaemonSet({ name: 'agent', cpu: 150, memory: 300 });
    const deployments = new Map();
    for (const wave of splitIntoWaves(workloads, 14)) {
      for (const workload of wave) deployments.set(workload, rig.addWorkload(workload));
      await rig.growForPendingPods();
    }
    const { kept, deleted } = splitForShrink(workloads);
    for (const workload of deleted) rig.cluster.removeWorkload(deployments.get(workload));
    await rig.runUntilRest();
    const lowerBound = computeLowerBound(kept, listPricedTypes(rig.simulator.project));
    expect(rig.getMonthlyBill() / lowerBound).toBeLessThanOrEqual(1.1);
    expect(rig.countOutages()).toBe(0);
  }, 120_000);

  it.each([
    ['removes a node whose pods fit elsewhere', ['cx23', 'cx23'], 500, ['cx23']],
    ['merges nodes', ['cx23', 'cx23'], 1500, ['cx33']],
    ['moves to a cheaper type', ['cpx22'], 1500, ['cx23']],
    ['keeps the cheapest set', ['cx33'], 3000, ['cx33']],
  ])('%s, as its forecast says', async (_, serverTypes, cpu, expectedTypes) => {
    const rig = await startPoolWithPods(
      serverTypes,
      { cpu },
      { serverTypes: [...CX_TYPES, 'cpx22'] },
    );
    const { monthlyCostAtRest } = await rig.getForecast();
    await rig.runUntilRest();
    expect({ types: rig.listTypes(), outageCount: rig.countOutages() }).toEqual({
      types: expectedTypes,
      outageCount: 0,
    });
    expect(rig.getMonthlyBill()).toBeCloseTo(monthlyCostAtRest, 2);
  });

  it.each([
    [{ max: 5 }, ['cx33', 'cx43']],
    [{ max: 1, replace: { surge: 2 } }, ['cpx52']],
  ])('splits a dear node as far as max allows, with %j', async (keys, expectedTypes) => {
    const serverTypes = ['cx33', 'cx43', 'cpx52', 'ccx43'];
    const rig = await startConsolidatingPool({ serverTypes, ...keys });
    await rig.buyServers('ccx43');
    rig.addDeployment({ name: 'web', replicas: 20, cpu: 500 });
    await rig.runUntilRest();
    expect(rig.listTypes()).toEqual(expectedTypes);
    expect(rig.peak.serverCount).toBeLessThanOrEqual(3);
  });

  it('moves to a cheaper location', async () => {
    const keys = { serverTypes: ['cpx22'], locations: ['fsn1', 'hel1'] };
    const rig = await startPoolWithPods(['cpx22'], {}, keys);
    await rig.runUntilRest();
    expect(rig.ours().map(({ location }) => location.name)).toEqual(['hel1']);
  });

  it('stays in the location of a volume, although the cheapest type is only sold elsewhere', async () => {
    const keys = { serverTypes: ['cx23', 'cpx22', 'cpx42'], locations: ['fsn1', 'hel1'] };
    const rig = await startConsolidatingPool(keys, (simulator) =>
      setStock(simulator, 'cx23', 'fsn1', 0),
    );
    await rig.buyServers('cpx42');
    rig.cluster.volumes.push(buildVolume('data', REGION, 'fsn1'));
    const annotations = { [SAFE_TO_EVICT]: 'true' };
    rig.addStatefulSet({ name: 'db', spec: buildClaimMount('data'), annotations });
    await rig.runUntilRest();
    expect(rig.ours().map(({ type, location }) => [type.name, location.name])).toEqual([
      ['cpx22', 'fsn1'],
    ]);
  });

  it('keeps a ready pod of a workload whose replicas are on two nodes that drain at once', async () => {
    const rig = await startConsolidatingPool({ replace: { surge: 2 } });
    await rig.buyServers('cx23', 2);
    rig.addStatefulSet({ name: 'db', replicas: 2, cpu: 1500 });
    await rig.runUntilRest();
    expect({ types: rig.listTypes(), outageCount: rig.countOutages() }).toEqual({
      types: ['cx33'],
      outageCount: 0,
    });
  });

  it.each([
    [['underutilized'], 'cx33'],
    [[], 'cx23'],
  ])(
    'grows, with when: %j, by a %s for one small pod after recent growth',
    async (when, expectedType) => {
      const rig = await startConsolidatingPool({ replace: { when } });
      await rig.buyServers('cx23', 2);
      rig.addDeployment({ name: 'web', replicas: 3, cpu: 1000, memory: 2048 });
      await rig.growForPendingPods();
      expect(rig.ours().at(-1).type.name).toBe(expectedType);
    },
  );

  it('buys no type that is sold out', async () => {
    const prepare = (simulator) => setStock(simulator, 'cx33', 'fsn1', 0);
    const rig = await startPoolWithPods(['cx23', 'cx23'], {}, {}, prepare);
    await rig.runUntilRest();
    expect(rig.getCounts()).toMatchObject({ boughtCount: 2, evictionCount: 0 });
  });

  it('keeps min', async () => {
    const rig = await startPoolWithPods(['cx33', 'cx33', 'cx33'], { cpu: 100 });
    await rig.editPool({ min: 2 });
    await rig.runUntilRest();
    expect(rig.listTypes()).toEqual(['cx23', 'cx23']);
  });

  it('merges nodes in a pool that is at its max and its maxMonthlyCost', async () => {
    const rig = await startPoolWithPods(['cx23', 'cx23'], {}, { max: 2, maxMonthlyCost: 12 });
    await rig.runUntilRest();
    expect(rig.listTypes()).toEqual(['cx33']);
  });

  it('keeps a pool even with spread: location, although one location is cheaper', async () => {
    const keys = {
      serverTypes: ['cpx22', 'cpx32'],
      locations: ['fsn1', 'hel1'],
      spread: 'location',
    };
    const rig = await startConsolidatingPool(keys);
    for (const location of keys.locations) await rig.buyServers('cpx22', 2, location);
    rig.addDeployment({ name: 'web', replicas: 4 });
    await rig.runUntilRest();
    expect(rig.listTypes()).toEqual(['cpx32', 'cpx32']);
    expect(
      rig
        .ours()
        .map(({ location }) => location.name)
        .sort(),
    ).toEqual(keys.locations);
  });

  it('removes the node with fewer pods, of two that save the same', async () => {
    const rig = await startConsolidatingPool({ serverTypes: ['cx23'] });
    const [busy] = await rig.buyServers('cx23');
    rig.addDeployment({ name: 'many', replicas: 6, cpu: 100 });
    await rig.buyServers('cx23');
    rig.addDeployment({ name: 'one', cpu: 900 });
    await rig.runUntilRest();
    expect(rig.ours()).toEqual([busy]);
    expect(rig.getCounts().evictionCount).toBe(1);
  });

  it('shows its groups at their minimum, so that the autoscaler removes no node', async () => {
    const rig = await startPoolWithPods(['cx23', 'cx23']);
    expect(await rig.group('workers/cx23/fsn1')).toMatchObject({ minSize: 2, maxSize: 50 });
  });

  it('has no condition and sends no write in a day at rest', async () => {
    const window = { start: '0 2 * * *', duration: HOUR, timeZone: 'UTC' };
    const rig = await startPoolWithPods(['cx33'], { cpu: 3000 }, { replace: { window } });
    await rig.runFor(5 * MINUTE);
    const countWrites = () =>
      rig.simulator.requests.filter(({ route }) => !route.startsWith('GET')).length;
    const [writeCount, nodes] = [countWrites(), JSON.stringify(rig.kubernetes.all())];
    await rig.runFor(24 * HOUR, MINUTE);
    expect({ writeCount: countWrites(), reasons: [...rig.seenReasons] }).toEqual({
      writeCount,
      reasons: [],
    });
    expect(JSON.stringify(rig.kubernetes.all())).toBe(nodes);
  }, 120_000);
});

describe('the timing of a consolidation', () => {
  const startRemovable = (keys) => startPoolWithPods(['cx23', 'cx23'], { cpu: 500 }, keys);

  it('waits for consolidateAfter, and again after a restart', async () => {
    const rig = await startRemovable();
    await rig.runFor(8 * MINUTE);
    await rig.restart();
    await rig.runFor(9 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ serverCount: 2, cordonedCount: 0 });
    await rig.runFor(4 * MINUTE);
    expect(rig.getCounts().serverCount).toBe(1);
  });

  it('keeps the capacity of a recent peak, while another saving has lasted', async () => {
    const rig = await startPoolWithPods(['cx43'], { cpu: 1000 });
    const [web] = rig.cluster.workloads;
    web.scale(3);
    await rig.runFor(8 * MINUTE);
    web.scale(1);
    await rig.runFor(7 * MINUTE);
    expect(rig.listTypes()).toEqual(['cx33']);
  });

  it('waits while a pod of the pool is pending, but not for one that no server type fits', async () => {
    const rig = await startRemovable({ max: 2 });
    rig.addDeployment({ name: 'too-large', cpu: 99_000 });
    const large = rig.addDeployment({ name: 'large', cpu: 3000 });
    await rig.runFor(20 * MINUTE);
    expect(rig.getCounts().evictionCount).toBe(0);
    expect((await rig.getForecast()).wait.detail).toBe('for the pending pod default/large-1');
    rig.cluster.removeWorkload(large);
    await rig.runUntilRest();
    expect(rig.getCounts().serverCount).toBe(1);
  });

  it('waits for a rollout', async () => {
    const rig = await startRemovable();
    rig.cluster.workloads[0].rollOut({ startupMs: 25 * MINUTE });
    await rig.runFor(20 * MINUTE);
    expect(rig.peak.cordonedCount).toBe(0);
    await rig.runFor(20 * MINUTE);
    expect(rig.getCounts().serverCount).toBe(1);
  });

  it('moves pods only in the window, and removes an empty node outside it', async () => {
    const window = { start: '0 1 * * *', duration: 5 * MINUTE, timeZone: 'UTC' };
    const rig = await startRemovable({ replace: { window } });
    await rig.buyServers('cx23');
    await rig.runFor(40 * MINUTE, 30 * SECOND);
    expect(rig.getCounts()).toMatchObject({ serverCount: 2, evictionCount: 0 });
    await rig.runFor(20 * MINUTE, 30 * SECOND);
    expect(rig.getCounts().serverCount).toBe(1);
  });

  it.each([
    ['an empty node', 0, 55],
    ['a node with pods', 1, 47],
  ])(
    'keeps %s until its paid hour is nearly over, with keepPaidHour',
    async (_, replicas, minute) => {
      const rig = await startPoolWithPods(['cx33'], { replicas }, { keepPaidHour: true });
      const [server] = rig.ours();
      await rig.runUntil(() => !rig.exists(server), HOUR);
      const age = rig.clock.now() - server.created;
      expect(age).toBeGreaterThan(minute * MINUTE);
      expect(age).toBeLessThan(HOUR);
    },
  );

  it('keeps capacity for spare pods', async () => {
    const rig = await startConsolidatingPool({ serverTypes: ['cx23'] });
    await rig.buyServers('cx23', 3);
    rig.addDeployment({ name: 'web' });
    rig.addDeployment({
      name: 'spare',
      labels: { 'hcloud-pools/spare': 'workers' },
      spec: { priority: -10 },
    });
    await rig.runUntilRest();
    expect(rig.getCounts()).toMatchObject({ serverCount: 2, pendingCount: 0, evictionCount: 0 });
  });

  it('removes a dead node after 20 minutes, as the autoscaler would', async () => {
    const rig = await startPoolWithPods(
      ['cx23', 'cx23'],
      { cpu: 500 },
      { replace: { consolidateAfter: HOUR } },
    );
    const [dead] = rig.ours();
    rig.setReady(dead.name, false);
    await rig.runFor(19 * MINUTE);
    expect(rig.exists(dead)).toBe(true);
    await rig.runFor(3 * MINUTE);
    expect(rig.exists(dead)).toBe(false);
  });
});
