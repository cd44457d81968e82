import { getLabel } from '../label-selector.ts';
import { isRequiredTerm } from '../pod-constraints.ts';
import { groupByDomain } from '../topology.ts';
import { normalizeScores, type Scorer } from './scorer.ts';

/** The scheduler's default hardPodAffinityWeight. */
const REQUIRED_AFFINITY_WEIGHT = 1;

export const scoreInterPodAffinity: Scorer = (pod, nodes, snapshot) => {
  const states = [
    ...pod.constraints.affinityTerms
      .filter((term) => !isRequiredTerm(term))
      .map((term) => ({ term, domains: groupByDomain(snapshot.findPods(term), term.topologyKey) })),
    ...snapshot
      .findTermsSelecting(pod, (term) => !term.isAnti || !isRequiredTerm(term))
      .map(({ term, owners }) => ({ term, domains: groupByDomain(owners, term.topologyKey) })),
  ];
  if (states.length === 0) return undefined;
  const sums = nodes.map(({ node }) =>
    states.reduce(
      (sum, { term: { topologyKey, isAnti, weight = REQUIRED_AFFINITY_WEIGHT }, domains }) => {
        const podCount = domains.get(getLabel(node.labels, topologyKey))?.length ?? 0;
        return sum + podCount * (isAnti ? -weight : weight);
      },
      0,
    ),
  );
  const min = Math.min(...sums);
  return normalizeScores(sums.map((sum) => sum - min));
};
