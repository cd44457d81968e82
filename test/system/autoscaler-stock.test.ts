import { expect } from 'vitest';
import { BY_EXPANDER, it } from '../support/autoscaler-test.ts';
import { waitFor } from '../support/programs.ts';

const LOCATIONS = ['fsn1', 'nbg1', 'hel1'];
const POOLS = { workers: { serverType: ['cx23', 'cpx22'], location: LOCATIONS } };

function sellOutFirstFour({ simulator }, stock) {
  for (const location of LOCATIONS) simulator.project.setStock('cx23', location, stock);
  simulator.project.setStock('cpx22', 'fsn1', stock);
}

it('follows the order of the lists, where least-waste would choose otherwise', async ({
  cluster,
}) => {
  const workers = { serverType: ['cx43', 'cx23'], location: ['hel1', 'fsn1'] };
  await cluster.scale({ workers }, [BY_EXPANDER]);

  await cluster.addPods(1);
  await cluster.waitUntilScheduled();

  expect(cluster.bought()).toEqual({ 'workers cx43 hel1': 1 });
});

it('sends no create to offerings that are announced as sold out', async ({ cluster }) => {
  sellOutFirstFour(cluster, { announced: false, remaining: 0 });
  await cluster.addPods(10);
  await cluster.scale(POOLS, [BY_EXPANDER]);

  await cluster.waitUntilScheduled();

  expect(cluster.bought()).toEqual({ 'workers cpx22 nbg1': 10 });
  expect(cluster.simulator.count('POST /servers')).toBe(10);
});

it('moves on after one refused create for each offering that is sold out unannounced', async ({
  cluster,
}) => {
  sellOutFirstFour(cluster, { remaining: 0 });
  await cluster.addPods(10);
  await cluster.scale(POOLS, [BY_EXPANDER]);

  await cluster.waitUntilScheduled();

  expect(cluster.bought()).toEqual({ 'workers cpx22 nbg1': 10 });
  expect(cluster.simulator.count('POST /servers')).toBe(14);
});

it('moves on when a stock-out shows only in the create action', async ({ cluster }) => {
  cluster.simulator.project.setStock('cx23', 'fsn1', { remaining: 0, refusal: 'action' });
  await cluster.addPods(3);
  await cluster.scale(POOLS, [BY_EXPANDER]);

  await cluster.waitUntilScheduled();
  await waitFor('only three servers', () => cluster.simulator.servers.all().length === 3);

  expect(cluster.bought()).toEqual({ 'workers cx23 fsn1': 3, 'workers cx23 nbg1': 3 });
});

it('tries an offering that is announced as sold out when nothing else is left', async ({
  cluster,
}) => {
  cluster.simulator.project.setStock('cx23', 'fsn1', { announced: false });
  cluster.simulator.project.setStock('cx23', 'nbg1', { remaining: 0 });
  await cluster.scale({ workers: { location: ['fsn1', 'nbg1'] } }, [BY_EXPANDER]);

  await cluster.addPods(1);
  await cluster.waitUntilScheduled();

  expect(cluster.bought()).toEqual({ 'workers cx23 fsn1': 1 });
});

it('buys four more, not ten, when the first offering runs out after six', async ({ cluster }) => {
  cluster.simulator.project.setStock('cx23', 'fsn1', { remaining: 6 });
  cluster.nodes.joins = () => false;
  await cluster.addPods(10);
  const { autoscaler } = await cluster.scale(POOLS, [BY_EXPANDER]);

  await waitFor('ten servers', () => cluster.simulator.servers.all().length >= 10);
  await autoscaler.waitForLoops(8);
  cluster.nodes.joins = () => true;
  await cluster.waitUntilScheduled();
  await autoscaler.waitForLoops(3);

  expect(cluster.bought()).toEqual({ 'workers cx23 fsn1': 6, 'workers cx23 nbg1': 4 });
});

it('fills the minimum with shared cores when dedicated ones are over their quota', async ({
  cluster,
}) => {
  cluster.simulator.servers.dedicatedCoreQuota = 0;
  await cluster.addReadyNode({ name: 'control-plane', providerID: 'hcloud://1' });
  const pools = { db: { min: 2, serverType: ['ccx13', 'cpx32'] } };
  await cluster.scale(pools, [BY_EXPANDER, '--enforce-node-group-min-size']);

  await waitFor('two servers', () => cluster.simulator.servers.all().length === 2);
  expect(cluster.bought()).toEqual({ 'db cpx32 fsn1': 2 });
  expect(cluster.simulator.count('POST /servers')).toBe(3);
});

it('keeps the two servers that the quota allows, says why, and does not storm', async ({
  cluster,
}) => {
  cluster.simulator.servers.quota = 2;
  await cluster.addPods(5);
  const { provider, autoscaler } = await cluster.scale(POOLS, [BY_EXPANDER]);

  await waitFor('two pods to be scheduled', async () => (await cluster.pendingPods()).length === 3);
  await autoscaler.waitForLoops(15);

  expect(cluster.bought()).toEqual({ 'workers cx23 fsn1': 2 });
  expect(cluster.simulator.servers.all()).toHaveLength(2);
  expect(provider.logs()).toContain('resource_limit_exceeded');
  // The first five, and at most one for each other offering.
  expect(cluster.simulator.count('POST /servers')).toBeLessThanOrEqual(10);
});
