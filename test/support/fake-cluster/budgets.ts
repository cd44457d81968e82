// PodDisruptionBudgets: their status, and the eviction API's rules.
import { NAMESPACE, getLabels, isServing, isTerminating } from './pod.ts';
import { matchesSelector } from './scheduler.ts';

export const BUDGET_REFUSAL =
  "Kubernetes answered 429: Cannot evict pod as it would violate the pod's disruption budget.";
const TWO_BUDGETS_REFUSAL =
  'Kubernetes answered 500: This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.';

const selectsPod = (budget, pod) => matchesSelector(budget.selector, getLabels(pod));

function computeStatus({ minAvailable, maxUnavailable, ...budget }, allPods) {
  const pods = allPods.filter((pod) => selectsPod(budget, pod));
  // maxUnavailable is relative to the controllers' scale, to which a pod without one adds nothing.
  const workloads = new Set(pods.filter((pod) => pod.controller).map((pod) => pod.workload));
  const scale = workloads.values().reduce((sum, workload) => sum + (workload?.replicas ?? 1), 0);
  const expectedPods = minAvailable === undefined ? scale : pods.length;
  const desiredHealthy = minAvailable ?? Math.max(0, scale - maxUnavailable);
  const currentHealthy = pods.filter(isServing).length;
  const disruptionsAllowed = expectedPods > 0 ? Math.max(0, currentHealthy - desiredHealthy) : 0;
  return { expectedPods, desiredHealthy, currentHealthy, disruptionsAllowed };
}

export function buildRawBudget(budget, pods) {
  const { name, selector, minAvailable, maxUnavailable } = budget;
  return {
    metadata: { name, namespace: NAMESPACE, uid: name, generation: 1 },
    spec: { selector, minAvailable, maxUnavailable },
    status: { observedGeneration: 1, ...computeStatus(budget, pods) },
  };
}

/** The API server's refusal to evict `pod`, if it refuses. */
export function findEvictionRefusal(pod, budgets, pods) {
  if (!pod.node || isTerminating(pod)) return undefined;
  const matching = budgets.filter((budget) => selectsPod(budget, pod));
  if (matching.length === 0) return undefined;
  if (matching.length > 1) return TWO_BUDGETS_REFUSAL;
  const { currentHealthy, desiredHealthy, disruptionsAllowed } = computeStatus(matching[0], pods);
  if (!pod.isReady && desiredHealthy > 0 && currentHealthy >= desiredHealthy) return undefined;
  return disruptionsAllowed > 0 ? undefined : BUDGET_REFUSAL;
}
