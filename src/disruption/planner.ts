// Pure: asks each method for commands, within each pool's budget. `serve` executes what it returns.
import type { FleetState } from '../fleet/context.ts';
import type { Machine, ServerMachine } from '../fleet/state/machine.ts';
import { NEXT_IN_TURN, type ReplacementProgress } from '../fleet/state/replacement.ts';
import {
  findDrainBackoff,
  findLaunchBackoff,
  findRolloutWait,
  findWindowWait,
  hasCompletingPods,
  toBackoffWait,
} from './budget.ts';
import type { ClusterView } from './cluster-view.ts';
import type { ConsolidationMemory } from './consolidation/types.ts';
import { METHODS } from './methods/index.ts';
import type { DisruptionMethod } from './methods/method.ts';
import { decideTemporary, isHeldForRebuild } from './plan-rebuild.ts';
import { PlanningContext, Reservations } from './planning-context.ts';
import type { PoolSnapshot } from './pool-snapshot.ts';
import { decideSurplus } from './surplus.ts';
import { blockOn, waitFor, type Deferral, type DisruptionCommand, type PoolNode } from './types.ts';
import { findNodeBlocker } from './validate.ts';

const IN_QUEUE = 'for its turn';

export interface DisruptionPlan {
  readonly commands: DisruptionCommand[];
  readonly discards: Machine[];
  readonly promotions: ServerMachine[];
  /** For each candidate that has no command. */
  readonly deferrals: Map<Machine, ReplacementProgress>;
  /** Candidates that were deferred only after a simulation, and so are costly to look at again. */
  readonly simulated: Machine[];
}

export interface PlanOptions {
  /** Without it, consolidation takes every saving to have lasted. */
  readonly memory?: ConsolidationMemory;
  /** The deferral of a candidate that is not to be looked at in this pass. */
  readonly findRequeued?: (machine: Machine) => ReplacementProgress | undefined;
  /** For each pool. The candidates after that many simulated deferrals wait for the next pass. */
  readonly maxSimulatedCount?: number;
}

export function planDisruptions(
  pools: readonly PoolSnapshot[],
  view: ClusterView,
  state: FleetState,
  options: PlanOptions = {},
): DisruptionPlan {
  const plan: DisruptionPlan = {
    commands: [],
    discards: [],
    promotions: [],
    deferrals: new Map(),
    simulated: [],
  };
  const reservations = new Reservations(pools, view, state);
  for (const pool of pools) {
    const context = new PlanningContext(pool, view, state, reservations, options.memory);
    for (const method of METHODS) runMethod(method, context, plan, options);
    planSurplus(context, plan);
    plan.commands.push(...context.planned);
  }
  return plan;
}

function runMethod(
  method: DisruptionMethod,
  context: PlanningContext,
  plan: DisruptionPlan,
  { findRequeued, maxSimulatedCount = Infinity }: PlanOptions,
): void {
  const { budget, reservations } = context;
  const { reason } = method;
  // The most urgent method's word on a node is the one that is shown.
  const defer = ({ machine }: PoolNode, deferral: Deferral): void =>
    void plan.deferrals.getOrInsert(machine, { reason, ...deferral });
  const findWait = createGate(method, context);
  const undecided = new Set<PoolNode>();
  for (const candidate of listCandidates(method, context)) {
    const requeued = findRequeued?.(candidate.machine);
    const wait = findWait(candidate);
    if (wait && method.hidesDeferrals) continue;
    if (wait) defer(candidate, wait);
    else if (requeued?.reason === reason) plan.deferrals.getOrInsert(candidate.machine, requeued);
    else undecided.add(candidate);
  }
  if (undecided.size === 0) return;

  let simulatedCount = 0;
  let { forkCount } = reservations;
  for (const decision of budget.commandCount > 0
    ? method.computeCommands([...undecided], context)
    : []) {
    if (decision.command) {
      for (const candidate of decision.command.candidates) undecided.delete(candidate);
      accept(decision.command, context, plan);
    } else {
      undecided.delete(decision.candidate);
      if (decision.deferral) defer(decision.candidate, decision.deferral);
      if (decision.deferral && reservations.forkCount > forkCount) {
        plan.simulated.push(decision.candidate.machine);
        simulatedCount++;
      }
    }
    ({ forkCount } = reservations);
    if (budget.commandCount <= 0 || simulatedCount >= maxSimulatedCount) break;
  }
  if (method.needsPodsToConfirm) return;
  const isSurgeFull = budget.commandCount <= 0;
  for (const [index, candidate] of [...undecided].entries()) {
    defer(candidate, waitFor(index === 0 && isSurgeFull ? NEXT_IN_TURN : IN_QUEUE));
  }
}

/** In the order in which they are tried: a node whose drain has failed waits behind the others. */
function listCandidates(method: DisruptionMethod, context: PlanningContext): PoolNode[] {
  const getTries = (node: PoolNode): number => findDrainBackoff(node, method.reason)?.tries ?? 0;
  return context
    .listIdleNodes()
    .filter((node) => method.isCandidate(node, context.poolSnapshot, context.state))
    .filter((node) => !(method.isForSaving && isHeldForRebuild(node, context)))
    .sort((a, b) => getTries(a) - getTries(b) || a.machine.server.id - b.machine.server.id);
}

/** The checks that every method shares, none of which needs pods. */
function createGate(
  { reason, isVoluntary }: DisruptionMethod,
  { poolSnapshot, state }: PlanningContext,
): (candidate: PoolNode) => Deferral | undefined {
  const now = state.clock.now();
  let poolWaits: { window?: Deferral; rollout?: Deferral } | undefined;
  return (candidate) => {
    const blocker = findNodeBlocker(candidate, reason);
    if (blocker) return blockOn(blocker);
    const backoff = toBackoffWait(findDrainBackoff(candidate, reason), now);
    if (backoff || !isVoluntary) return backoff;
    poolWaits ??= {
      window: findWindowWait(poolSnapshot.pool, now),
      rollout:
        toBackoffWait(findLaunchBackoff(poolSnapshot), now) ?? findRolloutWait(poolSnapshot, state),
    };
    // A candidate that has its replacement, and has not failed, has begun already.
    const hasBegun =
      !candidate.marks.backoff &&
      poolSnapshot.unassigned.some(({ replaces }) => replaces === candidate.machine.server.id);
    return (
      (candidate.machine.dead ? undefined : poolWaits.rollout) ??
      (hasBegun ? undefined : poolWaits.window)
    );
  };
}

function accept(command: DisruptionCommand, context: PlanningContext, plan: DisruptionPlan): void {
  const { budget, view } = context;
  context.reservations.reserve(command);
  context.planned.push(command);
  for (const { machine } of command.candidates) plan.deferrals.delete(machine);
  for (const source of command.replacements) {
    if (source.kind === 'reuse') context.unassigned.delete(source.machine);
  }
  budget.commandCount--;
  if (hasCompletingPods(command.candidates, view)) budget.completionWaitCount--;
}

function planSurplus(context: PlanningContext, plan: DisruptionPlan): void {
  for (const machine of context.unassigned) {
    const decision = decideTemporary(machine, context) ?? decideSurplus(machine, context);
    if (decision.kind === 'drain') accept(decision.command, context, plan);
    else if (decision.kind === 'promote') plan.promotions.push(decision.machine);
    else if (decision.kind === 'discard') plan.discards.push(decision.machine);
    else plan.deferrals.set(machine, { reason: 'surplus', ...decision.deferral });
  }
}
