// A new image over a pool of full nodes, for the benchmark and the system test.
import { setTimeout as delay } from 'node:timers/promises';
import { MINUTE, SECOND } from '../../src/time/clock.ts';
import { buildAntiAffinity, buildSpread } from './manifests.ts';
import { waitFor } from './programs.ts';
import { seedServers } from './seeded-fleet.ts';
import { createAccount } from './synced-provider.ts';
import { startWatch } from './watch.ts';

export const NEW_IMAGE = 'debian-12';
/** A Job runs for this long after its Node is cordoned, so every drain of such a Node meets one. */
const JOB_TIME_AFTER_CORDON = 20 * SECOND;

/** Runs `serve` with the documented permissions and no others. */
export async function startRestrictedProvider(cluster, args = []) {
  const account = await createAccount(cluster.controlPlane, 'provider');
  await account.grant();
  return cluster.startProvider({ args, env: { KUBECONFIG: account.kubeconfig } });
}

/** Without AUTOSCALER_BIN, calls to `Refresh` stand in for the autoscaler's loop. */
async function startProviderAndAutoscaler(cluster) {
  const provider = await startRestrictedProvider(cluster, cluster.expanderArgs);
  if (process.env.AUTOSCALER_BIN) {
    const args = ['--scan-interval=1s', '--expander=grpc', ...cluster.expanderFlags(provider)];
    const autoscaler = await cluster.startAutoscaler({ provider: provider.address, args });
    await autoscaler.waitForLoops(1);
  } else {
    await provider.client.Refresh();
    const timer = setInterval(() => provider.client.Refresh().catch(() => {}), SECOND);
    cluster.signal.addEventListener('abort', () => clearInterval(timer));
  }
}

/** Each Node of 2 cores gets one pod of `web`, one of `api` and one single replica: 1,650m. */
async function fillNodes(cluster, nodeCount, jobCount) {
  const addWorkload = (name, replicas, cpuMillis, options) =>
    cluster.addWorkload({ name, replicas, cpuMillis, memoryMiB: 512, ...options });
  const budget = { maxUnavailable: 1 };
  await addWorkload('web', nodeCount, 600, { podSpec: buildAntiAffinity('web'), budget });
  await addWorkload('api', nodeCount, 400, { podSpec: buildSpread('api') });
  await cluster.waitUntilReady();
  for (let index = 0; index < nodeCount; index++) {
    // This budget refuses every eviction until a second pod is ready.
    await addWorkload(
      `single-${index}`,
      1,
      500,
      index % 2 === 0 && { budget: { minAvailable: 1 } },
    );
  }
  await cluster.waitUntilReady();
  await addWorkload('db', 3, 150, {
    kind: 'StatefulSet',
    podSpec: buildAntiAffinity('db'),
    budget,
  });
  const jobNames = Array.from({ length: jobCount }, (_, index) => `job-${index}`);
  for (const name of jobNames) await cluster.addJob({ name, cpuMillis: 150, memoryMiB: 128 });
  await cluster.waitUntilReady(['db', ...jobNames]);
}

function completeJobsAfterCordon({ controlPlane, kubelet, signal }) {
  const onEvent = (_, { metadata, spec }) => {
    if (!spec.unschedulable) return;
    setTimeout(
      () => signal.aborted || kubelet.completeJobs(metadata.name),
      JOB_TIME_AFTER_CORDON,
    ).unref();
  };
  return startWatch(controlPlane, '/api/v1/nodes', onEvent, signal);
}

const countSchedulableNodes = async (cluster) =>
  (await cluster.listNodes()).filter(
    ({ spec }) =>
      !spec.unschedulable && !spec.taints?.some(({ effect }) => effect === 'NoSchedule'),
  ).length;

export const waitForSchedulableNodes = (cluster, nodeCount) =>
  waitFor(`${nodeCount} Nodes`, async () => (await countSchedulableNodes(cluster)) === nodeCount, {
    timeout: 10 * MINUTE,
    interval: 2 * SECOND,
  });

/**
 * Fills `nodeCount` cx23 on a new workload cluster, makes one edit, and measures the roll. It
 * resolves with `isComplete: false` if the roll has not ended after `timeout`.
 */
export async function runImageRoll(
  cluster,
  { nodeCount, jobCount = 0, isSoldOut = false, timeout = 20 * MINUTE },
) {
  const { servers, project } = cluster.simulator;
  const pool = { max: nodeCount, serverType: ['cx23', 'cpx22'], replace: { when: ['outdated'] } };
  cluster.writeConfig({ web: pool });
  const originalServers = seedServers(cluster.simulator, cluster.config, nodeCount);
  if (isSoldOut) project.setStock('cx23', 'fsn1', { announced: false, remaining: 0 });
  await cluster.startPodLifecycle();
  await completeJobsAfterCordon(cluster);
  await startProviderAndAutoscaler(cluster);
  await waitForSchedulableNodes(cluster, nodeCount);
  await fillNodes(cluster, nodeCount, jobCount);

  const billBefore = cluster.getMonthlyBill();
  const startTime = Date.now();
  cluster.writeConfig({ web: { ...pool, image: NEW_IMAGE } });
  const isComplete = async () =>
    servers.all().length <= nodeCount &&
    servers.all().every(({ image }) => image.name === NEW_IMAGE) &&
    cluster.recorder.listLongRunning().every(cluster.recorder.hasReadyReplicas) &&
    (await countSchedulableNodes(cluster)) === servers.all().length;
  while (Date.now() < startTime + timeout && !(await isComplete())) await delay(SECOND / 2);

  const outcome = {
    isComplete: await isComplete(),
    seconds: Math.round((Date.now() - startTime) / SECOND),
  };
  // The Job controller batches pod updates, so a Job's status can lag behind the last delete.
  const hasEveryJobEnded = async () => {
    const { completedJobCount, failedJobCount } = await cluster.countJobs();
    return completedJobCount + failedJobCount === jobCount;
  };
  if (outcome.isComplete) await waitFor('every Job to end', hasEveryJobEnded);

  return {
    ...outcome,
    outages: cluster.recorder.listOutages(),
    movedPodCount: cluster.recorder.getMovedPodCount(),
    ...(await cluster.countJobs()),
    boughtServerCount: servers.ledger().length - nodeCount,
    keptServerCount: originalServers.filter(({ id }) => servers.get(id)).length,
    billRatio: cluster.getMonthlyBill() / billBefore,
  };
}
