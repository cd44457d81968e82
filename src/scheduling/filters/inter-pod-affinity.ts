import { getLabel } from '../label-selector.ts';
import { isRequiredTerm, type AffinityTerm } from '../pod-constraints.ts';
import type { PodInfo } from '../pod-info.ts';
import { groupByDomain } from '../topology.ts';
import type { Filter } from './filter.ts';

export const filterPodAffinity: Filter = (pod, snapshot) => {
  const terms = pod.constraints.affinityTerms.filter(
    (term) => isRequiredTerm(term) && !term.isAnti,
  );
  const [firstTerm] = terms;
  if (!firstTerm) return undefined;
  // The scheduler counts only the pods that match every term.
  const matchesAllTerms = (other: PodInfo): boolean =>
    terms.every((term) => snapshot.matchesPodQuery(term, other));
  const matches = snapshot.findPods(firstTerm).filter((match) => matchesAllTerms(match.pod));
  const states = terms.map((term) => ({ term, domains: groupByDomain(matches, term.topologyKey) }));
  // The first pod of a group with affinity to itself may start in any domain.
  const isFirstOfGroup = states.every(({ domains }) => domains.size === 0) && matchesAllTerms(pod);
  return ({ node }, failures) => {
    for (const { term, domains } of states) {
      const domain = getLabel(node.labels, term.topologyKey);
      if (domain === undefined)
        failures.push({ kind: 'topology-label', topologyKey: term.topologyKey });
      else if (!isFirstOfGroup && !domains.has(domain))
        failures.push({ kind: 'pod-affinity', term });
    }
  };
};

const isRequiredAntiTerm = (term: AffinityTerm): boolean => term.isAnti && isRequiredTerm(term);

/** Checks the terms of the pod against placed pods, and the terms of placed pods against the pod. */
export const filterPodAntiAffinity: Filter = (pod, snapshot) => {
  const states = [
    ...pod.constraints.affinityTerms.filter(isRequiredAntiTerm).map((term) => ({
      kind: 'pod-anti-affinity' as const,
      term,
      domains: groupByDomain(snapshot.findPods(term), term.topologyKey),
    })),
    ...snapshot.findTermsSelecting(pod, isRequiredAntiTerm).map(({ term, owners }) => ({
      kind: 'existing-anti-affinity' as const,
      term,
      domains: groupByDomain(owners, term.topologyKey),
    })),
  ];
  if (states.length === 0) return undefined;
  return ({ node }, failures) => {
    for (const { kind, term, domains } of states) {
      const otherPod = domains.get(getLabel(node.labels, term.topologyKey))?.[0]?.pod;
      if (!otherPod) continue;
      // Replicas exclude each other in both directions, so one failure is enough.
      failures.push({ kind, term, otherPod });
      return;
    }
  };
};
