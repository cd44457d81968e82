// Turns the result of the simulation into what `plan` prints.
import type { ActiveRebuild } from '../../disruption/rebuild-status.ts';
import type { Blocker, DisruptionCommand } from '../../disruption/types.ts';
import type { Machine, ServerMachine } from '../../fleet/state/machine.ts';
import { outdatedReason } from '../../fleet/state/outdated.ts';
import type { ReplacementReason } from '../../fleet/state/replacement.ts';
import { uncountedServers } from '../../fleet/status/conditions.ts';
import { mayHaveLowerPrice } from '../../hetzner/price-changes.ts';
import { MONTH, purchaseOf, serverPrice } from '../../hetzner/prices.ts';
import type { Server } from '../../hetzner/schemas.ts';
import { REPLACE } from '../../nodes/marks.ts';
import { POOL_LABEL } from '../../pools/labels.ts';
import { estimateRollDuration, TYPICAL_LAUNCH } from './duration.ts';
import type { DisruptionOutcome, FinishedCommand } from './simulate-disruptions.ts';
import type { SimulatedCluster } from './simulated-cluster.ts';
import { isSimulated } from './simulated-servers.ts';
import type { StrandedServer } from './stranded.ts';
import {
  ACTIONS,
  type Action,
  type Change,
  type ChangePlan,
  type PlannedServer,
  type PoolChanges,
} from './types.ts';

const KEYS_BY_REASON: Partial<Record<ReplacementReason, string[]>> = {
  unhealthy: ['replace.when'],
  fallback: ['replace.when'],
  underutilized: ['replace.when'],
  empty: ['replace.when'],
  'max-age': ['replace.maxAge'],
  'blocks-growth': ['max'],
};
const WITHOUT_USER_DATA = 'User-data files were not read, so an edit to them is not shown.';
const WITHOUT_KUBERNETES =
  'Kubernetes was not read, since KUBECONFIG is not set. Each outdated server is assumed to need one replacement. ' +
  'Left out: blocking pods and Nodes, outages, durations, nodeAnnotations, unhealthy nodes, temporary servers and consolidation.';

/** What the config means for one live server. */
export interface ServerEdit {
  readonly updatedKeys: readonly string[];
  /** Present when the server is outdated. */
  readonly outdatedKeys?: readonly string[];
  /** Whether its Node was marked as outdated before. */
  readonly isMarked: boolean;
}

interface Simulation {
  readonly cluster: SimulatedCluster;
  readonly hasKubernetes: boolean;
  readonly serversBefore: readonly Server[];
  readonly machinesAfter: readonly ServerMachine[];
  readonly edits: ReadonlyMap<Machine, ServerEdit>;
  readonly purchases: readonly ServerMachine[];
  readonly resumedRebuilds: readonly ActiveRebuild[];
  readonly disruptions: DisruptionOutcome;
  readonly stranded: readonly StrandedServer[];
}

const getPoolName = ({ labels }: Server): string => labels[POOL_LABEL] ?? '';
const sumAmounts = (amounts: readonly number[]): number =>
  Math.round(amounts.reduce((sum, amount) => sum + amount, 0) * 100) / 100;

export function summarizeSimulation(simulation: Simulation): ChangePlan {
  const { cluster, machinesAfter, edits, stranded } = simulation;
  const { catalog, pools: declared, store } = cluster.state;
  const names = new Set([
    ...declared.byName.keys(),
    ...stranded.map(({ server }) => getPoolName(server)),
  ]);
  const pools = Array.from(names, (name) => summarizePool(name, simulation));
  const isNewlyOutdated = (machine: Machine): boolean =>
    edits.get(machine)?.outdatedKeys !== undefined && !edits.get(machine)?.isMarked;
  return {
    cluster: store.owner.cluster,
    currency: catalog.pricing.value?.currency ?? '',
    hasChanges:
      pools.some(({ changes }) => changes.some(({ action }) => action !== 'keep')) ||
      machinesAfter.some(isNewlyOutdated),
    pools,
    monthlyCost: {
      before: sumAmounts(pools.map(({ monthlyCost }) => monthlyCost.before)),
      after: sumAmounts(pools.map(({ monthlyCost }) => monthlyCost.after)),
    },
    omissions: [...listOmissions(simulation)],
  };
}

function* listOmissions({
  cluster: { state },
  hasKubernetes,
  serversBefore,
  disruptions,
}: Simulation): Iterable<string> {
  if (state.pools.all().some(({ plan }) => plan.pool.userData.length === 0))
    yield WITHOUT_USER_DATA;
  if (!hasKubernetes) yield WITHOUT_KUBERNETES;
  const foreignCount = uncountedServers(state).foreign.length;
  if (foreignCount > 0)
    yield `Servers with this cluster name and another cluster's UID are left out: ${foreignCount}. Check that KUBECONFIG names the right cluster.`;
  const oldPriceCount = serversBefore.filter(
    (server) => !state.store.withId(server.id) && mayHaveLowerPrice(server),
  ).length;
  if (oldPriceCount > 0)
    yield `Costs are list prices. Of the servers that would be deleted, ${oldPriceCount} may have an older, lower price.`;
  for (const name of disruptions.unfinishedPools)
    yield `The search for savings in pool ${name} reached its work limit, so it may save more.`;
}

function summarizePool(name: string, simulation: Simulation): PoolChanges {
  const { cluster, hasKubernetes, disruptions } = simulation;
  const { catalog, clock, pools } = cluster.state;
  const pool = pools.get(name);
  const isInPool = (each: { pool: string }): boolean => each.pool === name;
  const commands = disruptions.commands.filter(({ command }) => command.pool.name === name);
  const purchases = simulation.purchases.filter(isInPool);
  const remaining = simulation.machinesAfter.filter(isInPool);
  const stranded = simulation.stranded.filter(({ server }) => getPoolName(server) === name);
  const changes = [
    ...listCommandChanges(commands, simulation),
    ...remaining.flatMap((machine) => [...listRemainingChanges(machine, simulation)]),
    ...purchases.map((machine) => describePurchase('buy', ['min'], machine)),
    ...simulation.resumedRebuilds
      .filter(({ machine }) => isInPool(machine))
      .map(({ machine, stored }) =>
        describeServerChange('rebuild', stored.reason, machine, simulation),
      ),
    ...disruptions.discards
      .filter(isInPool)
      .map((machine) => describeServerChange('remove', 'surplus', machine, simulation)),
    ...stranded.map(describeStranded),
  ];

  const before = [
    ...simulation.serversBefore.filter((server) => getPoolName(server) === name),
    ...stranded.map(({ server }) => server),
  ];
  const after = [...remaining, ...stranded].map(({ server }) => server);
  const sumCosts = (servers: readonly Server[]): number =>
    sumAmounts(servers.map((server) => serverPrice(catalog, purchaseOf(server), MONTH) ?? 0));
  const outages = new Map(
    disruptions.outages
      .filter(isInPool)
      .map(({ workload, cause }) => [workload, { workload, cause }]),
  );
  const duration = Math.max(
    pool ? estimateRollDuration(commands, pool.plan.pool.replace, clock.now()) : 0,
    purchases.length > 0 ? TYPICAL_LAUNCH : 0,
  );
  return {
    name,
    problems: pool?.resolved.problems ?? [],
    changes: changes.sort((a, b) => ACTIONS.indexOf(a.action) - ACTIONS.indexOf(b.action)),
    outages: [...outages.values()],
    awaitedPodCount: commands.reduce((sum, each) => sum + each.awaitedPodCount, 0),
    duration: hasKubernetes && Number.isFinite(duration) ? duration : undefined,
    serverCount: { before: before.length, after: after.length },
    monthlyCost: { before: sumCosts(before), after: sumCosts(after) },
  };
}

function listKeys(
  machine: Machine,
  reason: ReplacementReason,
  { edits }: Simulation,
): readonly string[] {
  return (reason === 'outdated' ? edits.get(machine)?.outdatedKeys : KEYS_BY_REASON[reason]) ?? [];
}

function describeServerChange(
  action: Action,
  reason: ReplacementReason,
  machine: Machine,
  simulation: Simulation,
): Change {
  const keys = listKeys(machine, reason, simulation);
  return { action, reason, keys, servers: [describeMachine(machine)], newServers: [] };
}

function describePurchase(action: Action, keys: readonly string[], machine: Machine): Change {
  return { action, keys, servers: [], newServers: [describeMachine(machine)] };
}

/** For the commands of one pool. */
function* listCommandChanges(
  commands: readonly FinishedCommand[],
  simulation: Simulation,
): Iterable<Change> {
  const { pools, store } = simulation.cluster.state;
  const temporary = new Set<Machine>();
  for (const { command, purchases } of commands) {
    const change = describeCommand(command, simulation);
    // The removal of a temporary server is implied by its purchase.
    if (
      command.reason !== 'surplus' ||
      !command.candidates.every(({ machine }) => temporary.has(machine))
    )
      yield change;
    for (const machine of command.isRebuild ? purchases : []) {
      if (store.has(machine)) yield describePurchase('buy', change.keys, machine);
      // A large cluster is simulated with a higher surge.
      else if (
        temporary.add(machine).size <= (pools.get(machine.pool)?.plan.pool.replace.surge ?? 0)
      )
        yield describePurchase('buy-temporary', change.keys, machine);
    }
  }
}

function getAction({ reason, replacements, isRebuild }: DisruptionCommand): Action {
  if (isRebuild) return 'rebuild';
  if (reason === 'underutilized') return 'consolidate';
  return replacements.length > 0 ? 'replace' : 'remove';
}

function describeCommand(command: DisruptionCommand, simulation: Simulation): Change {
  const { reason, candidates, replacements, isRebuild } = command;
  return {
    action: getAction(command),
    reason,
    keys: [...new Set(candidates.flatMap(({ machine }) => listKeys(machine, reason, simulation)))],
    servers: candidates.map(({ machine }) => describeMachine(machine)),
    newServers: (isRebuild ? [] : replacements).map((source) => {
      if (source.kind === 'reuse') return describeMachine(source.machine);
      const { serverType, location } = source.offering;
      return { serverType, location };
    }),
  };
}

/** For a server that is still there at the end. */
function* listRemainingChanges(machine: ServerMachine, simulation: Simulation): Iterable<Change> {
  const { cluster, disruptions, edits } = simulation;
  const { updatedKeys = [] } = edits.get(machine) ?? {};
  const pool = cluster.state.pools.get(machine.pool);
  const subject = { servers: [describeMachine(machine)], newServers: [] };
  if (updatedKeys.length > 0) yield { action: 'update', keys: updatedKeys, ...subject };
  const deferral = disruptions.blocked.get(machine);
  if (deferral) {
    const { reason, detail, action, retryAt } = deferral;
    const keys = listKeys(machine, reason, simulation);
    yield { action: 'blocked', reason, keys, ...subject, blocker: { detail, action, retryAt } };
  } else if (pool && outdatedReason(machine, pool)) {
    const keys = listKeys(machine, 'outdated', simulation);
    const blocker = explainKeptServer(machine, cluster);
    yield { action: 'keep', reason: 'outdated', keys, ...subject, blocker };
  }
}

function explainKeptServer(machine: ServerMachine, cluster: SimulatedCluster): Blocker {
  if (!cluster.findNode(machine)) return { detail: 'it has no Node to drain' };
  return cluster.state.pools.get(machine.pool)?.plan.pool.replace.when.includes('outdated')
    ? { detail: 'the autoscaler is removing it' }
    : {
        detail: 'replace.when does not include outdated',
        action: `Add it, or annotate the Node with ${REPLACE}=true`,
      };
}

function describeMachine(machine: Machine): PlannedServer {
  const { serverType, location } = machine.spec;
  return { ...(!isSimulated(machine) && { name: machine.name }), serverType, location };
}

function describeStranded({ server, key, blocker }: StrandedServer): Change {
  const { serverType, location } = purchaseOf(server);
  const servers = [{ name: server.name, serverType, location }];
  return { action: 'strand', keys: [key], servers, newServers: [], blocker };
}
