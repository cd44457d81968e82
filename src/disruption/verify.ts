// Pure: what must hold between a Node's drain and the end of its server.
import { DURATIONS } from '../fleet/durations.ts';
import type { ClusterPod } from '../kubernetes/objects/pod.ts';
import type { DrainMark } from '../nodes/marks.ts';
import { formatPodName } from '../scheduling/pod-info.ts';
import type { ClusterView } from './cluster-view.ts';
import {
  describeTermination,
  hasReturned,
  needsSurge,
  type DrainStep,
  type Wait,
} from './drain.ts';
import { getPodRole } from './pod-roles.ts';
import type { PoolNode } from './types.ts';

/**
 * Present until each workload that had ready pods on the Node has as many as before, or as many as
 * it now wants. `stalledFor` is how long nothing has moved.
 */
export function findUnreadyWorkload(
  { node }: PoolNode,
  mark: DrainMark,
  view: ClusterView,
  stalledFor: number,
): Wait | undefined {
  for (const [key, previousCount] of Object.entries(mark.readyCounts ?? {})) {
    const pods = view.getWorkloadPods(key).filter((pod) => !pod.isTerminating);
    const readyCount = pods.filter(
      (pod) => pod.nodeName === node.name || view.isServing(pod),
    ).length;
    // Of a kind that we do not watch, only its controller's silence says that it wants fewer pods.
    const desiredCount =
      view.getDesiredCount(key) ??
      (stalledFor > DURATIONS.successorCreation ? pods.length : Infinity);
    const expectedCount = Math.min(previousCount, desiredCount);
    if (readyCount >= expectedCount) continue;
    return {
      detail: `${key} has ${readyCount} of ${expectedCount} pods ready on other nodes`,
      action:
        stalledFor > DURATIONS.successorCreation ? 'See why its pods are not ready' : undefined,
      isStalled: true,
    };
  }
  return undefined;
}

/** `drainedFor` is how long the Node has had no pods to move. */
export function findAttachedVolumes(
  { node }: PoolNode,
  view: ClusterView,
  drainedFor: number,
): Wait | undefined {
  const usedCount = view.getNodePods(node.name).flatMap((pod) => pod.claims).length;
  if (node.attachedVolumes <= usedCount || drainedFor >= DURATIONS.detach) return undefined;
  return { detail: 'waiting for its volumes to detach', isStalled: false };
}

/** Whether the pod would be on the Node again after any eviction. */
export function isRecurring(pod: ClusterPod, mark: DrainMark, view: ClusterView): boolean {
  const role = getPodRole(pod, view);
  return (
    role === 'node-bound' || (role !== 'daemon' && role !== 'completing' && hasReturned(pod, mark))
  );
}

/** Recurring pods are evicted once, so that their budgets decide. The mark says which ones those were. */
export function planFinalEvictions(
  { node }: PoolNode,
  mark: DrainMark,
  view: ClusterView,
  now: number,
): DrainStep {
  const recurring = view.getNodePods(node.name).filter((pod) => isRecurring(pod, mark, view));
  const last = recurring.find((pod) => !pod.isTerminating && needsSurge(pod, view));
  if (last) {
    const detail = `the scheduler has put the only pod ${formatPodName(last)} back on the Node, since it tolerates the cordon`;
    const action = 'Remove its toleration for node.kubernetes.io/unschedulable, or add a replica';
    return { kind: 'abort', blocker: { detail, action } };
  }
  const { finalPods } = mark;
  if (!finalPods && recurring.length > 0) {
    return { kind: 'record', mark: { ...mark, finalPods: recurring.map(({ uid }) => uid) } };
  }
  const due = recurring.filter(({ uid }) => finalPods?.includes(uid));
  if (due.length === 0) return { kind: 'done' };
  const terminating = due.find((pod) => pod.isTerminating);
  return {
    kind: 'move',
    actions: due.filter((pod) => !pod.isTerminating).map((pod) => ({ pod })),
    wait: terminating
      ? describeTermination(terminating, now)
      : { detail: 'its Node-bound pods are being evicted', isStalled: true },
  };
}
