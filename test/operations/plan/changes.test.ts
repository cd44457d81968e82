import { describe, expect, it } from 'vitest';
import { formatPlan } from '../../../src/cli/output/plan.ts';
import { HOUR, MINUTE, SECOND } from '../../../src/time/clock.ts';
import { startSoldOutPool, WITH_FALLBACK } from '../../disruption/rebuild-scenario.ts';
import { OUTDATED, startFullPool, startPool } from '../../disruption/scenario.ts';
import { NEW_IMAGE, countChanges, listChanges, listServerNames, runPlan } from './scenario.ts';

const POOL = { min: 2, max: 2, replace: OUTDATED };
const COMMENTED = Buffer.from('#cloud-config\n# a comment\nruncmd: [join]\n');
const taint = (key) => ({ key, value: 'yes', effect: 'PreferNoSchedule' });
const kubelet = { maxPods: 50, kubeReserved: {}, systemReserved: {}, evictionHard: {} };

describe('the key that causes a change', () => {
  const declared = { labels: { team: 'a' }, nodeLabels: { tier: 'x' }, serverLabels: { c: '1' } };
  const started = startFullPool(2, declared);

  it.each([
    [{}, {}],
    [{ max: 9 }, {}],
    [{ userData: COMMENTED }, { 'replace (userData)': 2 }],
    [{ bootstrap: 'rke2' }, { 'replace (bootstrap)': 2 }],
    [{ image: NEW_IMAGE }, { 'replace (image)': 2 }],
    [{ image: NEW_IMAGE, userData: COMMENTED }, { 'replace (image, userData)': 2 }],
    [{ serverTypes: ['cx33'] }, { 'replace (serverType)': 2 }],
    [{ locations: ['nbg1'] }, { 'replace (location)': 2 }],
    [{ publicIPv6: false }, { 'replace (publicIPv6)': 2 }],
    [{ labels: { team: 'b' } }, { 'replace (labels.team)': 2 }],
    [{ nodeLabels: {} }, { 'replace (nodeLabels.tier)': 2 }],
    [{ taints: [taint('new')] }, { 'replace (taints)': 2 }],
    [{ kubelet }, { 'replace (kubelet)': 2 }],
    [{ kubelet, taints: [taint('new')] }, { 'replace (taints, kubelet)': 2 }],
    [{ labels: { team: 'a', added: '1' } }, { 'update (labels.added)': 2 }],
    [{ nodeLabels: { tier: 'x', added: '1' } }, { 'update (nodeLabels.added)': 2 }],
    [{ serverLabels: {} }, { 'update (serverLabels.c)': 2 }],
    [{ nodeAnnotations: { note: 'v' } }, { 'update (nodeAnnotations.note)': 2 }],
    [{ min: 5, max: 5 }, { 'buy (min)': 3 }],
    [{ image: NEW_IMAGE, replace: {} }, { 'keep (image)': 2 }],
    [{ name: 'renamed' }, { 'buy (min)': 2, 'strand (pools.workers)': 2 }],
  ])('%#: %o', async (edit, expected) => {
    const plan = await runPlan(await started, [{ ...POOL, ...declared, ...edit }]);
    expect(countChanges(plan)).toEqual(expected);
    expect(plan.hasChanges).toBe(Object.keys(expected).length > 0);
  });

  it.each([true, false])('is cluster for a new name; Kubernetes: %s', async (hasKubernetes) => {
    const options = { cluster: 'renamed', hasKubernetes };
    const plan = await runPlan(await started, [{ ...POOL, ...declared }], options);
    expect(countChanges(plan)).toEqual({ 'buy (min)': 2, 'strand (cluster)': 2 });
    expect(plan.monthlyCost.after).toBeCloseTo(2 * plan.monthlyCost.before);
  });

  it('is found without Kubernetes, and the plan says what it left out', async () => {
    const edit = { serverTypes: ['cx33'], nodeLabels: { tier: 'y' } };
    const options = { hasKubernetes: false };
    const plan = await runPlan(await started, [{ ...POOL, ...declared, ...edit }], options);
    expect(countChanges(plan)).toEqual({ 'replace (serverType, nodeLabels)': 2 });
    expect(plan.pools[0].duration).toBeUndefined();
    expect(plan.monthlyCost.after).toBeGreaterThan(plan.monthlyCost.before);
    expect(formatPlan(plan)).toContain('note: Kubernetes was not read');
  });
});

it("leaves another cluster's servers out", async () => {
  const rig = await startFullPool(2);
  const labels = { 'hcloud-pools/cluster': 'staging', 'hcloud/node-group': 'workers' };
  rig.simulator.servers.add({ labels });
  expect(countChanges(await runPlan(rig, [POOL]))).toEqual({});
  expect(countChanges(await runPlan(rig, [POOL], { hasKubernetes: false }))).toEqual({});
});

it('counts a kept server as a change only until its Node is marked outdated', async () => {
  const rig = await startFullPool(2, { replace: {} });
  await rig.editPool({ image: NEW_IMAGE });
  await rig.runFor(20 * SECOND);
  const plan = await runPlan(rig, [{ ...POOL, replace: {}, image: NEW_IMAGE }]);
  expect(countChanges(plan)).toEqual({ 'keep (image)': 2 });
  expect(plan.hasChanges).toBe(false);
});

it('plans the rest of a roll that is under way, and its undoing', async () => {
  const rig = await startFullPool(2);
  await rig.editPool({ image: NEW_IMAGE });
  await rig.runFor(30 * SECOND);
  const rest = await runPlan(rig, [{ ...POOL, image: NEW_IMAGE }]);
  expect(countChanges(rest)).toEqual({ 'replace (image)': 2 });
  expect(rest.pools[0].serverCount).toEqual({ before: 3, after: 2 });
  const undone = await runPlan(rig, [POOL]);
  expect(listServerNames(undone, 'remove')).toEqual([rig.ours().at(-1).name]);
  expect(undone.pools[0].serverCount).toEqual({ before: 3, after: 2 });
});

it('names the outages, the blocker and the wait for the window', async () => {
  const rig = await startPool(2);
  const [first, second] = rig.originals;
  rig.addStatefulSet({ name: 'db', replicas: 1, cpu: 100, memory: 100 });
  const annotations = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' };
  const dbNode = rig.cluster.all()[0].node;
  const blockedName = dbNode === first.name ? second.name : first.name;
  rig.cluster.add({ name: 'pinned', node: blockedName, cpu: 1, metadata: { annotations } });
  await rig.run(MINUTE);
  const hour = (new Date(rig.clock.now()).getUTCHours() + 6) % 24;
  const window = { start: `0 ${hour} * * *`, duration: HOUR, timeZone: 'UTC' };
  const edited = { ...POOL, image: NEW_IMAGE, replace: { ...OUTDATED, window } };
  const plan = await runPlan(rig, [edited]);

  expect(listChanges(plan)).toMatchObject([
    { action: 'replace', servers: [{ name: dbNode }] },
    {
      action: 'blocked',
      keys: ['image'],
      servers: [{ name: blockedName }],
      blocker: { detail: expect.stringMatching(/pinned has .*safe-to-evict/) },
    },
  ]);
  const [{ outages, duration }] = plan.pools;
  expect(outages).toEqual([
    { workload: expect.stringMatching(/^StatefulSet\/.*\/db$/), cause: 'it has one ready pod' },
  ]);
  expect(duration).toBeGreaterThan(5 * HOUR);
  expect(duration).toBeLessThan(6 * HOUR + 5 * MINUTE);
});

it('plans the rebuilds of a sold-out type with a temporary server, also in mid-roll', async () => {
  const rig = await startSoldOutPool(3);
  const edited = { ...POOL, ...WITH_FALLBACK, min: 3, max: 3, image: NEW_IMAGE };
  const plan = await runPlan(rig, [edited]);
  expect(countChanges(plan)).toEqual({ 'rebuild (image)': 3, 'buy-temporary (image)': 1 });
  expect(plan.monthlyCost.after).toBe(plan.monthlyCost.before);
  const estimate = await runPlan(rig, [edited], { hasKubernetes: false });
  expect(countChanges(estimate)).toEqual({ 'rebuild (image)': 3 });

  await rig.edit([edited]);
  const startedAt = rig.clock.now();
  while (!(await rig.finishRebuilds(30 * SECOND)) && rig.clock.now() - startedAt < HOUR) {
    const rest = await runPlan(rig, [edited]);
    expect(listServerNames(rest, 'blocked', 'keep', 'replace')).toEqual([]);
    expect(rest.monthlyCost.after).toBe(plan.monthlyCost.before);
  }
  const durationRatio = plan.pools[0].duration / (rig.clock.now() - startedAt);
  expect(durationRatio).toBeGreaterThan(0.5);
  expect(durationRatio).toBeLessThan(1.5);
});

it('estimates the duration of a roll', async () => {
  const rig = await startFullPool(4);
  const edited = { ...POOL, min: 4, max: 4, image: NEW_IMAGE };
  const { duration } = (await runPlan(rig, [edited])).pools[0];
  await rig.edit([edited]);
  const startedAt = rig.clock.now();
  expect(await rig.finishRoll()).toBe(true);
  expect(Math.abs(duration / (rig.clock.now() - startedAt) - 1)).toBeLessThan(0.25);
});

it('says so when KUBECONFIG names another cluster', async () => {
  const rig = await startFullPool(2);
  rig.uid = 'other';
  const { omissions } = await runPlan(rig, [POOL]);
  expect(omissions).toEqual([expect.stringContaining("another cluster's UID are left out: 2")]);
});

it('predicts the replacement of a dead node, and a firewall for the others', async () => {
  const rig = await startFullPool(5, { replace: {} });
  const [dead] = rig.originals;
  rig.setReady(dead.name, false);
  await rig.runFor(5 * MINUTE, MINUTE);
  // The provider stays away until the Node counts as dead.
  await rig.clock.advance(6 * MINUTE);
  const [firewall] = rig.simulator.project.firewalls;
  const edited = { min: 5, max: 5, firewalls: [firewall.name], replace: { when: ['unhealthy'] } };
  const plan = await runPlan(rig, [edited]);
  expect(countChanges(plan)).toEqual({ 'replace (replace.when)': 1, 'update (firewalls)': 4 });

  await rig.edit([edited]);
  await rig.runFor(10 * MINUTE, 20 * SECOND);
  expect(rig.originals.filter((server) => !rig.exists(server))).toEqual([dead]);
  expect(rig.ours().map(({ firewalls }) => firewalls)).toEqual(new Array(5).fill([firewall.id]));
});

it('replaces every node of a cluster that is simulated in batches', async () => {
  const rig = await startFullPool(52);
  const edited = { ...POOL, min: 52, max: 52, image: NEW_IMAGE };
  expect(countChanges(await runPlan(rig, [edited]))).toEqual({ 'replace (image)': 52 });
});
