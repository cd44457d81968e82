// Pods by topology domain, for inter-pod affinity and topology spread.
import { getLabel } from './label-selector.ts';
import type { SchedulingNode } from './node-info.ts';
import { matchesNodeSelector } from './node-selector.ts';
import type { SpreadConstraint } from './pod-constraints.ts';
import type { PodInfo } from './pod-info.ts';
import type { ClusterSnapshot, PlacedPod } from './snapshot.ts';
import { findBlockingTaints } from './tolerations.ts';

/** By the value of a topology label. There is no entry for `undefined`, the lack of the label. */
export type DomainMap<T> = ReadonlyMap<string | undefined, T>;

export function groupByDomain(
  pods: readonly PlacedPod[],
  topologyKey: string,
): DomainMap<PlacedPod[]> {
  const domains = Map.groupBy(pods, ({ node }) => getLabel(node.labels, topologyKey));
  domains.delete(undefined);
  return domains;
}

export interface SpreadState {
  readonly constraint: SpreadConstraint;
  /** The count of matching pods in each eligible domain that has any. */
  readonly podCounts: DomainMap<number>;
  /** The skew with the pod added to `domain`. */
  getSkew(domain: string): number;
}

export function hasTopologyKeys(
  node: SchedulingNode,
  constraints: readonly SpreadConstraint[],
): boolean {
  return constraints.every(
    ({ topologyKey, mode }) => mode === 'default' || Object.hasOwn(node.labels, topologyKey),
  );
}

/** A Node counts only if it has the topology keys of all `constraints`. */
export function computeSpread(
  pod: PodInfo,
  constraints: readonly SpreadConstraint[],
  snapshot: ClusterSnapshot,
): SpreadState[] {
  return constraints.map((constraint) => {
    const { topologyKey, honorsNodeAffinity, honorsTaints, minDomains } = constraint;
    const isEligible = (node: SchedulingNode): boolean =>
      Object.hasOwn(node.labels, topologyKey) &&
      hasTopologyKeys(node, constraints) &&
      (!honorsNodeAffinity ||
        pod.constraints.nodeSelectors.every((each) => matchesNodeSelector(each, node))) &&
      (!honorsTaints || findBlockingTaints(pod.tolerations, node.taints).length === 0);

    const podCounts = new Map<string | undefined, number>();
    for (const { pod: other, node } of snapshot.findPods(constraint)) {
      // For an empty selector, the scheduler counts only nominated pods.
      if (constraint.selector?.length === 0 && (other.nodeName || !other.nominatedNodeName))
        continue;
      if (other.isTerminating || !isEligible(node)) continue;
      const domain = node.labels[topologyKey];
      podCounts.set(domain, (podCounts.get(domain) ?? 0) + 1);
    }
    const computeMinCount = (): number => {
      const hasEmptyDomain = snapshot
        .listNodes()
        .some(({ node }) => !podCounts.has(node.labels[topologyKey]) && isEligible(node));
      return hasEmptyDomain || podCounts.size < minDomains ? 0 : Math.min(...podCounts.values());
    };
    const selfCount = snapshot.matchesPodQuery(constraint, pod) ? 1 : 0;
    let minCount: number | undefined;
    return {
      constraint,
      podCounts,
      getSkew: (domain) =>
        (podCounts.get(domain) ?? 0) + selfCount - (minCount ??= computeMinCount()),
    };
  });
}
