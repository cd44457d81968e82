import { expect } from 'vitest';
import { BY_EXPANDER, it } from '../support/autoscaler-test.ts';

const LOCATIONS = ['fsn1', 'nbg1', 'hel1'];
const REGION = 'topology.kubernetes.io/region';

it('buys by requirement: cx53 for a sold-out cx43, and a type that a pod selects', async ({
  cluster,
}) => {
  cluster.simulator.project.setStock('cx43', 'fsn1', { remaining: 0 });
  await cluster.addPods(1, { requests: { cpu: '7' } });
  await cluster.scale({ web: { serverType: { minCores: 2 } } }, [BY_EXPANDER]);
  await cluster.waitUntilScheduled();
  await cluster.addPods(1, { nodeSelector: { 'node.kubernetes.io/instance-type': 'ccx13' } });
  await cluster.waitUntilScheduled();
  expect(cluster.bought()).toEqual({ 'web cx53 fsn1': 1, 'web ccx13 fsn1': 1 });
});

it('spreads min, and then a burst, evenly over three locations', async ({ cluster }) => {
  await cluster.addReadyNode({ name: 'control-plane', providerID: 'hcloud://1' });
  const web = { min: 3, location: LOCATIONS, spread: 'location' };
  const flags = [BY_EXPANDER, '--enforce-node-group-min-size'];
  const { autoscaler } = await cluster.scale({ web }, flags);
  const listRegions = async () =>
    (await cluster.listNodes()).flatMap(({ metadata }) => metadata.labels?.[REGION] ?? []);
  await autoscaler.waitFor('three Nodes', async () => (await listRegions()).length === 3);
  expect(new Set(await listRegions())).toEqual(new Set(LOCATIONS));

  await cluster.addPods(12);
  await cluster.waitUntilScheduled();
  expect(cluster.bought()).toEqual({ 'web cx23 fsn1': 4, 'web cx23 nbg1': 4, 'web cx23 hel1': 4 });
});

it('stops at maxMonthlyCost, and asks for nothing that is refused', async ({ cluster }) => {
  await cluster.addPods(6);
  const web = { serverType: ['cx23', 'cpx22'], maxMonthlyCost: 20 };
  const { autoscaler } = await cluster.scale({ web }, [BY_EXPANDER]);
  await autoscaler.waitFor(
    'three bound pods',
    async () => (await cluster.pendingPods()).length <= 3,
  );
  await autoscaler.waitForLoops(3);
  expect(cluster.bought()).toEqual({ 'web cx23 fsn1': 3 });
  expect(autoscaler.logs()).not.toContain('cannot grow');
});
