// Pure: steps the provider's own decisions to their end on a simulated cluster.
import type { FleetState } from '../../fleet/context.ts';
import type { ServerMachine } from '../../fleet/state/machine.ts';
import { outdatedReason } from '../../fleet/state/outdated.ts';
import { uncordonPatch } from '../../nodes/cordon.ts';
import { OUTDATED_LABEL } from '../../pools/labels.ts';
import { estimateDisruptions } from './estimate-disruptions.ts';
import { fillMinimum } from './fill-minimum.ts';
import { finishLaunches } from './finish-launches.ts';
import { updateNode, updateServer } from './in-place.ts';
import { listOutdatedKeys } from './outdated-keys.ts';
import type { LiveState } from './read-live-state.ts';
import { simulateDisruptions } from './simulate-disruptions.ts';
import { createReadyNode, SimulatedCluster } from './simulated-cluster.ts';
import { listStrandedServers } from './stranded.ts';
import { summarizeSimulation, type ServerEdit } from './summarize.ts';
import type { ChangePlan } from './types.ts';

/** The chart puts it on the provider's pods, which a drain evicts despite their safe-to-evict. */
const PROVIDER_LABEL = 'hcloud-pools/provider';
const NO_OBJECTS = {
  pods: [],
  budgets: [],
  workloads: [],
  volumes: [],
  claims: [],
  storageClasses: [],
  namespaces: [],
};

/** Changes the store of `live.fleet`. */
export function computeChanges(live: LiveState): ChangePlan {
  const { state } = live.fleet;
  const hasKubernetes = live.cluster !== undefined;
  const cluster = createCluster(live);
  const stranded = listStrandedServers(live);
  const machinesBefore = listPoolMachines(state);
  const serversBefore = machinesBefore.map(({ server }) => server);
  const edits = new Map(
    machinesBefore.map((machine) => [machine, applyEdit(machine, cluster, hasKubernetes)]),
  );

  const fillMinimums = (): ServerMachine[] =>
    cluster.read().pools.flatMap((snapshot) => fillMinimum(snapshot, cluster));
  const resumedRebuilds = finishLaunches(cluster);
  const purchases = fillMinimums();
  const disruptions = hasKubernetes ? simulateDisruptions(cluster) : estimateDisruptions(cluster);
  // The autoscaler makes up for a dead node once disruption has had its turn.
  for (const machine of listPoolMachines(state)) {
    if (machine.dead)
      state.store.update(machine, { dead: { ...machine.dead, noticedAt: -Infinity } });
  }
  purchases.push(...fillMinimums());

  const machinesAfter = listPoolMachines(state);
  return summarizeSimulation({
    cluster,
    hasKubernetes,
    serversBefore,
    machinesAfter,
    edits,
    purchases,
    resumedRebuilds,
    disruptions,
    stranded,
  });
}

function createCluster({ fleet, nodeIndex, cluster: read }: LiveState): SimulatedCluster {
  const { state } = fleet;
  const cluster = new SimulatedCluster({
    state,
    nodeIndex,
    nodes: read?.nodes ?? state.store.servers().map(({ server }) => createReadyNode(server)),
    objects: read?.objects ?? NO_OBJECTS,
    ownPod: read?.objects.pods.find(({ labels }) => PROVIDER_LABEL in labels)?.name,
  });
  // A command that is under way is planned again, since the edit may cancel it. Its replacement is reused.
  for (const node of read?.nodes ?? []) {
    const patch = uncordonPatch(node, state.store.owner.cluster);
    if (patch) cluster.patchNode(node, patch);
  }
  fleet.registration.reconcile(false);
  for (const machine of state.store.servers())
    if (machine.phase.name === 'deleting') cluster.deleteServer(machine);
  return cluster;
}

function applyEdit(
  machine: ServerMachine,
  cluster: SimulatedCluster,
  hasKubernetes: boolean,
): ServerEdit {
  const pool = cluster.state.pools.get(machine.pool);
  if (!pool) return { updatedKeys: [], isMarked: false };
  const node = hasKubernetes ? cluster.findNode(machine) : undefined;
  const keys = [
    ...updateServer(machine, pool, cluster),
    ...(node ? updateNode(node, pool, cluster) : []),
  ];
  return {
    updatedKeys: [...new Set(keys)],
    outdatedKeys: outdatedReason(machine, pool) && listOutdatedKeys(machine, pool, node),
    isMarked: node?.labels[OUTDATED_LABEL] !== undefined,
  };
}

function listPoolMachines({ pools, store }: FleetState): ServerMachine[] {
  return store
    .servers()
    .filter((machine) => store.has(machine) && pools.get(machine.pool))
    .sort((a, b) => a.server.id - b.server.id);
}
