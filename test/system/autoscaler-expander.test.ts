import { expect } from 'vitest';
import { BY_EXPANDER, BY_PRIORITY, it } from '../support/autoscaler-test.ts';

async function boughtFor(cluster, count, pools, args = [BY_EXPANDER]) {
  await cluster.addPods(count, { requests: { cpu: '1900m' } });
  await cluster.scale(pools, args);
  await cluster.waitUntilScheduled();
  return cluster.bought();
}

it("buys a pool's fallback, not another pool's dear first choice", async ({ cluster }) => {
  cluster.simulator.project.setStock('cax11', 'fsn1', { remaining: 0 });
  const pools = { gen: { serverType: ['cax11', 'cx23'] }, big: { serverType: 'ccx13' } };
  expect(await boughtFor(cluster, 1, pools)).toEqual({ 'gen cx23 fsn1': 1 });
});

it('buys a dear type for the large pod alone', async ({ cluster }) => {
  const pools = { small: { serverType: 'cx33' }, large: { serverType: 'ccx33' } };
  // Else the autoscaler may count a small pod onto the booting large server, and buy another.
  const priorityClassName = 'system-cluster-critical';
  await cluster.addPods(1, { requests: { cpu: '7' }, priorityClassName });
  expect(await boughtFor(cluster, 4, pools)).toEqual({
    'small cx33 fsn1': 2,
    'large ccx33 fsn1': 1,
  });
});

const BY_RANK = {
  usual: { serverType: 'cx23' },
  favoured: { serverType: ['ccx13', 'cpx22'], pick: 'cheapest', priority: 1 },
};

it('follows priority, and then pick: cheapest', async ({ cluster }) => {
  expect(await boughtFor(cluster, 1, BY_RANK)).toEqual({ 'favoured cpx22 fsn1': 1 });
});

it('follows priority, and no prices, with render --priorities', async ({ cluster }) => {
  expect(await boughtFor(cluster, 1, BY_RANK, [BY_PRIORITY])).toEqual({
    'favoured ccx13 fsn1': 1,
  });
});

it('fills min with the cheapest under pick: cheapest', async ({ cluster }) => {
  await cluster.addReadyNode({ name: 'control-plane', providerID: 'hcloud://1' });
  const web = { min: 1, serverType: ['ccx13', 'cx23'], pick: 'cheapest' };
  const { autoscaler } = await cluster.scale({ web }, ['--enforce-node-group-min-size']);
  await autoscaler.waitFor('a server', () => cluster.simulator.servers.all().length === 1);
  expect(cluster.bought()).toEqual({ 'web cx23 fsn1': 1 });
});
