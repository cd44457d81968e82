// How long consolidation plans in a large pool, and for how long it blocks the event loop.
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as delay } from 'node:timers/promises';
import { pino } from 'pino';
import { ClusterView } from '../src/disruption/cluster-view.ts';
import { ConsolidationMonitor } from '../src/disruption/consolidation/monitor.ts';
import { readPoolSnapshot } from '../src/disruption/pool-snapshot.ts';
import { Fleet } from '../src/fleet/fleet.ts';
import { launchLabels, revisionOf } from '../src/fleet/stored-labels.ts';
import { NodeIndex } from '../src/fleet/sync/node-index.ts';
import { HetznerClient } from '../src/hetzner/client.ts';
import { readNode } from '../src/kubernetes/node.ts';
import { readClusterPod } from '../src/kubernetes/objects/pod.ts';
import { readWorkload } from '../src/kubernetes/objects/workload.ts';
import { Simulator } from '../src/simulator/simulator.ts';
import { HOUR, systemClock as clock } from '../src/time/clock.ts';
import { aNode } from '../test/support/fake-kubernetes.ts';
import { listPricedTypes } from '../test/support/lower-bound.ts';
import { aPlan } from '../test/support/pools.ts';
import { cloudLabels, resourcesOf } from '../test/support/real-node.ts';
import { figure, millisecondsOf, type Figure } from './figure.ts';
import { buildRunningDeployment } from './running-deployments.ts';

const PODS_PER_NODE = 30;
/** By node count, in milliseconds. */
const TARGETS = new Map([
  [100, 1000],
  [1000, 10_000],
]);
/** The pods fill half of the first type, and all of the second. */
const SERVER_TYPES = ['cx53', 'cx43'];

async function startFleet(nodeCount: number, type: string) {
  const simulator = new Simulator({ clock });
  const serverTypes = listPricedTypes(simulator.project).map(({ name }) => name);
  // With no time to wait, one observation makes both the forecast and the due command.
  const plan = aPlan([
    { max: 2000, serverTypes, replace: { when: ['underutilized'], consolidateAfter: 0 } },
  ]);
  const [poolPlan] = plan.pools;
  const labels = launchLabels(plan.config, poolPlan, revisionOf(poolPlan.pool));
  const index = new NodeIndex();
  const nodes = Array.from({ length: nodeCount }, () => {
    const server = simulator.servers.add({ type, labels, created: clock.now() - HOUR });
    const nodeLabels = { ...cloudLabels(server), 'kubernetes.io/hostname': server.name };
    const node = readNode(aNode(server, { labels: nodeLabels, status: resourcesOf(server, {}) }));
    index.add({ ...node, status: node });
    return node;
  });
  const { endpoint, fetch } = simulator;
  const client = new HetznerClient({ endpoint, fetch, clock, token: () => 'token' });
  const log = pino({ enabled: false });
  const fleet = new Fleet({ client, clock, log, plan, syncsNodes: true, nodeOf: index.nodeOf });
  await fleet.load();
  fleet.registration.reconcile(false);
  return { fleet, nodes };
}

/** As many Deployments as Nodes, each on consecutive Nodes. */
function buildView(nodes): ClusterView {
  const [pods, workloads] = [[], []];
  for (const index of nodes.keys()) {
    const nodeNames = Array.from(
      { length: PODS_PER_NODE },
      (_, offset) => nodes[(index + offset) % nodes.length].name,
    );
    for (const raw of buildRunningDeployment(`app-${index}`, nodeNames)) {
      if (raw.kind === 'Pod') pods.push(readClusterPod(raw));
      else workloads.push(readWorkload(raw.kind, raw));
    }
  }
  const objects = {
    pods,
    workloads,
    budgets: [],
    volumes: [],
    claims: [],
    storageClasses: [],
    namespaces: [],
  };
  return new ClusterView(objects, nodes);
}

async function measurePool(nodeCount: number, type: string): Promise<Figure[]> {
  const { fleet, nodes } = await startFleet(nodeCount, type);
  const view = buildView(nodes);
  const source = { state: fleet.state, owner: 'prod', getNode: (name) => view.nodes.get(name) };
  const pools = fleet.state.pools.all().map((pool) => readPoolSnapshot(pool, source));
  const histogram = monitorEventLoopDelay();
  histogram.enable();
  await delay(50);
  const cpuBefore = process.cpuUsage();
  const elapsed = await millisecondsOf(async () => {
    const memory = await new ConsolidationMonitor(fleet).observe(pools, view);
    if (memory.size === 0) throw new Error(`No saving was found in ${nodeCount} ${type}`);
  });
  const cpuTime = process.cpuUsage(cpuBefore).user / 1000;
  await delay(50);
  histogram.disable();
  await fleet.close();
  const subject = `${nodeCount} ${type}`;
  return [
    figure(`Planning for ${subject}`, 'ms', { ours: elapsed }, TARGETS.get(nodeCount)),
    figure(`CPU time for ${subject}`, 'ms', { ours: cpuTime }),
    figure(`Longest event loop delay for ${subject}`, 'ms', { ours: histogram.max / 1e6 }, 1000),
  ];
}

export async function measureConsolidationPlanning(): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const nodeCount of TARGETS.keys())
    for (const type of SERVER_TYPES) figures.push(...(await measurePool(nodeCount, type)));
  return figures;
}
