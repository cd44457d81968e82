import { findSelectedNodeName } from './claims.ts';
import type { FilterFailure } from './failure.ts';
import { prepareFitCheck, scoreNodes } from './framework.ts';
import { getLabel } from './label-selector.ts';
import type { NodeInfo } from './node-info.ts';
import { matchesNodeSelectorTerm } from './node-selector.ts';
import { isRequiredTerm } from './pod-constraints.ts';
import type { PodInfo } from './pod-info.ts';
import type { ClusterSnapshot } from './snapshot.ts';
import { computeSpread, groupByDomain } from './topology.ts';

export interface UnschedulablePod<P extends PodInfo> {
  readonly pod: P;
  /** The first failure of each Node, by Node name. */
  readonly failures: Map<string, FilterFailure>;
}

export interface SchedulingResult<P extends PodInfo> {
  /** The Node name of each placed pod. */
  readonly placements: Map<P, string>;
  readonly unschedulable: UnschedulablePod<P>[];
}

/** `snapshot`, or a fork of it in which `pod` is on no Node. */
function excludePod(snapshot: ClusterSnapshot, pod: PodInfo): ClusterSnapshot {
  if (!snapshot.findNodeOfPod(pod)) return snapshot;
  const fork = snapshot.fork();
  fork.removePod(pod);
  return fork;
}

/** Empty if the scheduler would accept the Node. A pod that is already placed does not count against itself. */
export function checkFit(
  snapshot: ClusterSnapshot,
  pod: PodInfo,
  nodeName: string,
): FilterFailure[] {
  const others = excludePod(snapshot, pod);
  return prepareFitCheck(others, pod)(others.requireNode(nodeName));
}

/** The name of the best Node, or the failures if none is feasible. Of equal Nodes, the first wins. */
function selectNode(
  snapshot: ClusterSnapshot,
  pod: PodInfo,
  isBlocking: (failure: FilterFailure) => boolean,
): string | Map<string, FilterFailure> {
  const check = prepareFitCheck(snapshot, pod);
  const feasible: NodeInfo[] = [];
  const failures = new Map<string, FilterFailure>();
  const { scoredNodeLimit } = snapshot;
  for (const info of scoredNodeLimit ? [...snapshot.listNodes()].reverse() : snapshot.listNodes()) {
    const failure = check(info).find(isBlocking);
    if (failure) failures.set(info.node.name, failure);
    else if (feasible.push(info) === scoredNodeLimit) break;
  }
  const scores = feasible.length > 1 ? scoreNodes(snapshot, pod, feasible) : [0];
  return feasible[scores.indexOf(Math.max(...scores))]?.node.name ?? failures;
}

/** Adds `pods` to `snapshot` in the given order, each on its best feasible Node. Preempts no pod. */
export function simulateScheduling<P extends PodInfo>(
  snapshot: ClusterSnapshot<P>,
  pods: readonly P[],
): SchedulingResult<P> {
  const result: SchedulingResult<P> = { placements: new Map(), unschedulable: [] };
  for (const pod of pods) {
    const selection = selectNode(excludePod(snapshot, pod), pod, () => true);
    if (typeof selection === 'string') {
      snapshot.addPod(pod, selection);
      result.placements.set(pod, selection);
    } else {
      result.unschedulable.push({ pod, failures: selection });
    }
  }
  return result;
}

/** The order of the scheduler's queue: highest priority first, then oldest first. */
function compareQueueOrder(a: PodInfo, b: PodInfo): number {
  return b.priority - a.priority || a.createdAt - b.createdAt;
}

/**
 * Adds the pending pods of `snapshot` to Nodes: first those with a nominated or reserved Node, then
 * the others in queue order. Those that fit nowhere stay in `pendingPods`.
 */
export function schedulePendingPods<P extends PodInfo>(
  snapshot: ClusterSnapshot<P>,
): Map<P, string> {
  const placements = new Map<P, string>();
  const placePod = (pod: P, nodeName: string): void => {
    snapshot.addPod(pod, nodeName);
    placements.set(pod, nodeName);
  };
  for (const pod of snapshot.pendingPods) {
    const nodeName = findSelectedNodeName(pod, snapshot) ?? pod.nominatedNodeName;
    if (nodeName && snapshot.getNode(nodeName)) placePod(pod, nodeName);
  }
  for (const pod of snapshot.pendingPods.toSorted(compareQueueOrder)) {
    // A pod that the model cannot evaluate may still be scheduled, so its capacity is reserved.
    const selection = selectNode(snapshot, pod, ({ kind }) => kind !== 'unsupported');
    if (typeof selection === 'string') placePod(pod, selection);
  }
  return placements;
}

/**
 * The preferred affinity terms and ScheduleAnyway constraints of `pod` that do not hold on the
 * Node. A key, such as `podAntiAffinity[0]`, is the same for a pod and its successor.
 */
export function findViolatedPreferences(
  snapshot: ClusterSnapshot,
  pod: PodInfo,
  nodeName: string,
): string[] {
  const others = excludePod(snapshot, pod);
  const { node } = others.requireNode(nodeName);
  const { preferredNodeTerms, affinityTerms, spreadConstraints } = pod.constraints;
  const checkPodTerms = (isAnti: boolean): boolean[] =>
    affinityTerms
      .filter((term) => term.isAnti === isAnti && !isRequiredTerm(term))
      .map((term) => {
        const domains = groupByDomain(others.findPods(term), term.topologyKey);
        return domains.has(getLabel(node.labels, term.topologyKey)) !== isAnti;
      });
  const preferredSpread = spreadConstraints.filter(({ mode }) => mode === 'preferred');
  const results = {
    nodeAffinity: preferredNodeTerms.map(({ preference }) =>
      matchesNodeSelectorTerm(preference, node),
    ),
    podAffinity: checkPodTerms(false),
    podAntiAffinity: checkPodTerms(true),
    topologySpread: computeSpread(pod, preferredSpread, others).map((state) => {
      const domain = getLabel(node.labels, state.constraint.topologyKey);
      return domain !== undefined && state.getSkew(domain) <= state.constraint.maxSkew;
    }),
  };
  return Object.entries(results).flatMap(([kind, holds]) =>
    holds.flatMap((isSatisfied, index) => (isSatisfied ? [] : `${kind}[${index}]`)),
  );
}
