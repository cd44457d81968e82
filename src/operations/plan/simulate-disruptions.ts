// Runs the planner on the simulated cluster, and applies its commands until it has none left.
import { isLaunchProven } from '../../disruption/budget.ts';
import type { ClusterView } from '../../disruption/cluster-view.ts';
import { forecastConsolidation } from '../../disruption/consolidation/forecast.ts';
import { METHODS } from '../../disruption/methods/index.ts';
import { planDisruptions, type DisruptionPlan } from '../../disruption/planner.ts';
import { listPodsByRole } from '../../disruption/pod-roles.ts';
import type { DisruptionCommand } from '../../disruption/types.ts';
import { DURATIONS } from '../../fleet/durations.ts';
import type { Machine, ServerMachine } from '../../fleet/state/machine.ts';
import type { PoolState } from '../../fleet/state/pool.ts';
import type { ReplacementProgress } from '../../fleet/state/replacement.ts';
import { SCALE_DOWN_DISABLED } from '../../kubernetes/node.ts';
import { holdMark } from '../../nodes/marks.ts';
import type { Pool } from '../../pools/pool.ts';
import { MINUTE } from '../../time/clock.ts';
import { findBudgetBlocker, listOutages } from './drain-effects.ts';
import { estimateCommandDuration, type CommandTiming } from './duration.ts';
import type { SimulatedCluster } from './simulated-cluster.ts';
import { setCandidate } from './simulated-servers.ts';
import type { Outage } from './types.ts';

/** Up to this size, a roll is simulated with its real surge and with the scheduler's scores. */
const MAX_EXACT_NODE_COUNT = 50;
/** Each pass indexes every pod of the cluster, so a large cluster's pools are rolled in this many. */
const LARGE_CLUSTER_PASS_COUNT = 8;
/** The simulation's clock stands still. A window under an hour also ends the wait for a paid hour. */
const ALWAYS_OPEN = { start: '* * * * *', duration: 2 * MINUTE, timeZone: 'UTC' };

export interface FinishedCommand extends CommandTiming {
  readonly command: DisruptionCommand;
  readonly purchases: readonly ServerMachine[];
  readonly awaitedPodCount: number;
}

export interface DisruptionOutcome {
  readonly commands: FinishedCommand[];
  readonly outages: (Outage & { readonly pool: string })[];
  /** The candidates that are left. */
  readonly blocked: Map<Machine, Omit<ReplacementProgress, 'step'>>;
  /** Replacements without a Node that no command needs. */
  readonly discards: Machine[];
  /** Those whose search for savings has reached its work limit. */
  readonly unfinishedPools: string[];
}

export function createOutcome(): DisruptionOutcome {
  return { commands: [], outages: [], blocked: new Map(), discards: [], unfinishedPools: [] };
}

export function simulateDisruptions(cluster: SimulatedCluster): DisruptionOutcome {
  const { pools, store } = cluster.state;
  const outcome = createOutcome();
  const declared = pools.plan;
  const isLarge = cluster.nodeCount > MAX_EXACT_NODE_COUNT;
  pools.declare({
    ...declared,
    pools: declared.pools.map((each) => ({
      ...each,
      pool: removeWaits(each.pool, isLarge ? store.ofPool(each.pool.name).size : 0),
    })),
  });
  // A roll places every pod. Unscored, a pod goes to the newest Node that fits, which is its replacement.
  cluster.scoredNodeLimit = isLarge ? 1 : undefined;
  runPlanner(cluster, outcome);
  cluster.scoredNodeLimit = undefined;
  pools.declare(declared);
  // As in `serve`, where a pool is searched for savings only while it has no command.
  for (const pool of pools.all().filter(({ consolidates }) => consolidates))
    runConsolidation(pool, isLarge, cluster, outcome);
  return outcome;
}

function removeWaits(pool: Pool, batchedNodeCount: number): Pool {
  const batchSize = Math.ceil(batchedNodeCount / LARGE_CLUSTER_PASS_COUNT);
  const surge = Math.max(pool.replace.surge, batchSize);
  return { ...pool, replace: { ...pool.replace, surge, window: ALWAYS_OPEN } };
}

function runPlanner(cluster: SimulatedCluster, outcome: DisruptionOutcome): void {
  // A failed simulation is costly, so it is repeated only once the other commands have run.
  const requeued = new Map<Machine, ReplacementProgress>();
  for (;;) {
    const { commands, promotions, discards, deferrals, simulated } = runPass(
      cluster,
      requeued,
      outcome,
    );
    if (commands.length + promotions.length + discards.length > 0) {
      for (const machine of simulated) {
        const deferral = deferrals.get(machine);
        if (deferral) requeued.set(machine, deferral);
      }
    } else if (requeued.size > 0) requeued.clear();
    else {
      for (const [machine, { step, ...deferral }] of deferrals) {
        const detail = step === 'waiting' ? `it waits ${deferral.detail}` : deferral.detail;
        outcome.blocked.getOrInsert(machine, { ...deferral, detail });
      }
      return;
    }
  }
}

function runPass(
  cluster: SimulatedCluster,
  requeued: ReadonlyMap<Machine, ReplacementProgress>,
  outcome: DisruptionOutcome,
): DisruptionPlan {
  const { state } = cluster;
  const { pools, view } = cluster.read();
  const plan = planDisruptions(pools, view, state, {
    // No saving has lasted for `consolidateAfter` yet.
    memory: new Map(),
    findRequeued: (machine) => requeued.get(machine),
  });
  const unproven = new Set(
    pools.flatMap((snapshot) => (isLaunchProven(snapshot, state) ? [] : snapshot.pool)),
  );
  for (const command of plan.commands) {
    const delay = unproven.delete(command.pool) ? DURATIONS.probation : 0;
    runCommand(command, delay, view, cluster, outcome);
  }
  for (const machine of plan.promotions) setCandidate(machine, undefined, state);
  for (const machine of plan.discards) state.store.remove(machine);
  outcome.discards.push(...plan.discards);
  return plan;
}

/** A forecast removes only existing servers, so it is repeated for those that it has bought. */
function runConsolidation(
  pool: PoolState,
  isLarge: boolean,
  cluster: SimulatedCluster,
  outcome: DisruptionOutcome,
): void {
  for (;;) {
    const { pools, view } = cluster.read();
    const snapshot = pools.find((each) => each.pool === pool);
    if (!snapshot) return;
    const { steps, isComplete } = forecastConsolidation(snapshot, pools, view, cluster.state);
    for (const [index, { command }] of steps.entries()) {
      const delay = index === 0 ? pool.plan.pool.replace.consolidateAfter : 0;
      runCommand(command, delay, view, cluster, outcome);
    }
    const isLast = isLarge || steps.length === 0;
    if (isLast && !isComplete) outcome.unfinishedPools.push(pool.name);
    if (isLast) return;
  }
}

/** `delay` is the time that it waits, beside its launch and its drain. */
function runCommand(
  command: DisruptionCommand,
  delay: number,
  view: ClusterView,
  cluster: SimulatedCluster,
  outcome: DisruptionOutcome,
): void {
  const { candidates, pool, reason } = command;
  const method = METHODS.find((each) => each.reason === reason);
  const { moves, purchases, blocker } = cluster.applyCommand(command, (moves) =>
    findBudgetBlocker(moves, view),
  );
  for (const outage of method?.isForSaving ? [] : listOutages(moves, view))
    outcome.outages.push({ pool: pool.name, ...outage });
  if (blocker) {
    for (const { machine, node } of candidates) {
      if (!method?.hidesDeferrals) outcome.blocked.set(machine, { reason, ...blocker });
      // No method takes a pinned Node.
      const annotations = { [SCALE_DOWN_DISABLED]: 'true', ...holdMark(undefined) };
      cluster.patchNode(node, { annotations });
    }
    return;
  }
  outcome.commands.push({
    command,
    purchases,
    awaitedPodCount: candidates.flatMap(({ node }) => listPodsByRole(node.name, 'completing', view))
      .length,
    duration: delay + estimateCommandDuration(command),
    isVoluntary: method?.isVoluntary ?? false,
  });
}
