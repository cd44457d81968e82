// Pure: the next step in draining one cordoned Node.
import { DURATIONS } from '../fleet/durations.ts';
import type { ClusterPod } from '../kubernetes/objects/pod.ts';
import type { Workload } from '../kubernetes/objects/workload.ts';
import type { DrainMark } from '../nodes/marks.ts';
import { formatPodName, toleratesCordon } from '../scheduling/pod-info.ts';
import { MINUTE, SECOND } from '../time/clock.ts';
import type { ClusterView } from './cluster-view.ts';
import { findSurgeDeployment, getEvictionStage, getPodRole, sortForEviction } from './pod-roles.ts';
import type { Blocker, PoolNode } from './types.ts';

/** Evicts the pod or, with `surge`, first has that Deployment start another. */
export interface PodAction {
  readonly pod: ClusterPod;
  readonly surge?: Workload;
}

/** `isStalled` counts toward `drainTimeout`. A wait that is not stalled has an end of its own. */
export type Wait = Blocker & { readonly isStalled: boolean };

export type DrainStep =
  /** The mark must say this before any more pods move. */
  | { readonly kind: 'record'; readonly mark: DrainMark }
  /** `wait` is what holds back the other pods. */
  | { readonly kind: 'move'; readonly actions: readonly PodAction[]; readonly wait: Wait }
  | { readonly kind: 'abort'; readonly blocker: Blocker }
  /** Only pods that run to completion are left to wait for. */
  | { readonly kind: 'await-completion'; readonly wait: Wait }
  | { readonly kind: 'done' };

const waitOnly = (wait: Wait): DrainStep => ({ kind: 'move', actions: [], wait });

/** Moves the pods that other nodes take over. `now` is a date. */
export function planDrainStep(
  { node }: PoolNode,
  mark: DrainMark,
  view: ClusterView,
  now: number,
): DrainStep {
  const pods = view.getNodePods(node.name);
  const leaving = pods.filter(
    (pod) => ['movable', 'placeholder'].includes(getPodRole(pod, view)) && !hasReturned(pod, mark),
  );
  const readyCounts = countReadyPods(leaving, mark, view);
  if (readyCounts) return { kind: 'record', mark: { ...mark, readyCounts } };
  if (now < mark.evictAt) {
    return waitOnly({ detail: 'waiting for load balancer deregistration', isStalled: false });
  }
  if (leaving.length > 0) return planEvictions(leaving, mark, view, now);

  const completing = pods.find((pod) => getPodRole(pod, view) === 'completing');
  if (!completing) return { kind: 'done' };
  const subject = `the pod ${formatPodName(completing)}`;
  if (now - mark.evictAt < DURATIONS.completion) {
    return {
      kind: 'await-completion',
      wait: { detail: `waiting for ${subject} to finish`, isStalled: false },
    };
  }
  const action =
    'Let it finish, or annotate it with cluster-autoscaler.kubernetes.io/safe-to-evict: "true"';
  return { kind: 'abort', blocker: { detail: `${subject} has not finished within a day`, action } };
}

/** The scheduler can put a pod that tolerates the cordon back on the Node. Dates have whole seconds. */
export function hasReturned(pod: ClusterPod, { evictAt }: DrainMark): boolean {
  return pod.createdAt > evictAt - SECOND && toleratesCordon(pod);
}

/** The mark's counts with those of workloads that it lacks. Undefined when it lacks none. */
export function countReadyPods(
  pods: readonly ClusterPod[],
  { readyCounts = {} }: Pick<DrainMark, 'readyCounts'>,
  view: ClusterView,
): Record<string, number> | undefined {
  const added = pods.flatMap((pod) => {
    const key = view.getWorkloadKey(pod);
    const needsSuccessor = getPodRole(pod, view) === 'movable' && !pod.runsToCompletion;
    if (!key || !needsSuccessor || Object.hasOwn(readyCounts, key) || !view.isServing(pod))
      return [];
    return [
      [key, view.getWorkloadPods(key).filter((each) => view.isServing(each)).length] as const,
    ];
  });
  return added.length > 0 ? { ...readyCounts, ...Object.fromEntries(added) } : undefined;
}

function planEvictions(
  pods: readonly ClusterPod[],
  mark: DrainMark,
  view: ClusterView,
  now: number,
): DrainStep {
  const stage = Math.min(...pods.map((pod) => getEvictionStage(pod, view)));
  const due = pods.filter((pod) => getEvictionStage(pod, view) === stage);
  const actions: PodAction[] = [];
  const waits: Wait[] = [];
  for (const pod of sortForEviction(due, view)) {
    const decision = pod.isTerminating
      ? describeTermination(pod, now)
      : decidePodAction(pod, actions, mark, view);
    if ('pod' in decision) actions.push(decision);
    else waits.push(decision);
  }
  const wait = waits.find(({ isStalled }) => !isStalled) ??
    waits[0] ?? { detail: 'its pods are being evicted', isStalled: true };
  return { kind: 'move', actions, wait };
}

export function describeTermination(pod: ClusterPod, now: number): Wait {
  const subject = `the pod ${formatPodName(pod)}`;
  return now < (pod.deletionDeadline ?? Infinity) + MINUTE
    ? { detail: `waiting for ${subject} to terminate`, isStalled: false }
    : {
        detail: `${subject} is still there after its grace period`,
        action: 'Check its finalizers, and the kubelet on its Node',
        isStalled: true,
      };
}

/** `planned` are the actions for the pods before it, which may be carried out together with its own. */
function decidePodAction(
  pod: ClusterPod,
  planned: readonly PodAction[],
  mark: DrainMark,
  view: ClusterView,
): PodAction | Wait {
  const key = view.getWorkloadKey(pod);
  if (!key || pod.isPlaceholder || pod.runsToCompletion) return { pod };
  const workload = view.getWorkload(key);
  const stall = (detail: string): Wait => ({ detail, isStalled: true });
  if (workload?.isRollingOut) return stall(`waiting for the rollout of ${key} to finish`);

  const siblings = view.getWorkloadPods(key).filter((each) => each !== pod);
  const isStaying = (each: ClusterPod): boolean =>
    !each.detached && !planned.some((action) => action.pod === each);
  const otherReadyCount = siblings.filter((each) => view.isServing(each) && isStaying(each)).length;
  const desiredCount = view.getDesiredCount(key) ?? Infinity;
  const awaitNextPod = stall(`waiting for the next pod of ${key} to become ready`);
  if (!view.isServing(pod) || desiredCount === 0) return { pod };
  const expectedCount = Math.min(mark.readyCounts?.[key] ?? 1, desiredCount);
  if (pod.detached) {
    const boundCount = siblings.filter(
      (each) => each.nodeName && !each.isTerminating && !each.detached,
    ).length;
    const hasSuccessor = otherReadyCount > 0 && boundCount >= expectedCount;
    return hasSuccessor || workload?.isOverQuota ? { pod } : awaitNextPod;
  }

  const isRecovering = otherReadyCount + 1 < expectedCount;
  const isLastReady = otherReadyCount === 0;
  const isNextStarting = siblings.some(
    (each) => view.nodes.get(each.nodeName)?.ready && !each.isReady && !each.isTerminating,
  );
  if (isLastReady && (isRecovering || isNextStarting)) return awaitNextPod;
  // A budget that allows nothing while every pod is ready opens only for one more pod.
  const isBudgetClosed =
    otherReadyCount + 1 >= desiredCount &&
    !siblings.some((each) => each.detached) &&
    view.findBudgets(pod).some(({ disruptionsAllowed }) => disruptionsAllowed === 0);
  return isLastReady || isBudgetClosed ? { pod, surge: findSurgeDeployment(pod, view) } : { pod };
}

/** Whether evicting the pod now leaves its Deployment without a ready one, although that may surge. */
export function needsSurge(pod: ClusterPod, view: ClusterView): boolean {
  const siblings = view.getWorkloadPods(view.getWorkloadKey(pod) ?? '');
  return (
    findSurgeDeployment(pod, view) !== undefined &&
    !siblings.some((each) => each.nodeName !== pod.nodeName && view.isServing(each))
  );
}
