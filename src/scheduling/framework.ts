// The filters and scores of the scheduler's default profile.
import type { FilterFailure } from './failure.ts';
import { filterDeclaredFeatures } from './filters/declared-features.ts';
import type { Filter } from './filters/filter.ts';
import { filterHostPorts } from './filters/host-ports.ts';
import { filterPodAffinity, filterPodAntiAffinity } from './filters/inter-pod-affinity.ts';
import { filterNodeAffinity } from './filters/node-affinity.ts';
import { filterNodeName } from './filters/node-name.ts';
import { filterResources } from './filters/resources.ts';
import { filterSchedulingGates } from './filters/scheduling-gates.ts';
import { filterTaints } from './filters/taints.ts';
import { filterTopologySpread } from './filters/topology-spread.ts';
import { filterUnschedulable } from './filters/unschedulable.ts';
import { filterUnsupported } from './filters/unsupported.ts';
import { filterVolumeBinding } from './filters/volume-binding.ts';
import { filterVolumeCount } from './filters/volume-count.ts';
import { filterVolumeRestrictions } from './filters/volume-restrictions.ts';
import { filterVolumeZone } from './filters/volume-zone.ts';
import type { NodeInfo } from './node-info.ts';
import type { PodInfo } from './pod-info.ts';
import { scoreInterPodAffinity } from './scores/inter-pod-affinity.ts';
import { scoreNodeAffinity, scoreTaints } from './scores/node-preferences.ts';
import { scoreBalancedAllocation, scoreLeastAllocated } from './scores/resources.ts';
import type { Scorer } from './scores/scorer.ts';
import { scoreTopologySpread } from './scores/topology-spread.ts';
import type { ClusterSnapshot } from './snapshot.ts';

/** The order decides which failure of a Node is reported first. */
const FILTERS: readonly Filter[] = [
  filterUnsupported,
  filterSchedulingGates,
  filterUnschedulable,
  filterNodeName,
  filterNodeAffinity,
  filterTaints,
  filterDeclaredFeatures,
  filterVolumeRestrictions,
  filterVolumeBinding,
  filterVolumeZone,
  filterHostPorts,
  filterResources,
  filterVolumeCount,
  filterTopologySpread,
  filterPodAffinity,
  filterPodAntiAffinity,
];

const SCORER_WEIGHTS: ReadonlyMap<Scorer, number> = new Map([
  [scoreTaints, 3],
  [scoreNodeAffinity, 2],
  [scoreTopologySpread, 2],
  [scoreInterPodAffinity, 2],
  [scoreLeastAllocated, 1],
  [scoreBalancedAllocation, 1],
]);

type FitCheck = (info: NodeInfo) => FilterFailure[];

function prepareFilters(snapshot: ClusterSnapshot, pod: PodInfo): FitCheck {
  const checks = FILTERS.flatMap((filter) => filter(pod, snapshot) ?? []);
  return (info) => {
    const failures: FilterFailure[] = [];
    for (const check of checks) check(info, failures);
    return failures;
  };
}

/**
 * Checks `pod`, which must be on no Node of `snapshot`, until the snapshot changes. A Node must
 * pass both without and with the pending pods of equal or higher priority that are nominated to it.
 */
export function prepareFitCheck(snapshot: ClusterSnapshot, pod: PodInfo): FitCheck {
  const runFilters = prepareFilters(snapshot, pod);
  const nominatedPods = Map.groupBy(
    snapshot.pendingPods.filter(
      (other) => other.nominatedNodeName && other.priority >= pod.priority && other.uid !== pod.uid,
    ),
    ({ nominatedNodeName }) => nominatedNodeName,
  );
  return (info) => {
    const { name } = info.node;
    const failures = runFilters(info);
    const nominated = nominatedPods.get(name);
    if (failures.length > 0 || !nominated) return failures;
    const fork = snapshot.fork();
    for (const other of nominated) fork.addPod(other, name);
    return prepareFilters(fork, pod)(fork.requireNode(name));
  };
}

/** The total score of each of the feasible `nodes`. */
export function scoreNodes(
  snapshot: ClusterSnapshot,
  pod: PodInfo,
  nodes: readonly NodeInfo[],
): number[] {
  const totals = nodes.map(() => 0);
  for (const [scorer, weight] of SCORER_WEIGHTS) {
    scorer(pod, nodes, snapshot)?.forEach((score, index) => {
      totals[index] = (totals[index] ?? 0) + score * weight;
    });
  }
  return totals;
}
