import type { FleetState } from '../../fleet/context.ts';
import type { ReplacementReason } from '../../fleet/state/replacement.ts';
import type { ClusterView } from '../cluster-view.ts';
import type { PlanningContext } from '../planning-context.ts';
import type { PoolSnapshot } from '../pool-snapshot.ts';
import type { Blocker, Deferral, DisruptionCommand, PoolNode } from '../types.ts';

export type Decision =
  | { readonly command: DisruptionCommand }
  /** Without a deferral, the pods have shown that the node is no candidate after all. */
  | { readonly command?: undefined; readonly candidate: PoolNode; readonly deferral?: Deferral };

type NodePredicate = (node: PoolNode, snapshot: PoolSnapshot, state: FleetState) => boolean;

/** One reason to disrupt nodes. It reads snapshots, and changes nothing outside its context. */
export interface DisruptionMethod {
  readonly reason: ReplacementReason;
  /** Whether it waits for the pool's window, and for the health of earlier replacements. */
  readonly isVoluntary: boolean;
  /** Whether a candidate is shown only once `computeCommands` has confirmed it by its pods. */
  readonly needsPodsToConfirm?: boolean;
  /** Whether every node of a pool is its candidate, so that one without a command is not reported. */
  readonly hidesDeferrals?: boolean;
  /** Whether it only saves money, and so must never evict a workload's last ready pod. */
  readonly isForSaving?: boolean;
  /** Checked in each round of a running command, which it rolls back with a backoff. */
  readonly findDrainBlocker?: (
    node: PoolNode,
    view: ClusterView,
    state: FleetState,
  ) => Blocker | undefined;
  /** It must not need pods, since those are watched only while there is a candidate. */
  readonly isCandidate: NodePredicate;
  /** Whether a command that has begun is still wanted for this node. Default: `isCandidate`. */
  readonly isStillCandidate?: NodePredicate;
  /**
   * The planner takes decisions one at a time, and stops when the pool's budget is spent. It
   * reserves each command's capacity in `context` before it asks for the next.
   */
  computeCommands(candidates: readonly PoolNode[], context: PlanningContext): Iterable<Decision>;
}
