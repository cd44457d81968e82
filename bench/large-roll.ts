// The provider's own cost in a large cluster: with nothing to replace, while a roll waits, and
// while one runs. A caller stands in for the autoscaler, so that each call can be timed.
import { mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { MINUTE, SECOND } from '../src/time/clock.ts';
import {
  NEW_IMAGE,
  startRestrictedProvider,
  waitForSchedulableNodes,
} from '../test/support/image-roll.ts';
import { hasPrograms } from '../test/support/programs.ts';
import { seedServers } from '../test/support/seeded-fleet.ts';
import {
  WORKLOAD_CLUSTER_PROGRAMS,
  startWorkloadCluster,
} from '../test/support/workload-cluster.ts';
import { nodeOf, readLoop } from './caller.ts';
import { figure, sum, type Figure } from './figure.ts';
import { SCAN_INTERVAL } from './providers.ts';
import { buildRunningDeployment, buildSpreadDeployments } from './running-deployments.ts';
import { slowest, timed } from './timed-client.ts';

const PROBE_INTERVAL = 200;
const CLOCK_TICKS_PER_SECOND = 100;
const NOT_EVICTABLE = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' };
/** The pools get the Nodes alternately. Each Node of `blocked` has a pod that may not be evicted. */
const POOL_NAMES = ['blocked', 'movable'];
const PHASES = [
  { name: 'idle', outdatedPools: [], duration: MINUTE },
  { name: 'waiting', outdatedPools: ['blocked'], duration: MINUTE },
  { name: 'rolling', outdatedPools: POOL_NAMES, duration: 3 * MINUTE },
];
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Metadata', verbs: ['list'], userGroups: ['system:serviceaccounts'] }],
};

/** With one more Deployment, which blocks a pool. */
function buildWorkloads(nodeNames: string[]) {
  const deployments = buildSpreadDeployments(nodeNames);
  const blockedNodeNames = nodeNames.filter((_, index) => index % POOL_NAMES.length === 0);
  return [...deployments, ...buildRunningDeployment('blocker', blockedNodeNames, NOT_EVICTABLE)];
}

function readProcessUsage(pid: number) {
  const [, peakKilobytes] = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'));
  // utime and stime, counted from the field after the command's name.
  const ticks = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13);
  return {
    peakMegabytes: Math.round((Number(peakKilobytes) * 1024) / 1e6),
    cpuTicks: sum(ticks.map(Number)),
  };
}

/** The resource of each listing by the provider. The pages of a listing count once. */
const readListings = (auditLog: string): string[] =>
  readFileSync(auditLog, 'utf8')
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line))
    .filter(({ requestURI }) => !requestURI.includes('continue='))
    .map(({ requestURI, objectRef: { resource } }) =>
      /nodeName(%3D|=)\w/.test(requestURI) ? `${resource} of one Node` : resource,
    );

/** The probes between the loops meet whatever blocks the provider's event loop. */
async function measureSlowestCall(provider, servers, duration: number) {
  const { client, times } = timed(provider.client);
  const deadline = Date.now() + duration;
  while (Date.now() < deadline) {
    const nextLoopTime = Date.now() + SCAN_INTERVAL;
    await readLoop(client, servers.all());
    while (Date.now() < nextLoopTime) {
      await client.NodeGroupForNode({ node: nodeOf(servers.all()[0]) });
      await delay(PROBE_INTERVAL);
    }
  }
  const [method, durations] = Object.entries(times).toSorted(
    ([, a], [, b]) => slowest(b) - slowest(a),
  )[0];
  return { slowestCall: method, slowestCallMs: Math.round(slowest(durations)) };
}

export async function measureLargeRoll({ nodes: nodeCount = 1000 }): Promise<Figure[]> {
  if (!hasPrograms(...WORKLOAD_CLUSTER_PROGRAMS)) return [];
  using directory = mkdtempDisposableSync(join(tmpdir(), 'bench-'));
  const [auditPolicy, auditLog] = ['policy.json', 'audit.log'].map((name) =>
    join(directory.path, name),
  );
  writeFileSync(auditPolicy, JSON.stringify(AUDIT_POLICY));
  const nodeNames = Array.from({ length: nodeCount }, (_, index) => `node-${index}`);
  await using cluster = await startWorkloadCluster({
    // A drain needs no other controller, and each would process every pod at its start.
    controllerManager: ['replicaset'],
    apiServerArgs: [`--audit-policy-file=${auditPolicy}`, `--audit-log-path=${auditLog}`],
    storedObjects: buildWorkloads(nodeNames),
  });
  const { servers } = cluster.simulator;
  const defaults = {
    max: nodeCount,
    serverType: 'cx43',
    replace: { when: ['outdated'], surge: 3 },
  };
  const writePools = (outdatedPools: string[]) => {
    const pools = POOL_NAMES.map((name) => [
      name,
      outdatedPools.includes(name) ? { image: NEW_IMAGE } : {},
    ]);
    cluster.writeConfig(Object.fromEntries(pools), defaults);
  };
  writePools([]);
  seedServers(cluster.simulator, cluster.config, nodeCount).forEach((server, index) => {
    server.name = nodeNames[index];
  });
  await waitForSchedulableNodes(cluster, nodeCount);
  await cluster.startPodLifecycle();
  const provider = await startRestrictedProvider(cluster);

  const phases = {};
  for (const { name, outdatedPools, duration } of PHASES) {
    const before = {
      ...readProcessUsage(provider.pid),
      listingCount: readListings(auditLog).length,
    };
    writePools(outdatedPools);
    const slowestCall = await measureSlowestCall(provider, servers, duration);
    const { peakMegabytes, cpuTicks } = readProcessUsage(provider.pid);
    const listings = Map.groupBy(readListings(auditLog).slice(before.listingCount), String);
    phases[name] = {
      seconds: duration / SECOND,
      peakMegabytes,
      cpuSeconds: (cpuTicks - before.cpuTicks) / CLOCK_TICKS_PER_SECOND,
      ...slowestCall,
      listings: Object.fromEntries(listings.entries().map(([key, all]) => [key, all.length])),
      deletedServerCount: servers.ledger().length - servers.all().length,
    };
  }
  console.log(JSON.stringify({ scenario: 'roll-large', nodeCount, ...phases }));
  return Object.entries(phases).flatMap(([phase, result]) => {
    const name = `${nodeCount} Nodes, ${phase}`;
    return [
      figure(`${name}: peak memory`, 'MB', { ours: result.peakMegabytes }, 450),
      figure(`${name}: CPU time in ${result.seconds} s`, 's', { ours: result.cpuSeconds }),
      figure(`${name}: slowest call`, 'ms', { ours: result.slowestCallMs }, SECOND),
      figure(`${name}: listings`, '', { ours: sum(Object.values(result.listings)) }),
    ];
  });
}
