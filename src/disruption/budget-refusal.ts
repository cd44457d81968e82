// Whether a PodDisruptionBudget, as it stands, lets a simulated move happen.
import type { ClusterPod } from '../kubernetes/objects/pod.ts';
import { formatPodName } from '../scheduling/pod-info.ts';
import type { ClusterView } from './cluster-view.ts';
import type { Move } from './simulate-drain.ts';
import type { Blocker } from './types.ts';

/**
 * Present when the budget would refuse the eviction until the drain times out. An operator may open
 * it after the cordon, so this stops only a saving, which can wait.
 */
export function findBudgetRefusal(
  pod: ClusterPod,
  { canOverlap }: Move,
  view: ClusterView,
): Blocker | undefined {
  const [budget] = view.findBudgets(pod);
  if (!budget || budget.disruptionsAllowed > 0 || !view.isServing(pod)) return undefined;
  const { name, currentHealthy, desiredHealthy, expectedPods } = budget;
  // A drain starts one more pod first only if all the others are ready.
  const canSurge = canOverlap && currentHealthy >= expectedPods;
  if (currentHealthy + Number(canSurge) > desiredHealthy) return undefined;
  return {
    detail: `the PodDisruptionBudget ${name} allows no eviction of the pod ${formatPodName(pod)}: ${currentHealthy} of its pods are healthy, and it needs ${desiredHealthy}`,
    action: 'Add a healthy replica, or relax the budget',
  };
}
