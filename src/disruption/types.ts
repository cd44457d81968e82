import type { ServerMachine } from '../fleet/state/machine.ts';
import type { PoolState } from '../fleet/state/pool.ts';
import type { ReplacementProgress, ReplacementReason } from '../fleet/state/replacement.ts';
import type { ResolvedOffering } from '../hetzner/resolve-pool.ts';
import type { ClusterNode } from '../kubernetes/node.ts';
import type { Marks } from '../nodes/marks.ts';

/** A server of ours that has joined, with its Node as last seen. */
export interface PoolNode {
  readonly machine: ServerMachine;
  readonly node: ClusterNode;
  readonly marks: Marks;
  readonly pool: PoolState;
}

/** Where a command gets one of its replacements. */
export type ReplacementSource =
  | { readonly kind: 'purchase'; readonly offering: ResolvedOffering }
  /** A replacement that an earlier command has left behind. */
  | { readonly kind: 'reuse'; readonly machine: ServerMachine };

/** Moves the pods of N candidates to M replacements and the rest of the cluster. M may be 0. */
export interface DisruptionCommand {
  readonly reason: ReplacementReason;
  readonly pool: PoolState;
  /** In the order in which they are drained. */
  readonly candidates: readonly PoolNode[];
  readonly replacements: readonly ReplacementSource[];
  /** Whether its candidate's server is rebuilt, and not deleted. Its replacements are then temporary. */
  readonly isRebuild?: boolean;
}

export type Progress = Omit<ReplacementProgress, 'reason'>;

/** Why a candidate cannot be disrupted, and what a person can do about it. */
export type Blocker = Pick<Progress, 'detail' | 'action' | 'retryAt'>;

/** A candidate that gets no command now. `waiting` ends by itself, and `blocked` may need a person. */
export type Deferral = Blocker & { readonly step: 'waiting' | 'blocked' };

export const waitFor = (detail: string, retryAt?: number): Deferral => ({
  step: 'waiting',
  detail,
  retryAt,
});

export const blockOn = (blocker: Blocker): Deferral => ({ step: 'blocked', ...blocker });
