// What keeps a node although its removal would lower the bill: a saving never costs availability.
import { SAFE_TO_EVICT, type ClusterPod } from '../../kubernetes/objects/pod.ts';
import type { DrainMark } from '../../nodes/marks.ts';
import { formatPodName } from '../../scheduling/pod-info.ts';
import type { ClusterView } from '../cluster-view.ts';
import { findSurgeDeployment, listPodsByRole } from '../pod-roles.ts';
import type { Blocker, PoolNode } from '../types.ts';
import { findNodeBlocker, findWorkloadBlocker } from '../validate.ts';

/** Whether evicting `pod` before its successor is ready leaves its workload with no ready pod. */
export function requiresOverlap(pod: ClusterPod, view: ClusterView, mark?: DrainMark): boolean {
  const key = view.getWorkloadKey(pod);
  if (!key || pod.isPlaceholder || pod.safeToEvict === 'true') return false;
  const serving = view.getWorkloadPods(key).filter((each) => view.isServing(each));
  if (pod.detached) return serving.every((each) => each.detached);
  const desiredCount = view.getDesiredCount(key) ?? Infinity;
  // A drain waits for the workload to regain this count before it evicts the last ready pod.
  const expectedCount = Math.min(mark?.readyCounts?.[key] ?? serving.length, desiredCount);
  return desiredCount > 0 && expectedCount <= 1;
}

export function describeOutage(pod: ClusterPod): Blocker {
  return {
    detail: `moving the pod ${formatPodName(pod)} would leave its workload with no ready pod`,
    action: `Add a replica, or annotate the pod with ${SAFE_TO_EVICT}: "true"`,
  };
}

/** Checked when a command is planned, and again in each round of its drain. */
export function findOutageRisk({ node, marks }: PoolNode, view: ClusterView): Blocker | undefined {
  const pod = listPodsByRole(node.name, 'movable', view).find(
    (each) => !findSurgeDeployment(each, view) && requiresOverlap(each, view, marks.drain),
  );
  return pod && describeOutage(pod);
}

export function findRunningJob({ node }: PoolNode, view: ClusterView): Blocker | undefined {
  const [pod] = listPodsByRole(node.name, 'completing', view);
  return pod && { detail: `the pod ${formatPodName(pod)} runs to completion` };
}

/** Only a surge opens a budget that allows no disruption. */
function findClosedBudget({ node }: PoolNode, view: ClusterView): Blocker | undefined {
  for (const pod of listPodsByRole(node.name, 'movable', view)) {
    const budget = view.findBudgets(pod).find(({ disruptionsAllowed }) => disruptionsAllowed === 0);
    if (!budget || findSurgeDeployment(pod, view)) continue;
    return {
      detail: `the PodDisruptionBudget ${budget.name} allows no eviction of the pod ${formatPodName(pod)}`,
    };
  }
  return undefined;
}

/** Why the node can be no candidate, wherever its pods would go. */
export function findConsolidationBlocker(node: PoolNode, view: ClusterView): Blocker | undefined {
  if (!node.node.ready) return { detail: 'its Node is not Ready' };
  return (
    findNodeBlocker(node, 'underutilized') ??
    findWorkloadBlocker(node, 'underutilized', view) ??
    findRunningJob(node, view) ??
    findOutageRisk(node, view) ??
    findClosedBudget(node, view)
  );
}
