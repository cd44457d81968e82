// These wait minutes for timers that no flag shortens, so they stand in one file and wait together.
import { expect } from 'vitest';
import { BY_PRIORITY, it } from '../support/autoscaler-test.ts';
import { waitFor } from '../support/programs.ts';

const MINUTES = { timeout: 240_000, interval: 500 };
const IMPATIENT = [
  '--max-node-provision-time=10s',
  '--initial-node-group-backoff-duration=2s',
  '--max-node-group-backoff-duration=2s',
];

it('clears away a server that never joins, even at minimum size', async ({ cluster }) => {
  const { servers } = cluster.simulator;
  cluster.nodes.joins = () => false;
  await cluster.scale({ workers: { min: 1 } }, ['--enforce-node-group-min-size', ...IMPATIENT]);

  const stuck = await waitFor('a server', () => servers.all()[0]);
  // The autoscaler sees our verdict when it next lists instances, which is every two minutes.
  await waitFor('that server to go', () => !servers.get(stuck.id), MINUTES);
  cluster.nodes.joins = () => true;

  const node = await waitFor('its successor', async () => (await cluster.listNodes())[0]);
  expect(servers.all().map((server) => server.name)).toEqual([node.metadata.name]);
});

it('stops buying servers that do not join, until the user-data changes', async ({ cluster }) => {
  const { servers } = cluster.simulator;
  cluster.nodes.joins = () => false;
  await cluster.addPods(3);
  const { autoscaler } = await cluster.scale({ workers: {} }, IMPATIENT);

  await waitFor('the first round', () => servers.ledger().length >= 3);
  await waitFor('those servers to go', () => servers.all().length === 0, MINUTES);
  await autoscaler.waitForLoops(8);
  expect(cluster.bought()).toEqual({ 'workers cx23 fsn1': 3 });

  cluster.nodes.joins = () => true;
  cluster.writeConfig({ workers: { userData: '#!/bin/sh\nkubeadm join --token new\n' } });
  await cluster.waitUntilScheduled();
  expect(cluster.bought()).toEqual({ 'workers cx23 fsn1': 6 });
});

it('returns to the first offering when it is back in stock', async ({ cluster }) => {
  const { project } = cluster.simulator;
  project.setStock('cx23', 'fsn1', { remaining: 0 });
  const workers = { location: ['fsn1', 'nbg1'] };
  const { provider } = await cluster.scale({ workers }, [BY_PRIORITY]);
  await cluster.addPods(1);
  await cluster.waitUntilScheduled();

  project.setStock('cx23', 'fsn1', { remaining: Infinity });
  const hasHeadroom = async () => (await provider.client.NodeGroups()).nodeGroups[0].maxSize > 0;
  await waitFor('the first offering to reopen', hasHeadroom, MINUTES);
  await cluster.addPods(1);
  await cluster.waitUntilScheduled();

  expect(cluster.bought()).toEqual({ 'workers cx23 nbg1': 1, 'workers cx23 fsn1': 1 });
});
