// When a pool may begin another command: its surge, its window, its backoffs and its replacements' health.
import { createHash } from 'node:crypto';
import type { FleetState } from '../fleet/context.ts';
import { DURATIONS } from '../fleet/durations.ts';
import type { ServerMachine } from '../fleet/state/machine.ts';
import { outdatedReason } from '../fleet/state/outdated.ts';
import type { PoolState } from '../fleet/state/pool.ts';
import type { ReplacementReason } from '../fleet/state/replacement.ts';
import type { Backoff } from '../nodes/marks.ts';
import { openAt } from '../pools/window.ts';
import type { ClusterView } from './cluster-view.ts';
import { getPodRole, listPodsByRole } from './pod-roles.ts';
import type { ActiveCommand, PoolSnapshot } from './pool-snapshot.ts';
import { blockOn, waitFor, type Deferral, type PoolNode } from './types.ts';
import { findUnreadyWorkload } from './verify.ts';

/** How many more commands a pool may begin. */
export interface DisruptionBudget {
  commandCount: number;
  /** Of commands whose candidates have pods that run to completion. */
  completionWaitCount: number;
}

export function computeBudget(
  { pool, commands, rebuilds }: PoolSnapshot,
  view: ClusterView,
): DisruptionBudget {
  const { surge } = pool.plan.pool.replace;
  const counted = commands.filter(({ mark }) => mark.reason !== 'surplus');
  const waiting = counted.filter(({ candidates }) => hasCompletingPods(candidates, view));
  const isDrained = (candidate: PoolNode): boolean =>
    candidate.marks.drain !== undefined &&
    view.getNodePods(candidate.node.name).every((pod) => getPodRole(pod, view) !== 'movable') &&
    !findUnreadyWorkload(candidate, candidate.marks.drain, view, Infinity);
  const idle = waiting.filter(({ candidates }) => candidates.every(isDrained));
  const rebuildCount = rebuilds.filter(({ status }) => status === 'running').length;
  return {
    commandCount: surge - counted.length + idle.length - rebuildCount,
    completionWaitCount: surge - waiting.length,
  };
}

export function hasCompletingPods(candidates: readonly PoolNode[], view: ClusterView): boolean {
  return candidates.some(
    ({ machine, node }) =>
      !machine.dead && listPodsByRole(node.name, 'completing', view).length > 0,
  );
}

/** The window limits when a command begins. One that has begun runs to its end. */
export function findWindowWait({ plan }: PoolState, now: number): Deferral | undefined {
  const { window } = plan.pool.replace;
  const opening = window ? openAt(window, now) : now;
  return opening > now ? waitFor('for the window', opening) : undefined;
}

/** An edit to any of this can be the fix for replacements that fail. */
export function hashLaunchSettings({ revision, resolved }: PoolState): string {
  const imageIds = new Set(resolved.offerings.flatMap(({ image }) => image?.id ?? []));
  const images = [...imageIds].sort((a, b) => a - b);
  const settings = JSON.stringify([revision, images, resolved.network, resolved.firewalls]);
  return createHash('sha256').update(settings).digest('hex').slice(0, 12);
}

/** The latest backoff that a failed replacement has left. It holds for the pool until the next edit. */
export function findLaunchBackoff({ pool, nodes }: PoolSnapshot): Backoff | undefined {
  const backoffs = [...nodes.values()].flatMap(({ marks }) =>
    marks.backoff?.launchSettings ? marks.backoff : [],
  );
  if (backoffs.length === 0) return undefined;
  const launchSettings = hashLaunchSettings(pool);
  return backoffs
    .filter((each) => each.launchSettings === launchSettings)
    .sort((a, b) => b.until - a.until)[0];
}

/** The backoff that a failed drain has left on this node alone. */
export function findDrainBackoff(
  { marks: { backoff } }: PoolNode,
  reason: ReplacementReason,
): Backoff | undefined {
  return backoff?.reason === reason && !backoff.launchSettings ? backoff : undefined;
}

export function toBackoffWait(backoff: Backoff | undefined, now: number): Deferral | undefined {
  if (!backoff || backoff.until <= now) return undefined;
  return blockOn({ detail: backoff.detail, action: backoff.action, retryAt: backoff.until });
}

/** Whether a node with the pool's present settings has stayed Ready for the probation period. */
export function isLaunchProven(
  { pool, nodes }: Pick<PoolSnapshot, 'pool' | 'nodes'>,
  state: FleetState,
): boolean {
  return nodes
    .values()
    .some((each) => hasPassedProbation(each, state) && !outdatedReason(each.machine, pool));
}

export function hasPassedProbation({ node }: PoolNode, state: FleetState): boolean {
  return node.ready && state.getRemoteDate() - (node.readySince ?? 0) >= DURATIONS.probation;
}

/** Present while the replacements made so far give a reason to touch no more working nodes. */
export function findRolloutWait(snapshot: PoolSnapshot, state: FleetState): Deferral | undefined {
  const { commands, nodes } = snapshot;
  const unready = findUnreadyReplacement(snapshot);
  if (unready) return unready;
  const isOnProbation = ({ mark, candidates }: ActiveCommand): boolean =>
    mark.hasProbation && !candidates.some(({ marks }) => marks.drain);
  // Until one has passed, the commands on probation take the places in `surge` by themselves.
  const isWaiting =
    nodes.size > 0 && commands.some(isOnProbation) && isLaunchProven(snapshot, state);
  return isWaiting
    ? waitFor('until the first replacements have been Ready for 2 minutes')
    : undefined;
}

export function findFailedRebuild(rebuilds: PoolSnapshot['rebuilds']): Deferral | undefined {
  const name = rebuilds.find(({ status }) => status === 'failed')?.machine.name;
  if (name === undefined) return undefined;
  return blockOn({ detail: `the rebuild of ${name} has failed`, action: 'Fix or undo the edit' });
}

/** One whose command has ended. */
export function findUnreadyReplacement({
  pool,
  nodes,
  commands,
  unassigned,
  rebuilds,
}: PoolSnapshot): Deferral | undefined {
  const failedRebuild = findFailedRebuild(rebuilds);
  if (failedRebuild) return failedRebuild;
  // Its candidate must be planned again, or the replacement is deleted as surplus and bought twice.
  const isJoining = (machine: ServerMachine): boolean =>
    unassigned.includes(machine) && machine.phase.name !== 'ready' && !machine.dead;
  const unready = nodes
    .values()
    .find(
      ({ machine, node }) =>
        !node.ready &&
        (machine.replaces ?? machine.stored.rebuiltAt) !== undefined &&
        !machine.stored.rebuild &&
        !outdatedReason(machine, pool) &&
        !isJoining(machine) &&
        !commands.some(({ replacements }) => replacements.includes(machine)),
    );
  return (
    unready &&
    blockOn({
      detail: `the earlier replacement ${unready.node.name} is not Ready`,
      action: 'Repair or delete that node, or undo the edit',
    })
  );
}
