// `plan` for an edit that replaces every node: as a whole process, and its simulation alone.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { HetznerClient } from '../src/hetzner/client.ts';
import { connectKubernetes } from '../src/kubernetes/kubernetes.ts';
import { loadPlan } from '../src/operations/load-plan.ts';
import { computeChanges } from '../src/operations/plan/compute-changes.ts';
import { readLiveState } from '../src/operations/plan/read-live-state.ts';
import { SECOND, systemClock } from '../src/time/clock.ts';
import { NEW_IMAGE, waitForSchedulableNodes } from '../test/support/image-roll.ts';
import { hasPrograms } from '../test/support/programs.ts';
import { MAIN, isolatedEnv } from '../test/support/provider.ts';
import { seedServers } from '../test/support/seeded-fleet.ts';
import {
  WORKLOAD_CLUSTER_PROGRAMS,
  startWorkloadCluster,
} from '../test/support/workload-cluster.ts';
import { figure, sum, type Figure } from './figure.ts';
import { buildSpreadDeployments } from './running-deployments.ts';

const TARGETS = new Map([
  [100, { seconds: 2 }],
  [1000, { seconds: 20, megabytes: 500 }],
]);
const REPORT_USAGE =
  'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))';

async function measurePlanOfSize(nodeCount: number): Promise<Figure[]> {
  const nodeNames = Array.from({ length: nodeCount }, (_, index) => `node-${index}`);
  await using cluster = await startWorkloadCluster({
    controllerManager: ['replicaset'],
    storedObjects: buildSpreadDeployments(nodeNames),
  });
  const defaults = { max: nodeCount, serverType: 'cx43', replace: { when: ['outdated'] } };
  cluster.writeConfig({ first: {}, second: {} }, defaults);
  seedServers(cluster.simulator, cluster.config, nodeCount).forEach((server, index) => {
    server.name = nodeNames[index];
  });
  await waitForSchedulableNodes(cluster, nodeCount);
  cluster.writeConfig({ first: {}, second: {} }, { ...defaults, image: NEW_IMAGE });
  const env = isolatedEnv({
    HCLOUD_ENDPOINT: cluster.endpoint,
    HCLOUD_TOKEN: 'simulated',
    KUBECONFIG: cluster.controlPlane.kubeconfig,
  });

  const args = ['--import', REPORT_USAGE, MAIN, 'plan', '--json', '--config', cluster.config];
  const startedAt = performance.now();
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, {
    env,
    maxBuffer: Infinity,
  });
  const seconds = (performance.now() - startedAt) / SECOND;
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(stderr);
  const replacedCount = sum(
    JSON.parse(stdout).pools.map(
      ({ changes }) => changes.filter(({ action }) => action === 'replace').length,
    ),
  );
  if (replacedCount !== nodeCount)
    throw new Error(`plan replaces ${replacedCount} of ${nodeCount} nodes`);

  const live = await readLiveState(loadPlan(cluster.config), {
    client: new HetznerClient({ endpoint: cluster.endpoint, token: () => 'simulated' }),
    kubernetes: connectKubernetes(env),
    clock: systemClock,
  });
  const usageBefore = process.cpuUsage();
  computeChanges(live);
  const { user, system } = process.cpuUsage(usageBefore);

  const name = `plan, ${nodeCount} Nodes`;
  const target = TARGETS.get(nodeCount);
  return [
    figure(`${name}: time`, 's', { ours: seconds }, target?.seconds),
    figure(`${name}: CPU time`, 's', { ours: (userCPUTime + systemCPUTime) / 1e6 }),
    figure(`${name}: CPU time of the simulation`, 's', { ours: (user + system) / 1e6 }),
    figure(`${name}: peak memory`, 'MB', { ours: (maxRSS * 1024) / 1e6 }, target?.megabytes),
  ];
}

export async function measurePlan({ nodes: nodeCount = undefined }): Promise<Figure[]> {
  if (!hasPrograms(...WORKLOAD_CLUSTER_PROGRAMS)) return [];
  const figures = [];
  for (const size of nodeCount ? [nodeCount] : TARGETS.keys())
    figures.push(...(await measurePlanOfSize(size)));
  return figures;
}
