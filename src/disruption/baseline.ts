// The snapshot that every simulation of a drain starts from.
import type { ClusterPod } from '../kubernetes/objects/pod.ts';
import { toSchedulingNode } from '../scheduling/node-info.ts';
import { createSuccessor } from '../scheduling/pod-info.ts';
import { schedulePendingPods, simulateScheduling } from '../scheduling/simulate.ts';
import { ClusterSnapshot } from '../scheduling/snapshot.ts';
import type { ClusterView } from './cluster-view.ts';
import type { PoolNode } from './types.ts';

export type Snapshot = ClusterSnapshot<ClusterPod>;

const uncreatedPods = new WeakSet<ClusterPod>();

/** Whether a baseline only reserves capacity for the pod, which its controller has yet to create. */
export const isUncreated = (pod: ClusterPod): boolean => uncreatedPods.has(pod);

export interface Baseline {
  readonly snapshot: Snapshot;
  /** Whether a pod that a drain has moved is still to be bound. */
  readonly hasUnboundSuccessors: boolean;
}

/** The cluster once its pending pods, and those that our drains have displaced, have taken their capacity. */
export function createBaseline(view: ClusterView, draining: readonly PoolNode[]): Baseline {
  const snapshot = ClusterSnapshot.create({
    ...view.objects,
    nodes: view.nodes.values().map(toSchedulingNode),
    // The scheduler preempts them. `findPlaceholderShortage` covers the pods for which it does not.
    pods: view.objects.pods.filter((pod) => !pod.isPlaceholder),
  });
  for (const node of view.nodes.values())
    if (!node.ready || node.cordoned) snapshot.cordonNode(node.name);

  const expectedCounts = new Map(
    draining.flatMap(({ marks }) => Object.entries(marks.drain?.readyCounts ?? {})),
  );
  const placed = [...schedulePendingPods(snapshot).keys()];
  let hasUnboundSuccessors = placed.some((pod) =>
    expectedCounts.has(view.getWorkloadKey(pod) ?? ''),
  );
  // A controller creates the next pod a moment after an eviction, and a StatefulSet only once the old one is gone.
  for (const [key, readyCount] of expectedCounts) {
    const pods = view.getWorkloadPods(key);
    const leaving = pods.filter((pod) => pod.isTerminating || pod.detached);
    const missingCount = (view.getDesiredCount(key) ?? readyCount) - (pods.length - leaving.length);
    for (const pod of leaving.slice(0, Math.max(0, missingCount))) {
      if (pod.isTerminating) snapshot.removePod(pod);
      const successor = createSuccessor(pod);
      uncreatedPods.add(successor);
      simulateScheduling(snapshot, [successor]);
      hasUnboundSuccessors = true;
    }
  }
  return { snapshot, hasUnboundSuccessors };
}
