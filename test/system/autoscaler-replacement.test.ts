import { expect } from 'vitest';
import { DURATIONS } from '../../src/fleet/durations.ts';
import { QUICK_SCALE_DOWN, itWith } from '../support/autoscaler-test.ts';
import { runCli } from '../support/cli.ts';
import { WORKLOAD_CONTROLLERS, startReplicaSet } from '../support/replica-set.ts';
import { createAccount } from '../support/synced-provider.ts';

const it = itWith({ controllerManager: WORKLOAD_CONTROLLERS, bootTime: 3000 });
const FLAGS = [...QUICK_SCALE_DOWN, '--enforce-node-group-min-size=true'];
const NEW_IMAGE = { image: 'debian-12' };
const WAIT_OPTIONS = { timeout: 200_000, interval: 200 };

/** A pool of full nodes under a provider that has the documented permissions, and no others. */
async function startFullPool({ cluster, onTestFinished }, size, keys, maxUnavailable = 1) {
  const pool = { max: size, replace: { when: ['outdated'] }, ...keys };
  const edit = (more) => cluster.writeConfig({ web: { ...pool, ...more } });
  edit({});
  // A Node that has been Ready this long needs no probation.
  cluster.nodes.readyFor = DURATIONS.probation;
  const account = await createAccount(cluster.controlPlane, 'provider');
  await account.grant();
  await cluster.addReadyNode({ name: 'control-plane', providerID: 'hcloud://1' });
  const start = async () => {
    const provider = await cluster.startProvider({ env: { KUBECONFIG: account.kubeconfig } });
    return { provider, autoscaler: await cluster.startAutoscaler(provider, FLAGS) };
  };
  const programs = await start();
  const workload = await startReplicaSet(cluster, {
    replicas: size,
    maxUnavailable,
    ...WAIT_OPTIONS,
  });
  onTestFinished(workload.stop);
  const { servers } = cluster.simulator;
  const originals = servers.all();
  const countKept = () => originals.filter(({ id }) => servers.get(id)).length;
  const countBought = () => servers.ledger().length - size;
  const waitUntil = (description, check) =>
    programs.autoscaler.waitFor(description, check, WAIT_OPTIONS);
  return {
    programs,
    workload,
    originals,
    edit,
    countKept,
    countBought,
    waitUntil,
    getCounts: async () => ({
      keptCount: countKept(),
      boughtCount: countBought(),
      cordonedCount: (await cluster.listNodes()).filter(({ spec }) => spec.unschedulable).length,
      pendingCount: (await cluster.pendingPods()).length,
    }),
    async waitForRoll() {
      await waitUntil('the roll to end', () => countKept() === 0);
      await workload.untilReady();
      await programs.autoscaler.waitForLoops(4);
    },
    async killAndRestart() {
      await Promise.all(Object.values(programs).map((program) => program.stop('SIGKILL')));
      Object.assign(programs, await start());
    },
  };
}

it('rolls a new image over a full pool, beside pods that can never be placed', async ({
  cluster,
  onTestFinished,
}) => {
  const pool = await startFullPool({ cluster, onTestFinished }, 3, {});
  await cluster.addPods(2, { nodeSelector: { nowhere: '' } });
  pool.edit(NEW_IMAGE);
  await pool.waitForRoll();
  expect(pool.countBought()).toBe(3);
  expect(cluster.simulator.servers.all().map(({ image }) => image.name)).toEqual(
    Array(3).fill(NEW_IMAGE.image),
  );
  expect(pool.workload.worst()).toMatchObject({ mostServers: 4, fewestReady: 2 });
  const { items } = await cluster.request('GET', '/api/v1/namespaces/default/events');
  const nodeNames = items
    .filter(({ reason }) => reason === 'Replacing')
    .map((e) => e.involvedObject.name);
  expect(new Set(nodeNames)).toEqual(new Set(pool.originals.map(({ name }) => name)));
});

it('takes a large surge, keeps the budget, and lets another pool grow meanwhile', async ({
  cluster,
  onTestFinished,
}) => {
  const keys = { max: 6, replace: { when: ['outdated'], surge: 6 } };
  const pool = await startFullPool({ cluster, onTestFinished }, 6, keys);
  cluster.nodes.bootTime = 10_000;
  const other = { labels: ['other'], taints: ['other:NoSchedule'] };
  cluster.writeConfig({ web: { ...keys, labels: ['new'], kubelet: { maxPods: 50 } }, other });
  await pool.waitUntil('the purchase', () => pool.countBought() === 6);
  await cluster.addPods(1, {
    nodeSelector: { other: '' },
    tolerations: [{ key: 'other', operator: 'Exists' }],
  });
  await pool.waitForRoll();
  await cluster.waitUntilScheduled();
  expect(cluster.bought()).toEqual({ 'web cx23 fsn1': 12, 'other cx23 fsn1': 1 });
  expect(pool.workload.worst().fewestReady).toBe(5);
});

it('buys for pods that arrive in mid-roll, and evicts only into free capacity', async ({
  cluster,
  onTestFinished,
}) => {
  const pool = await startFullPool({ cluster, onTestFinished }, 2, { max: 4 });
  cluster.nodes.bootTime = 6000;
  pool.edit(NEW_IMAGE);
  await pool.waitUntil('the purchase', () => pool.countBought() === 1);
  await cluster.addPods(1);
  await pool.waitForRoll();
  expect(await pool.getCounts()).toMatchObject({ boughtCount: 3, pendingCount: 0 });
  expect(pool.workload.worst().longestWait).toBeLessThan(6000);
});

it('names the pod that a budget blocks, survives kill -9, and continues once the budget allows', async ({
  cluster,
  onTestFinished,
}) => {
  const pool = await startFullPool({ cluster, onTestFinished }, 2, { min: 2 }, 0);
  pool.edit(NEW_IMAGE);
  const env = {
    KUBECONFIG: cluster.kubeconfig,
    HCLOUD_ENDPOINT: cluster.endpoint,
    HCLOUD_TOKEN: 't',
  };
  const readStatus = async () =>
    (await runCli(['status', '--config', cluster.config], { env })).stdout;
  await pool.waitUntil('a refused eviction', () =>
    /cannot be evicted/.test(pool.programs.provider.logs()),
  );
  await pool.waitUntil('status', async () =>
    /default\/web-\w+ cannot be evicted.*budget/.test(await readStatus()),
  );
  expect(await readStatus()).toMatch(/0 of 2 nodes are done.* Next is web-/);
  await pool.killAndRestart();
  await pool.programs.autoscaler.waitForLoops(5);
  expect(await pool.getCounts()).toMatchObject({ keptCount: 2, boughtCount: 1, cordonedCount: 1 });
  await pool.workload.setBudget({ maxUnavailable: 1 });
  await pool.waitForRoll();
  expect(pool.countBought()).toBe(2);
  expect(pool.workload.worst().mostServers).toBe(3);
});

it('is stopped by undoing the edit, and an added label needs no roll', async ({
  cluster,
  onTestFinished,
}) => {
  const pool = await startFullPool({ cluster, onTestFinished }, 2, { min: 2 }, 0);
  pool.edit(NEW_IMAGE);
  await pool.waitUntil('a cordon', async () => (await pool.getCounts()).cordonedCount === 1);
  pool.edit({ labels: ['added'], nodeAnnotations: { 'example.com/disks': '[{"path": "/data"}]' } });
  await pool.waitUntil(
    'the delete of the replacement',
    async () => (await cluster.listNodes()).length === 3,
  );
  await pool.programs.autoscaler.waitForLoops(4);
  expect(await pool.getCounts()).toMatchObject({ keptCount: 2, boughtCount: 1, cordonedCount: 0 });
  for (const { name, labels } of pool.originals) {
    const { metadata } = await cluster.request('GET', `/api/v1/nodes/${name}`);
    expect([labels.added, metadata.labels.added]).toEqual(['', '']);
    expect(metadata.annotations['example.com/disks']).toBe('[{"path": "/data"}]');
  }
});

const markNodeDead = ({ request }, { name }) => {
  const lastTransitionTime = new Date(Date.now() - 3_600_000).toISOString();
  const conditions = [{ type: 'Ready', status: 'Unknown', lastTransitionTime }];
  return request('PATCH', `/api/v1/nodes/${name}/status`, { status: { conditions } });
};

it('buys servers for min beside dead nodes, and the autoscaler deletes none', async ({
  cluster,
}) => {
  await cluster.addReadyNode({ name: 'control-plane', providerID: 'hcloud://1' });
  const flags = [...FLAGS, '--scale-down-unready-time=1s'];
  const { autoscaler } = await cluster.scale({ web: { min: 2, max: 4 } }, flags);
  const listJoinedNodes = async () =>
    (await cluster.listNodes()).filter(
      ({ spec }) => !spec.taints?.some(({ effect }) => effect === 'NoSchedule'),
    );
  await autoscaler.waitFor('the minimum', async () => (await listJoinedNodes()).length === 3);
  for (const server of cluster.simulator.servers.all()) await markNodeDead(cluster, server);
  await autoscaler.waitFor('two more', async () => (await listJoinedNodes()).length === 5);
  await autoscaler.waitForLoops(8);
  expect(cluster.simulator.servers.all()).toHaveLength(4);
  expect(cluster.simulator.servers.ledger()).toHaveLength(4);
});

it('replaces an unhealthy node once, whatever the budget', async ({ cluster, onTestFinished }) => {
  const pool = await startFullPool(
    { cluster, onTestFinished },
    2,
    { min: 2, max: 4, replace: { when: ['unhealthy'] } },
    0,
  );
  await markNodeDead(cluster, pool.originals[0]);
  await pool.waitUntil('the delete', () => pool.countKept() === 1);
  await pool.programs.autoscaler.waitForLoops(8);
  expect(pool.countBought()).toBe(1);
  expect(cluster.simulator.servers.all()[0]).toBe(pool.originals[1]);
});
