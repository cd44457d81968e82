// Pure: whether a candidate is rebuilt in place, and what that means for temporary servers.
import { DURATIONS } from '../fleet/durations.ts';
import { getLaunchDate, type Machine } from '../fleet/state/machine.ts';
import { outdatedReason } from '../fleet/state/outdated.ts';
import { findRebuildOffering, isTemporary, isWorthRebuilding } from '../fleet/state/rebuilds.ts';
import type { ReplacementReason } from '../fleet/state/replacement.ts';
import { listReplacements } from '../fleet/state/replacements.ts';
import { findFailedRebuild, findLaunchBackoff, toBackoffWait } from './budget.ts';
import type { PlanningContext } from './planning-context.ts';
import { simulateCommand } from './simulate-command.ts';
import { decideSurplus, type SurplusDecision } from './surplus.ts';
import { blockOn, waitFor, type Deferral, type DisruptionCommand, type PoolNode } from './types.ts';
import { OVERRIDE } from './validate.ts';

/** The other reasons are there to change a server's type, or to remove it. */
const REBUILD_REASONS: readonly ReplacementReason[] = [
  'outdated',
  'max-age',
  'requested',
  'unhealthy',
  'blocks-growth',
];

export function shouldRebuild(
  reason: ReplacementReason,
  { machine, pool }: PoolNode,
  context: PlanningContext,
): boolean {
  if (!REBUILD_REASONS.includes(reason) || !findRebuildOffering(machine, pool)) return false;
  const { dead, stored } = machine;
  const hasDiedAgain =
    dead !== undefined &&
    stored.replacesDeadNode &&
    stored.rebuiltAt !== undefined &&
    dead.since - getLaunchDate(machine) < DURATIONS.repeatedDeath;
  if (hasDiedAgain && !outdatedReason(machine, pool)) return false;
  if (stored.rebuild || isWorthRebuilding(machine, pool, context.state)) return true;
  // When stock returns in mid-roll, a purchase would leave the pool with its temporary server.
  return hasTemporaryServer(context);
}

function hasTemporaryServer({
  poolSnapshot: { pool, unassigned },
  state,
}: PlanningContext): boolean {
  return unassigned.some((each) => isTemporary(each, pool, state));
}

/** Consolidation would remove a rebuilt server while it is empty, and keep the temporary one. */
export function isHeldForRebuild({ machine }: PoolNode, context: PlanningContext): boolean {
  return machine.stored.rebuild !== undefined || hasTemporaryServer(context);
}

/** `command` has no replacement. Undefined when the candidate's pods need a temporary server. */
export function planRebuild(
  command: DisruptionCommand,
  candidate: PoolNode,
  context: PlanningContext,
): DisruptionCommand | Deferral | undefined {
  const { poolSnapshot, state } = context;
  const { dead, stored } = candidate.machine;
  // Unlike a purchase, a rebuild with a bad edit costs the node, also one that a person has annotated.
  return (
    toBackoffWait(findLaunchBackoff(poolSnapshot), state.clock.now()) ??
    (dead || stored.rebuild ? undefined : findFailedRebuild(poolSnapshot.rebuilds)) ??
    findRepeatedRebuild(command.reason, candidate) ??
    (simulateCommand(command, context) ? undefined : command)
  );
}

/** Present when another rebuild would only repeat the one that has failed. */
export function findRepeatedRebuild(
  reason: ReplacementReason,
  { machine, pool }: PoolNode,
): Deferral | undefined {
  if (!machine.stored.rebuild || outdatedReason(machine, pool) || reason === 'requested')
    return undefined;
  return blockOn({
    detail: "its Node failed after a rebuild with the pool's present settings",
    action: `Fix or undo the edit. ${OVERRIDE}`,
  });
}

/** Present when the pool has `surge` temporary servers already. */
export function findTemporaryLimit(context: PlanningContext): Deferral | undefined {
  const { poolSnapshot, state, plannedPurchaseCount } = context;
  const { pool } = poolSnapshot;
  const count = listReplacements(pool.name, state.store).length + plannedPurchaseCount;
  if (count < pool.plan.pool.replace.surge) return undefined;
  return waitFor('for a rebuild to end, or a temporary server to be deleted');
}

/** A temporary server is kept while rebuilds go on. It is promoted only if its pods fit nowhere else. */
export function decideTemporary(
  machine: Machine,
  context: PlanningContext,
): SurplusDecision | undefined {
  const { planned, poolSnapshot, state } = context;
  const { commands, pool, rebuilds } = poolSnapshot;
  if (!isTemporary(machine, pool, state)) return undefined;
  const isRolling =
    rebuilds.some(({ status }) => status === 'running') ||
    commands.some(({ mark }) => mark.isRebuild) ||
    planned.some(({ isRebuild }) => isRebuild);
  if (isRolling)
    return { kind: 'defer', deferral: waitFor("until its pool's servers are rebuilt") };
  const decision = decideSurplus(machine, context, false);
  // A passing obstacle, such as a pod that is about to be scheduled, must not make it permanent.
  const isJustRebuilt = ({ machine }: PoolNode): boolean =>
    state.getRemoteDate() - (machine.stored.rebuiltAt ?? 0) < DURATIONS.replacementReady;
  return decision.kind === 'drain' ||
    rebuilds.some(({ status }) => status !== 'joined') ||
    poolSnapshot.nodes.values().some(isJustRebuilt)
    ? decision
    : undefined;
}
