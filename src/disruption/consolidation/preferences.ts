// The scheduler's soft rules that hold before an exchange must hold after it.
import type { ClusterPod } from '../../kubernetes/objects/pod.ts';
import { formatPodName } from '../../scheduling/pod-info.ts';
import { findViolatedPreferences } from '../../scheduling/simulate.ts';
import { groupByDomain } from '../../scheduling/topology.ts';
import type { Snapshot } from '../baseline.ts';
import type { Blocker } from '../types.ts';

/** A single domain has no skew, so a spread must also keep its pods in up to this many domains. */
const KEPT_DOMAIN_COUNT = 3;

/** Checks the pods of `nodeNames` in `after`. `predecessors` has each moved pod by its successor's uid. */
export function findLostPreference(
  before: Snapshot,
  after: Snapshot,
  nodeNames: Iterable<string>,
  predecessors: ReadonlyMap<string, ClusterPod>,
): Blocker | undefined {
  for (const nodeName of nodeNames) {
    for (const pod of after.requireNode(nodeName).pods.filter(hasPreferences)) {
      const earlier = predecessors.get(pod.uid) ?? pod;
      const earlierNode = before.findNodeOfPod(earlier)?.node;
      if (!earlierNode) continue;
      const lost =
        findViolatedPreferences(after, pod, nodeName).find(
          (key) => !findViolatedPreferences(before, earlier, earlierNode.name).includes(key),
        ) ?? (losesSpreadDomain(pod, before, after) ? 'topologySpread' : undefined);
      if (lost)
        return {
          detail: `the preferred ${lost} of the pod ${formatPodName(pod)} would no longer hold`,
        };
    }
  }
  return undefined;
}

function hasPreferences({ constraints }: ClusterPod): boolean {
  const { preferredNodeTerms, affinityTerms, spreadConstraints } = constraints;
  return (
    preferredNodeTerms.length + affinityTerms.length > 0 ||
    spreadConstraints.some(({ mode }) => mode !== 'default')
  );
}

function losesSpreadDomain(
  { constraints }: ClusterPod,
  before: Snapshot,
  after: Snapshot,
): boolean {
  return constraints.spreadConstraints.some((constraint) => {
    const countDomains = (snapshot: Snapshot): number =>
      Math.min(
        KEPT_DOMAIN_COUNT,
        groupByDomain(snapshot.findPods(constraint), constraint.topologyKey).size,
      );
    return constraint.mode !== 'default' && countDomains(after) < countDomains(before);
  });
}
