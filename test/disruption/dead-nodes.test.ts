import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { buildDyingImage } from '../support/fake-cluster/images.ts';
import { HOSTNAME, buildVolume } from '../support/fake-cluster/specs.ts';
import { NEW_IMAGE, UNHEALTHY, addOtherNodes, startFullPool, startPool } from './scenario.ts';

const NO_REPLACEMENT = { replace: { when: [] } };

describe('a pool that is cut off', () => {
  it.each([
    ['with when: [unhealthy], at min', { replace: UNHEALTHY }],
    ['with when: [unhealthy], above min', { replace: UNHEALTHY, min: 0 }],
    ['with when: [unhealthy], below max', { replace: UNHEALTHY, min: 0, max: 10 }],
    ['at max, without a replacement policy', NO_REPLACEMENT],
  ])('loses no server when its Nodes turn NotReady 20 s apart, %s', async (_, keys) => {
    const rig = await startFullPool(5, keys);
    // In a smaller cluster, the guard for a cluster-wide outage would hide the pool's own.
    addOtherNodes(rig.kubernetes, 10);
    for (const { name } of rig.originals) {
      rig.setReady(name, false);
      await rig.runFor(20 * SECOND);
    }
    await rig.runFor(30 * MINUTE);
    expect(rig.getCounts().keptCount).toBe(5);
  });
});

describe('dead servers that fill max', () => {
  /** One dead server and a pending pod, in a pool of five. */
  async function startPoolWithDeadNode(keys) {
    const rig = await startFullPool(5, { ...NO_REPLACEMENT, ...keys });
    const [dead] = rig.originals;
    rig.setReady(dead.name, false);
    return Object.assign(rig, { dead });
  }

  it('are deleted one at a time once the image is fixed, and the pool recovers', async () => {
    const rig = await startPool(1, { max: 3, ...NO_REPLACEMENT });
    const web = rig.addDeployment({ name: 'web' });
    await rig.editPool(buildDyingImage(15));
    rig.setReady(rig.originals[0].name, false);
    await rig.runUntil(() => rig.ours().length === 3 && rig.getCounts().readyCount === 0, 2 * HOUR);
    await rig.runFor(5 * MINUTE);
    expect(web.countReadyPods()).toBe(0);
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(90 * MINUTE);
    expect(web.countReadyPods()).toBe(1);
    expect(rig.peak.serverCount).toBe(3);
    // The other two block nothing, so they are kept for their disks.
    expect(rig.getCounts()).toMatchObject({ serverCount: 3, readyCount: 1 });
  });

  it('one is deleted when it blocks growth', async () => {
    const rig = await startPoolWithDeadNode();
    await rig.runFor(30 * MINUTE);
    expect(rig.getCounts()).toMatchObject({
      keptCount: 4,
      serverCount: 5,
      readyCount: 5,
      pendingCount: 0,
    });
  });

  it('one is kept while the pool can grow', async () => {
    const rig = await startPoolWithDeadNode({ max: 7 });
    await rig.runFor(HOUR);
    expect(rig.getCounts()).toMatchObject({ keptCount: 5, readyCount: 5, pendingCount: 0 });
  });

  it.each([
    [
      'a tied volume',
      ({ cluster, dead }) => cluster.volumes.push(buildVolume('data', HOSTNAME, dead.name)),
    ],
    [
      'a Node-bound pod under a budget',
      ({ cluster, dead }) => {
        const metadata = { labels: { app: 'manager' } };
        const spec = { tolerations: [{ operator: 'Exists' }] };
        cluster.add({
          node: dead.name,
          cpu: 10,
          controller: 'InstanceManager',
          isPreset: true,
          metadata,
          spec,
        });
        cluster.addBudget({ app: 'manager', minAvailable: 1 });
      },
    ],
  ])('one with %s is kept and reported', async (_, addBlocker) => {
    const rig = await startPoolWithDeadNode();
    addBlocker(rig);
    await rig.runFor(HOUR);
    expect(rig.exists(rig.dead)).toBe(true);
    expect(rig.listReasons(rig.dead)).toContain('ReplacementBlocked');
  });
});

function powerOff(rig, { id, name }) {
  rig.simulator.servers.update(id, { status: 'off' });
  rig.setReady(name, false);
}

describe('dead nodes without a replacement policy', () => {
  it('stop counting toward min after 10 minutes, are reported, and are kept', async () => {
    const rig = await startPool(2, { max: 4, ...NO_REPLACEMENT });
    const [poweredOff, notReady] = rig.originals;
    powerOff(rig, poweredOff);
    rig.setReady(notReady.name, false);
    await rig.runFor(9 * MINUTE);
    expect(rig.getCounts().boughtCount).toBe(0);
    await rig.runFor(HOUR, 30 * SECOND);
    expect(rig.getCounts()).toMatchObject({ keptCount: 2, boughtCount: 2 });
    expect(await rig.group('workers')).toMatchObject({ minSize: 4 });
    const problems = rig.fleet.report().pools[0].servers.map(({ problem }) => problem?.kind);
    expect(problems).toEqual(['not-ready', 'not-ready', undefined, undefined]);
    expect(rig.messages()).toMatch(new RegExp(`${poweredOff.name}.* not been Ready.*powered off`));
  });

  it('cause no purchase during an outage of the cluster', async () => {
    const rig = await startPool(6, { max: 12, ...NO_REPLACEMENT });
    for (const { name } of rig.originals) rig.setReady(name, false);
    await rig.runFor(20 * MINUTE, 30 * SECOND);
    expect(rig.getCounts().boughtCount).toBe(0);
    expect(rig.messages()).toMatch(/no replacement is bought/);
  });

  it('cause few purchases when new Nodes never become Ready', async () => {
    const rig = await startPool(1, { max: 20, ...NO_REPLACEMENT });
    addOtherNodes(rig.kubernetes, 17);
    rig.becomesReady = false;
    rig.setReady(rig.originals[0].name, false);
    await rig.runFor(HOUR);
    expect(rig.getCounts().boughtCount).toBe(3);
  });

  it('are left to the autoscaler in a pool without a min', async () => {
    const rig = await startFullPool(1, { min: 0, ...NO_REPLACEMENT });
    rig.setReady(rig.originals[0].name, false);
    await rig.idle(11 * MINUTE);
    expect(await rig.group('workers')).toMatchObject({ minSize: 0 });
  });
});

describe('with when: [unhealthy], a dead node', () => {
  const BOTH_REASONS = { when: ['outdated', 'unhealthy'] };

  it('is replaced once, whatever the window, the budgets and its pods', async () => {
    const window = { start: '0 12 * * *', duration: HOUR, timeZone: 'UTC' };
    const rig = await startPool(2, { max: 4, replace: { ...UNHEALTHY, window } });
    const [dead, other] = rig.originals;
    rig.cluster.add({ node: dead.name, controller: undefined });
    rig.cluster.mayEvict = () => false;
    rig.setReady(dead.name, false);
    await rig.runFor(14 * MINUTE);
    expect(rig.originals.filter(rig.exists)).toEqual([other]);
    expect(rig.getCounts()).toMatchObject({ boughtCount: 1, evictionCount: 0 });
  });

  it('is kept when it recovers between two loops of the autoscaler', async () => {
    const rig = await startPool(1, { replace: UNHEALTHY });
    const [{ name }] = rig.originals;
    rig.cluster.add({ node: name });
    rig.setReady(name, false);
    await rig.runFor(10 * MINUTE);
    await rig.waitUntil('the replacement', () => rig.nodes().length === 2, 3 * MINUTE, 2 * SECOND);
    await rig.call('refresh');
    rig.setReady(name, true);
    await rig.clock.advance(MINUTE);
    expect(rig.getCounts().keptCount).toBe(1);
    await rig.runFor(MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, serverCount: 1, cordonedCount: 0 });
  });

  it('costs no extra server when its pod waits during a roll', async () => {
    const rig = await startFullPool(5, { replace: BOTH_REASONS });
    rig.setReady(rig.originals[4].name, false);
    await rig.runFor(5 * MINUTE);
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll();
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, boughtCount: 5, pendingCount: 0 });
    expect(rig.peak.serverCount).toBe(6);
  });

  it('is kept when a person has powered it off, and counts toward the outage guard', async () => {
    const rig = await startPool(5, { replace: UNHEALTHY });
    const [poweredOff, notReady] = rig.originals;
    powerOff(rig, poweredOff);
    await rig.runFor(12 * MINUTE);
    expect(rig.getProgress(poweredOff).detail).toMatch(/powered it off/);
    rig.setReady(notReady.name, false);
    await rig.runFor(12 * MINUTE);
    expect(rig.getProgress(notReady).detail).toMatch(/over a fifth/);
    expect(rig.getCounts()).toMatchObject({ keptCount: 5, boughtCount: 0 });
  });

  it.each([
    ['min', { max: 10, replace: UNHEALTHY }, {}],
    ['a roll of the others', { replace: { ...BOTH_REASONS, surge: 5 } }, NEW_IMAGE],
  ])('is kept in an outage of its pool, although %s adds servers', async (_, keys, changes) => {
    const rig = await startPool(5, keys);
    const dead = rig.originals.slice(3);
    for (const { name } of dead) rig.setReady(name, false);
    await rig.runFor(15 * MINUTE);
    await rig.editPool(changes);
    await rig.runFor(10 * MINUTE);
    expect(rig.peak.serverCount).toBeGreaterThan(6);
    expect(dead.map((server) => rig.getProgress(server)?.detail)).toEqual(
      dead.map(() => expect.stringContaining('over a fifth')),
    );
  });
});

describe('a replacement that runs pods', () => {
  it('is kept during an outage of the cluster', async () => {
    const rig = await startFullPool(4);
    const stuck = rig.cluster.add({ pool: 'workers', cpu: 100, node: rig.originals[0].name });
    rig.cluster.mayEvict = (pod) => pod !== stuck;
    await rig.editPool(NEW_IMAGE);
    await rig.waitUntil('an eviction', () => rig.getCounts().evictionCount === 1);
    for (const { name } of rig.ours()) rig.setReady(name, false);
    await rig.idle(15 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ serverCount: 5, cordonedCount: 0 });
  });
});
