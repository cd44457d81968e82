import { expect } from 'vitest';
import { QUICK_SCALE_DOWN, it } from '../support/autoscaler-test.ts';
import { waitFor } from '../support/programs.ts';

const selecting = (key, value = '') => ({ nodeSelector: { [key]: value } });

it('grows exactly the three pools whose labels pods select, and empties them again', async ({
  cluster,
}) => {
  const tiers = ['l1', 'l2', 'l3'];
  const pools = [...tiers, 'unwanted'].map((name) => [name, { labels: [`abc.io/${name}`] }]);
  await cluster.scale(Object.fromEntries(pools), QUICK_SCALE_DOWN);

  const pods = await Promise.all(
    tiers.map((tier) => cluster.addPods(1, selecting(`abc.io/${tier}`))),
  );
  await cluster.waitUntilScheduled();

  const nodes = await Promise.all(pods.flat().map(cluster.nodeOf));
  expect(nodes.map((node) => node.metadata.labels['hcloud/node-group'])).toEqual(tiers);

  await cluster.deletePods();
  await waitFor('the servers to go', () => cluster.simulator.servers.all().length === 0);
  await waitFor('the Nodes to go', async () => (await cluster.listNodes()).length === 0);
  expect(cluster.bought()).toEqual({ 'l1 cx23 fsn1': 1, 'l2 cx23 fsn1': 1, 'l3 cx23 fsn1': 1 });
});

it('buys one server, and no second, for a pod that selects hcloud/node-group', async ({
  cluster,
}) => {
  const { autoscaler } = await cluster.scale({ p: {}, q: {} });

  await cluster.addPods(1, selecting('hcloud/node-group', 'p'));
  await cluster.waitUntilScheduled();
  await autoscaler.waitForLoops(4);

  expect(cluster.bought()).toEqual({ 'p cx23 fsn1': 1 });
});

it('grows a tainted pool only for a pod that tolerates it', async ({ cluster }) => {
  const { autoscaler } = await cluster.scale({ db: { taints: ['dedicated=db:NoSchedule'] } });

  await cluster.addPods(1);
  await cluster.addPods(1, { tolerations: [{ key: 'dedicated', value: 'db' }] });
  await waitFor('one pod to be scheduled', async () => (await cluster.pendingPods()).length === 1);
  await autoscaler.waitForLoops(4);

  expect(cluster.bought()).toEqual({ 'db cx23 fsn1': 1 });
});

it('buys one server for a pod that selects a label that a kubelet may not set', async ({
  cluster,
}) => {
  const role = 'node-role.kubernetes.io/worker';
  const { autoscaler } = await cluster.scale({ workers: { labels: [role] }, other: {} });

  await cluster.addPods(1, selecting(role));
  await cluster.waitUntilScheduled();
  await autoscaler.waitForLoops(4);

  expect(cluster.bought()).toEqual({ 'workers cx23 fsn1': 1 });
});

it('gets a node for an added or a changed label with no restart, under the default template cache', async ({
  cluster,
}) => {
  cluster.nodes.readyFor = 120_000;
  const { autoscaler } = await cluster.scale({ workers: { labels: { tier: 'old' } } });
  const schedule = async (nodeSelector) => {
    const [pod] = await cluster.addPods(1, { nodeSelector });
    await cluster.waitUntilScheduled();
    // By now the autoscaler has cached a real Node as the group's template.
    await autoscaler.waitForLoops(3);
    return pod;
  };
  const first = await schedule({ tier: 'old' });
  const labels = async () => (await cluster.nodeOf(first)).metadata.labels;

  cluster.writeConfig({ workers: { labels: { tier: 'old', added: 'yes' } } });
  await schedule({ added: 'yes' });
  expect(await labels()).toMatchObject({ added: 'yes' });
  expect(await labels()).not.toHaveProperty(['hcloud-pools/outdated']);

  cluster.writeConfig({ workers: { labels: { tier: 'new', added: 'yes' } } });
  await schedule({ tier: 'new' });
  expect(await labels()).toMatchObject({ tier: 'old', 'hcloud-pools/outdated': 'shape' });
  expect(cluster.bought()).toEqual({ 'workers cx23 fsn1': 3 });
});

it('keeps minimum sizes with no pods, also across offerings of which one is sold out', async ({
  cluster,
}) => {
  cluster.simulator.project.setStock('cx33', 'fsn1', { remaining: 0 });
  const { autoscaler } = await cluster.scale(
    { plain: { min: 2 }, listed: { min: 2, serverType: ['cx33', 'cpx32'] } },
    ['--enforce-node-group-min-size', ...QUICK_SCALE_DOWN],
  );

  await waitFor('four Nodes', async () => (await cluster.listNodes()).length >= 4);
  await autoscaler.waitForLoops(8);

  expect(cluster.bought()).toEqual({ 'plain cx23 fsn1': 2, 'listed cpx32 fsn1': 2 });
  expect(cluster.simulator.servers.all()).toHaveLength(4);
});

it("scales beside dedicated servers and another cluster's pool of the same name", async ({
  cluster,
}) => {
  const labels = { 'hcloud/node-group': 'workers', 'hcloud-pools/cluster': 'another' };
  const theirs = cluster.simulator.servers.add({ labels });
  const providerIDs = ['hrobot://1', 'hcloud://bm-2', 'hcloud://3', `hcloud://${theirs.id}`];
  for (const [index, providerID] of providerIDs.entries()) {
    await cluster.addReadyNode({ name: `other-${index}`, labels, providerID });
  }
  await cluster.scale({ workers: {} }, QUICK_SCALE_DOWN);

  await cluster.addPods(1);
  await cluster.waitUntilScheduled();
  await cluster.deletePods();
  await waitFor('our server to go', () => cluster.simulator.servers.all().length === 1);

  expect(cluster.simulator.servers.all()).toEqual([theirs]);
  expect(cluster.simulator.count('DELETE /servers/{id}')).toBe(1);
});
