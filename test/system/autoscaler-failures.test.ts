import { expect } from 'vitest';
import { BY_PRIORITY, it } from '../support/autoscaler-test.ts';
import { waitFor } from '../support/programs.ts';

const POOLS = { workers: { location: ['fsn1', 'nbg1'] } };
const LEADER_ELECTION = [
  '--leader-elect=true',
  '--leader-elect-lease-duration=10s',
  '--leader-elect-renew-deadline=8s',
  '--leader-elect-retry-period=1s',
];

/** Three servers are bought, and stay in mid-boot until `expectNoSecondPurchase`. */
async function startBooting(cluster, args = []) {
  cluster.nodes.joins = () => false;
  await cluster.addPods(3);
  const started = await cluster.scale(POOLS, [BY_PRIORITY, ...args]);
  await waitFor('three servers', () => cluster.simulator.servers.all().length >= 3);
  return started;
}

async function expectNoSecondPurchase(cluster, autoscaler) {
  await autoscaler.waitForLoops(8);
  cluster.nodes.joins = () => true;
  await cluster.waitUntilScheduled();
  await autoscaler.waitForLoops(3);
  expect(cluster.bought()).toEqual({ 'workers cx23 fsn1': 3 });

  // Holding back must end with the boot.
  await cluster.addPods(1);
  await cluster.waitUntilScheduled();
  expect(cluster.simulator.servers.ledger()).toHaveLength(4);
}

it('does not buy twice when the provider is killed in mid-boot', async ({ cluster }) => {
  const { provider, autoscaler } = await startBooting(cluster);

  await provider.stop('SIGKILL');
  const restarted = await cluster.startProvider({ args: ['--listen', provider.address] });
  await waitFor('the autoscaler to call again', async () =>
    (await (await fetch(`http://${restarted.metricsAddress}/metrics`)).text()).includes('Refresh'),
  );

  await expectNoSecondPurchase(cluster, autoscaler);
});

// Without any Node, a new autoscaler makes its first calls in another order.
it.for(['a control-plane Node', 'no Node'])(
  'does not buy twice when the autoscaler is killed in mid-boot, with %s',
  async (nodes, { cluster }) => {
    if (nodes !== 'no Node') await cluster.addReadyNode({ name: 'main', providerID: 'hcloud://1' });
    const { provider, autoscaler } = await startBooting(cluster);

    await autoscaler.stop();

    await expectNoSecondPurchase(cluster, await cluster.startAutoscaler(provider, [BY_PRIORITY]));
  },
);

it('does not buy twice when a standby becomes leader in mid-boot', async ({ cluster }) => {
  // The standby's provider last listed the servers before there were any.
  cluster.writeConfig(POOLS);
  const standbyProvider = await cluster.startProvider();
  const leader = await startBooting(cluster, LEADER_ELECTION);
  const standby = await cluster.startAutoscaler(standbyProvider, [BY_PRIORITY, ...LEADER_ELECTION]);

  await Promise.all([leader.autoscaler.stop(), leader.provider.stop('SIGKILL')]);

  await expectNoSecondPurchase(cluster, standby);
});

it('does not buy twice when an edit outdates a server in mid-boot', async ({ cluster }) => {
  const { autoscaler, provider } = await startBooting(cluster);

  cluster.writeConfig({ workers: { ...POOLS.workers, kubelet: { maxPods: 50 } } });
  await waitFor('the edit to take effect', async () =>
    (await provider.client.NodeGroups()).nodeGroups.some(({ id }) => id === 'workers/outdated'),
  );

  await expectNoSecondPurchase(cluster, autoscaler);
});

it('buys one server when the reply to the create is lost', async ({ cluster }) => {
  cluster.simulator.faults.failNext('POST /servers', { error: 'no_reply', afterEffect: true });
  const { autoscaler } = await cluster.scale(POOLS, [BY_PRIORITY]);

  await cluster.addPods(1);
  await cluster.waitUntilScheduled();
  await autoscaler.waitForLoops(3);

  expect(cluster.bought()).toEqual({ 'workers cx23 fsn1': 1 });
});

it('deletes a server that fails to start, and schedules the pod on another', async ({
  cluster,
}) => {
  cluster.simulator.servers.failNextAction('start_server');
  await cluster.scale(POOLS, [BY_PRIORITY]);

  await cluster.addPods(1);
  await cluster.waitUntilScheduled();
  const [failed] = cluster.simulator.servers.ledger();
  await waitFor('the failed server to go', () => !cluster.simulator.servers.get(failed.id));

  expect(cluster.simulator.servers.all().map((server) => server.status)).toEqual(['running']);
});

it('names the cause when Nodes register as k3s://name', async ({ cluster }) => {
  cluster.nodes.providerID = ({ name }) => `k3s://${name}`;
  const { provider } = await cluster.scale(POOLS);

  await cluster.addPods(1);
  await cluster.waitUntilScheduled();
  const [{ name }] = cluster.simulator.servers.all();

  const line = await waitFor('a message', () => provider.logs().match(`.*k3s://${name}.*`)?.[0]);
  expect(JSON.parse(line)).toMatchObject({
    level: 'error',
    msg: expect.stringContaining('cloud controller'),
  });
});
