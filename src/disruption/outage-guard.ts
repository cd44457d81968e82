// A Node that seems dead may only be cut off, with its pods and its disk intact.
import type { FleetState } from '../fleet/context.ts';
import { DURATIONS } from '../fleet/durations.ts';
import { hashServerLaunch } from '../fleet/state/launch-history.ts';
import { getLaunchDate, type ServerMachine } from '../fleet/state/machine.ts';
import { outdatedReason } from '../fleet/state/outdated.ts';
import { findCandidate } from '../fleet/state/replacements.ts';
import type { PoolSnapshot } from './pool-snapshot.ts';
import type { Blocker, PoolNode } from './types.ts';
import { OVERRIDE } from './validate.ts';

const MAX_UNHEALTHY_SHARE = 1 / 5;

/** Present while a dead node must not be deleted, since the cause is probably not its own. */
export function findOutage(
  candidate: PoolNode,
  snapshot: PoolSnapshot,
  state: FleetState,
): Blocker | undefined {
  if (isFromUndoneEdit(candidate, snapshot)) return undefined;
  return findClusterOutage(state) ?? findPoolOutage(listFailures(snapshot, state), snapshot, state);
}

/**
 * As `findOutage`, for a dead node that keeps its pool from growing. Nodes that have died in turn,
 * each bought after the one before had failed, are no outage. Nor are those of a bad launch.
 */
export function findSimultaneousOutage(
  candidate: PoolNode,
  snapshot: PoolSnapshot,
  state: FleetState,
): Blocker | undefined {
  if (isFromUndoneEdit(candidate, snapshot)) return undefined;
  const clusterOutage = findClusterOutage(state);
  if (clusterOutage || isFromBadLaunch(candidate, snapshot)) return clusterOutage;
  const { dead } = candidate.machine;
  const simultaneous = listFailures(snapshot, state).filter(
    ({ createdAt, failedAt }) =>
      createdAt <= (dead?.since ?? 0) && failedAt >= getLaunchDate(candidate.machine),
  );
  return findPoolOutage(simultaneous, snapshot, state);
}

export function findClusterOutage(state: FleetState): Blocker | undefined {
  if (!state.isNodeOutage()) return undefined;
  return { detail: "many of the cluster's Nodes are not Ready", action: OVERRIDE };
}

interface Failure {
  readonly createdAt: number;
  readonly failedAt: number;
  /** False for one that has been deleted. */
  readonly machine?: ServerMachine;
}

/** Every Node that is not Ready, and the dead ones that were replaced a short time ago. */
function listFailures(snapshot: PoolSnapshot, state: FleetState): Failure[] {
  const now = state.getRemoteDate();
  const failures: Failure[] = [];
  for (const poolNode of snapshot.nodes.values()) {
    const { machine, node } = poolNode;
    const createdAt = getLaunchDate(machine);
    const isBooting = machine.phase.name !== 'ready' && now - createdAt < DURATIONS.longestBoot;
    if (!node.ready && !isBooting && !isFromUndoneEdit(poolNode, snapshot)) {
      failures.push({ createdAt, failedAt: node.notReadySince ?? now, machine });
    }
    const candidate = findCandidate(machine, state.store);
    const hasReplacedDeadNode =
      machine.stored.replacesDeadNode && !(candidate && snapshot.nodes.has(candidate));
    if (hasReplacedDeadNode && now - createdAt < DURATIONS.recentFailure) {
      failures.push({ createdAt: 0, failedAt: createdAt - DURATIONS.deadNode });
    }
  }
  const deletedAt = state.store.listDeadDeletions(snapshot.pool.name);
  return [...failures, ...deletedAt.map((failedAt) => ({ createdAt: 0, failedAt }))];
}

/** Of the pool as it was when its last Node failed, or making up for the dead would get them deleted. */
function findPoolOutage(
  failures: readonly Failure[],
  { nodes }: PoolSnapshot,
  { store }: FleetState,
): Blocker | undefined {
  const lastFailedAt = Math.max(...failures.map(({ failedAt }) => failedAt));
  const working = [...nodes.values()].filter(
    ({ machine, node }) =>
      node.ready && getLaunchDate(machine) <= lastFailedAt && !findCandidate(machine, store),
  );
  const poolSize = working.length + failures.length;
  if (failures.length <= Math.ceil(poolSize * MAX_UNHEALTHY_SHARE)) return undefined;
  return {
    detail: 'over a fifth of its pool is unhealthy, which indicates an outage',
    action: OVERRIDE,
  };
}

/** Whether the server was launched with settings that its pool has since gone back from. */
function isFromUndoneEdit({ machine, pool }: PoolNode, { nodes }: PoolSnapshot): boolean {
  const { serverType, location } = machine.spec;
  const offering = pool.resolved.offerings.find(
    (each) => each.serverType === serverType && each.location === location,
  );
  if (!offering || !outdatedReason(machine, pool)) return false;
  const ownHash = hashServerLaunch(machine);
  const { launchHashes, launchHistory } = pool;
  const before = launchHistory.slice(
    0,
    Math.max(
      0,
      launchHistory.findLastIndex((each) => each.has(ownHash)),
    ),
  );
  if (before.some((each) => !each.isDisjointFrom(launchHashes))) return true;
  // After a restart, only the servers say which launch came before.
  return nodes.keys().some((other) => {
    if (!other.server) return false;
    if (hashServerLaunch(other) === ownHash)
      return launchHashes.has(other.stored.replacedLaunch ?? '');
    return other.server.id < machine.server.id && !outdatedReason(other, pool);
  });
}

/** Whether the server died young, with settings that have since been edited and that no node worked with. */
function isFromBadLaunch({ machine, pool }: PoolNode, { nodes }: PoolSnapshot): boolean {
  const lifetime = (machine.dead?.since ?? Infinity) - getLaunchDate(machine);
  if (lifetime > DURATIONS.longestBoot + DURATIONS.probation || !outdatedReason(machine, pool))
    return false;
  const ownHash = hashServerLaunch(machine);
  return !nodes.values().some(({ machine: other, node }) => {
    const { replacedLaunch, replacesDeadNode } = other.stored;
    const hasReplacedWorkingNode =
      other.replaces !== undefined && replacedLaunch === ownHash && !replacesDeadNode;
    return hasReplacedWorkingNode || (node.ready && hashServerLaunch(other) === ownHash);
  });
}
