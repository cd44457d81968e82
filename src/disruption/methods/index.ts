import type { FleetState } from '../../fleet/context.ts';
import type { ReplacementReason } from '../../fleet/state/replacement.ts';
import type { PoolSnapshot } from '../pool-snapshot.ts';
import type { PoolNode } from '../types.ts';
import { empty, fallback, underutilized } from './consolidation.ts';
import { expired } from './expired.ts';
import type { DisruptionMethod } from './method.ts';
import { outdated } from './outdated.ts';
import { reclaim } from './reclaim.ts';
import { requested } from './requested.ts';
import { unhealthy } from './unhealthy.ts';

/** Most urgent first. A node goes to the first method that gives it a command. */
export const METHODS: readonly DisruptionMethod[] = [
  requested,
  unhealthy,
  empty,
  outdated,
  expired,
  fallback,
  reclaim,
  underutilized,
];

export function isForSaving(reason: ReplacementReason): boolean {
  return METHODS.some((method) => method.reason === reason && method.isForSaving);
}

export function findMethod(
  node: PoolNode,
  snapshot: PoolSnapshot,
  state: FleetState,
): DisruptionMethod | undefined {
  const methods = METHODS.filter((method) => method.isCandidate(node, snapshot, state));
  return methods.find(({ hidesDeferrals }) => !hidesDeferrals) ?? methods.at(-1);
}
