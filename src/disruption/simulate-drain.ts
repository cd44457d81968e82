// Whether the scheduler will place a candidate's pods elsewhere.
import type { ClusterPod } from '../kubernetes/objects/pod.ts';
import { describeFailure, type FilterFailure } from '../scheduling/failure.ts';
import { isRequiredTerm } from '../scheduling/pod-constraints.ts';
import { createSuccessor, formatPodName } from '../scheduling/pod-info.ts';
import { simulateScheduling } from '../scheduling/simulate.ts';
import type { ClusterView } from './cluster-view.ts';
import {
  findSurgeDeployment,
  getDetachedLabels,
  getPodRole,
  sortForEviction,
} from './pod-roles.ts';
import { isUncreated, type Snapshot } from './baseline.ts';
import type { Blocker, PoolNode } from './types.ts';

/** The pods that need capacity elsewhere, in the order of their eviction. */
export function listMovablePods({ node }: PoolNode, view: ClusterView): ClusterPod[] {
  return selectMovablePods(view.getNodePods(node.name), view);
}

/** As `listMovablePods`, for the pods that a simulation has on a Node. */
export function selectMovablePods(pods: readonly ClusterPod[], view: ClusterView): ClusterPod[] {
  const movable = pods.filter((pod) => !pod.isTerminating && getPodRole(pod, view) === 'movable');
  // A detached pod's successor exists already, and a pod without a controller gets none.
  return sortForEviction(
    movable.filter((pod) => pod.controller && !pod.detached),
    view,
  );
}

export interface Move {
  readonly successor: ClusterPod;
  readonly nodeName: string;
  /** Whether the successor can start while the pod still runs. */
  readonly canOverlap: boolean;
  /** Whether it fits only then, as when the pod keeps the candidate from being an empty spread domain. */
  readonly mustOverlap: boolean;
}

export type DrainResult =
  | { readonly moves: ReadonlyMap<ClusterPod, Move>; readonly blocker?: undefined }
  | { readonly moves?: undefined; readonly blocker: Blocker };

/**
 * Moves the pods one at a time, as a drain does, and changes `snapshot`. The candidates stay in it,
 * since a cordoned Node still counts as a spread domain. A failure is described for `explainFor`.
 */
export function simulateDrain(
  snapshot: Snapshot,
  pods: readonly ClusterPod[],
  view: ClusterView,
  explainFor: readonly string[] = [],
): DrainResult {
  const moves = new Map<ClusterPod, Move>();
  for (const pod of pods) {
    const shortage =
      findPlaceholderShortage(snapshot, pod, view) ?? findUnmetAffinity(snapshot, pod);
    if (shortage) return { blocker: describeShortage(pod, shortage, explainFor) };
    const successor = createSuccessor(pod);
    const overlapNodeName = simulateOverlap(snapshot, pod, successor, view);
    snapshot.removePod(pod);
    const canOverlap = overlapNodeName !== undefined;
    const unblocked = snapshot.pendingPods.filter((pending) => areRelated(snapshot, pod, pending));
    if (canOverlap && !pod.hasInterPodConstraints && unblocked.length === 0) {
      moves.set(pod, { successor, nodeName: overlapNodeName, canOverlap, mustOverlap: false });
      continue;
    }
    // A pending pod that this one kept off the other nodes is ahead of the successor in the queue.
    if (unblocked.length > 0) {
      snapshot.removePod(successor);
      simulateScheduling(snapshot, unblocked);
    }
    const { placements, unschedulable } = simulateScheduling(snapshot, [successor]);
    if (canOverlap && !placements.has(successor)) snapshot.addPod(successor, overlapNodeName);
    const nodeName = placements.get(successor) ?? overlapNodeName;
    if (nodeName === undefined) {
      return {
        blocker: describeShortage(pod, unschedulable[0]?.failures ?? new Map(), explainFor),
      };
    }
    moves.set(pod, { successor, nodeName, canOverlap, mustOverlap: !placements.has(successor) });
  }
  return { moves };
}

/** Whether a constraint of either pod selects the other. */
function areRelated(snapshot: Snapshot, a: ClusterPod, b: ClusterPod): boolean {
  const selects = (
    { hasInterPodConstraints, constraints }: ClusterPod,
    other: ClusterPod,
  ): boolean =>
    hasInterPodConstraints &&
    [...constraints.affinityTerms, ...constraints.spreadConstraints].some((query) =>
      snapshot.matchesPodQuery(query, other),
    );
  return selects(a, b) || selects(b, a);
}

/** The Nodes' failures, if the pod fits only by preempting a placeholder and may not do that. */
function findPlaceholderShortage(
  snapshot: Snapshot,
  pod: ClusterPod,
  view: ClusterView,
): ReadonlyMap<string, FilterFailure> | undefined {
  const staying = view.placeholders.filter(
    ({ priority }) => !pod.mayPreempt || priority >= pod.priority,
  );
  if (staying.length === 0) return undefined;
  const fork = snapshot.fork();
  for (const placeholder of staying) {
    if (fork.getNode(placeholder.nodeName)) fork.addPod(placeholder, placeholder.nodeName);
    else simulateScheduling(fork, [placeholder]);
  }
  return findFailures(fork, pod);
}

/** The Nodes' failures, if the pod's affinity holds only through pods that are terminating, or do not exist yet. */
function findUnmetAffinity(
  snapshot: Snapshot,
  pod: ClusterPod,
): ReadonlyMap<string, FilterFailure> | undefined {
  const absent = pod.constraints.affinityTerms
    .filter((term) => isRequiredTerm(term) && !term.isAnti)
    .flatMap((term) => snapshot.findPods(term))
    .filter((placed) => placed.pod.isTerminating || isUncreated(placed.pod));
  if (absent.length === 0) return undefined;
  const fork = snapshot.fork();
  for (const placed of absent) fork.removePod(placed.pod);
  return findFailures(fork, pod);
}

function findFailures(
  fork: Snapshot,
  pod: ClusterPod,
): ReadonlyMap<string, FilterFailure> | undefined {
  fork.removePod(pod);
  return simulateScheduling(fork, [createSuccessor(pod)]).unschedulable[0]?.failures;
}

/** Places `successor` while `pod` runs detached, if its Deployment allows that. Returns its Node's name. */
function simulateOverlap(
  snapshot: Snapshot,
  pod: ClusterPod,
  successor: ClusterPod,
  view: ClusterView,
): string | undefined {
  if (!findSurgeDeployment(pod, view)) return undefined;
  // A constraint with `matchLabelKeys: [pod-template-hash]` no longer counts a detached pod.
  const host = pod.hasInterPodConstraints && snapshot.findNodeOfPod(pod);
  if (host) snapshot.addPod({ ...pod, labels: getDetachedLabels(pod) }, host.node.name);
  return simulateScheduling(snapshot, [successor]).placements.get(successor);
}

function describeShortage(
  pod: ClusterPod,
  failures: ReadonlyMap<string, FilterFailure>,
  explainFor: readonly string[],
): Blocker {
  const failure =
    explainFor.map((name) => failures.get(name)).find(Boolean) ??
    failures.values().find(({ kind }) => kind !== 'unschedulable') ??
    failures.values().next().value;
  return {
    detail: `no other node can run the pod ${formatPodName(pod)}${failure ? `: ${describeFailure(failure)}` : ''}`,
    action:
      failure?.kind === 'topology-spread'
        ? 'A cordoned Node still counts as a spread domain. Set nodeTaintsPolicy: Honor on the constraint, or raise maxSkew'
        : "Free capacity, raise the pool's max, or drain the Node yourself",
  };
}
