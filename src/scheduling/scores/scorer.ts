import type { NodeInfo } from '../node-info.ts';
import type { PodInfo } from '../pod-info.ts';
import type { ClusterSnapshot } from '../snapshot.ts';

export const MAX_SCORE = 100;

/** A score from 0 to MAX_SCORE for each of the feasible `nodes`, or undefined if all are equal. */
export type Scorer = (
  pod: PodInfo,
  nodes: readonly NodeInfo[],
  snapshot: ClusterSnapshot,
) => number[] | undefined;

/** Scales non-negative `values` so that the largest is MAX_SCORE. Undefined if all are 0. */
export function normalizeScores(values: readonly number[]): number[] | undefined {
  const max = Math.max(...values);
  return max === 0 ? undefined : values.map((value) => Math.floor((MAX_SCORE * value) / max));
}
