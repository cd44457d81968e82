// Plans the replacement of one node: by none, by a leftover replacement, or by a purchase.
import { isAlive } from '../fleet/capacity/minimum.ts';
import type { Machine } from '../fleet/state/machine.ts';
import { outdatedReason } from '../fleet/state/outdated.ts';
import type { ReplacementReason } from '../fleet/state/replacement.ts';
import { countOnce } from '../fleet/state/replacements.ts';
import type { ResolvedOffering } from '../hetzner/resolve-pool.ts';
import { findLaunchBackoff, hasCompletingPods, toBackoffWait } from './budget.ts';
import type { Decision } from './methods/method.ts';
import { canBuy, canHoldPods, describeRefusal, listOfferings } from './offerings.ts';
import { findOutage } from './outage-guard.ts';
import { findTemporaryLimit, planRebuild, shouldRebuild } from './plan-rebuild.ts';
import type { PlanningContext } from './planning-context.ts';
import { getPodRole } from './pod-roles.ts';
import { simulateCommand } from './simulate-command.ts';
import { hasFailedPods } from './surplus.ts';
import {
  blockOn,
  waitFor,
  type Deferral,
  type DisruptionCommand,
  type PoolNode,
  type ReplacementSource,
} from './types.ts';
import { findWorkloadBlocker } from './validate.ts';

/** Dead nodes go first. Those with pods that run to completion go last, so that they hold up no other. */
export function* replaceEach(
  reason: ReplacementReason,
  candidates: readonly PoolNode[],
  context: PlanningContext,
): Iterable<Decision> {
  const getRank = (candidate: PoolNode): number =>
    candidate.machine.dead ? -1 : Number(hasCompletingPods([candidate], context.view));
  const ranked = Map.groupBy(candidates, getRank);
  for (const rank of [-1, 0, 1]) {
    for (const candidate of ranked.get(rank) ?? []) yield replaceNode(reason, candidate, context);
  }
}

function replaceNode(
  reason: ReplacementReason,
  candidate: PoolNode,
  context: PlanningContext,
): Decision {
  const offerings = listOfferings(candidate, context);
  const isRebuild = shouldRebuild(reason, candidate, context);
  const createCommand = (...replacements: ReplacementSource[]): DisruptionCommand => ({
    reason,
    pool: candidate.pool,
    candidates: [candidate],
    replacements,
    isRebuild,
  });
  const outcome =
    findPrecondition(reason, candidate, context) ??
    (isRebuild ? planRebuild : planRemoval)(createCommand(), candidate, context) ??
    planReuse(createCommand, candidate, offerings, context) ??
    (isRebuild ? findTemporaryLimit(context) : undefined) ??
    planPurchase(createCommand, candidate, offerings, context);
  return 'step' in outcome ? { candidate, deferral: outcome } : { command: outcome };
}

type CommandFactory = (source: ReplacementSource) => DisruptionCommand;

function findPrecondition(
  reason: ReplacementReason,
  candidate: PoolNode,
  { budget, poolSnapshot, state, view }: PlanningContext,
): Deferral | undefined {
  const { machine, node } = candidate;
  if (reason !== 'requested' && !node.ready) {
    if (!machine.dead) return waitFor('until its Node is Ready, or is known to be dead');
    const outage = findOutage(candidate, poolSnapshot, state);
    if (outage) return blockOn(outage);
  }
  const blocker = findWorkloadBlocker(candidate, reason, view);
  if (blocker) return blockOn(blocker);
  if (budget.completionWaitCount <= 0 && hasCompletingPods([candidate], view)) {
    return waitFor('while other nodes wait for their pods to finish');
  }
  return undefined;
}

/** An empty node above `min` needs no replacement. */
function planRemoval(
  command: DisruptionCommand,
  { machine, node }: PoolNode,
  context: PlanningContext,
): DisruptionCommand | Deferral | undefined {
  const { view } = context;
  const isEmpty = view.getNodePods(node.name).every((pod) => {
    // A StatefulSet waits for the name of a terminating pod, on a dead Node for ever.
    const hasLeft = pod.isTerminating && !(machine.dead && pod.controller?.kind === 'StatefulSet');
    return hasLeft || ['daemon', 'node-bound'].includes(getPodRole(pod, view));
  });
  if (!isEmpty || !keepsMinimum(command, context, ({ phase }) => phase.name !== 'failed'))
    return undefined;
  const isSafeNow = keepsMinimum(command, context, ({ phase }) => phase.name === 'ready');
  return isSafeNow ? command : waitFor("until its pool's other servers are Ready");
}

/** Whether the machines that `counts` accepts still make the pool's `min` once every command has run. */
function keepsMinimum(
  command: DisruptionCommand,
  { planned, poolSnapshot, state }: PlanningContext,
  counts: (machine: Machine) => boolean,
): boolean {
  const commands = [...poolSnapshot.commands, ...planned, command];
  const leaving = new Set<Machine>(
    commands.flatMap(({ candidates }) => candidates.map(({ machine }) => machine)),
  );
  const isStaying = (machine: Machine): boolean =>
    isAlive(machine) && !leaving.has(machine) && counts(machine);
  const { pool } = poolSnapshot;
  return (
    countOnce(pool.name, state.store, isStaying) + command.replacements.length >= pool.plan.pool.min
  );
}

function planReuse(
  createCommand: CommandFactory,
  candidate: PoolNode,
  offerings: readonly ResolvedOffering[],
  context: PlanningContext,
): DisruptionCommand | undefined {
  const { pool } = candidate;
  const { poolSnapshot, state, unassigned } = context;
  if (toBackoffWait(findLaunchBackoff(poolSnapshot), state.clock.now())) return undefined;
  for (const machine of unassigned) {
    if (!machine.server || machine === candidate.machine || outdatedReason(machine, pool)) continue;
    const offering = pool.offeringOf(machine.spec);
    const isOwn = machine.replaces === candidate.machine.server.id;
    const isUsable =
      poolSnapshot.nodes.get(machine)?.node.ready === true || (isOwn && !machine.dead);
    if (!offering || !offerings.includes(offering) || !isUsable) continue;
    if (hasFailedPods(machine, context)) continue;
    const isLocal = offering.location === candidate.machine.spec.location;
    if (
      candidate.machine.dead &&
      !isLocal &&
      !canHoldPods(offering, candidate, ['movable'], context)
    )
      continue;
    const command = createCommand({ kind: 'reuse', machine });
    if (!simulateCommand(command, context)) return command;
  }
  return undefined;
}

function planPurchase(
  createCommand: CommandFactory,
  candidate: PoolNode,
  offerings: readonly ResolvedOffering[],
  context: PlanningContext,
): DisruptionCommand | Deferral {
  const { poolSnapshot, state } = context;
  const backoff = toBackoffWait(findLaunchBackoff(poolSnapshot), state.clock.now());
  if (backoff) return backoff;
  const [preferred] = offerings;
  if (!preferred) {
    return blockOn({
      detail: `pool ${candidate.pool.name} has no serverType that is sold`,
      action: 'Edit serverType',
    });
  }
  const available = offerings.filter((offering) => canBuy(offering, candidate, context));
  if (available.length === 0) return describeRefusal(preferred, candidate, context);

  let deferral: Deferral | undefined;
  for (const offering of rankBySize(available, candidate, context)) {
    const command = createCommand({ kind: 'purchase', offering });
    const objection = simulateCommand(command, context);
    if (!objection) return command;
    deferral ??= objection;
  }
  const soldOut = offerings.find(
    (offering) =>
      !available.includes(offering) && canHoldPods(offering, candidate, ['movable'], context),
  );
  const hasFittingType = available.some((offering) =>
    canHoldPods(offering, candidate, ['movable'], context),
  );
  if (soldOut && !hasFittingType) return describeRefusal(soldOut, candidate, context);
  return deferral ?? describeRefusal(preferred, candidate, context);
}

/**
 * First the offerings that hold all of the node's pods, then those that hold the essential ones, and
 * last the largest of each location, which needs the cluster's free capacity too.
 */
function* rankBySize(
  offerings: readonly ResolvedOffering[],
  candidate: PoolNode,
  context: PlanningContext,
): Iterable<ResolvedOffering> {
  const remaining = new Set(offerings);
  // Offerings of one location and architecture differ only in size, which cannot mend a failed simulation.
  const tried = new Set<string>();
  const getKind = ({ location, hardware }: ResolvedOffering): string =>
    `${location}/${hardware?.architecture ?? ''}`;
  for (const roles of [['movable', 'placeholder', 'completing'], ['movable']] as const) {
    for (const offering of remaining) {
      if (!canHoldPods(offering, candidate, roles, context)) continue;
      remaining.delete(offering);
      tried.add(getKind(offering));
      yield offering;
    }
  }
  const getCores = ({ hardware }: ResolvedOffering): number => hardware?.cores ?? 0;
  for (const offering of [...remaining].sort((a, b) => getCores(b) - getCores(a))) {
    // Nothing simulates a dead node's pods, and their volumes cannot leave its location.
    const isStranding =
      candidate.machine.dead && offering.location !== candidate.machine.spec.location;
    if (tried.has(getKind(offering)) || isStranding) continue;
    tried.add(getKind(offering));
    yield offering;
  }
}
