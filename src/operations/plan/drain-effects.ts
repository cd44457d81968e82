// What a drain would meet, which the planner leaves to the executor to find out.
import { findBudgetRefusal } from '../../disruption/budget-refusal.ts';
import type { ClusterView } from '../../disruption/cluster-view.ts';
import { findSurgeDeployment } from '../../disruption/pod-roles.ts';
import type { Blocker } from '../../disruption/types.ts';
import type { ClusterPod } from '../../kubernetes/objects/pod.ts';
import type { Moves } from './simulated-cluster.ts';
import type { Outage } from './types.ts';

/** Present when a PodDisruptionBudget would refuse an eviction until the drain times out. */
export function findBudgetBlocker(moves: Moves, view: ClusterView): Blocker | undefined {
  for (const [pod, move] of moves) {
    const refusal = findBudgetRefusal(pod, move, view);
    if (refusal) return refusal;
  }
  return undefined;
}

/** Also for a drain that a budget blocks, since that evicts the other pods before it times out. */
export function* listOutages(moves: Moves, view: ClusterView): Iterable<Outage> {
  for (const [pod, move] of moves) {
    if (move.canOverlap || pod.runsToCompletion || !view.isServing(pod)) continue;
    const workload = view.getWorkloadKey(pod);
    if (!workload || findBudgetRefusal(pod, move, view)) continue;
    const hasOtherPod = view
      .getWorkloadPods(workload)
      .some((each) => each !== pod && view.isServing(each));
    if (!hasOtherPod) yield { workload, cause: describeOutage(pod, workload, view) };
  }
}

function describeOutage(pod: ClusterPod, key: string, view: ClusterView): string {
  const workload = view.getWorkload(key);
  if (findSurgeDeployment(pod, view)) return 'no node can run a second pod beside its only one';
  if (workload?.kind !== 'Deployment') return 'it has one ready pod';
  return workload.maySurge
    ? 'it has one ready pod, and its volume, quota or budget allows no second one'
    : 'it has one ready pod, and its strategy allows no second one';
}
