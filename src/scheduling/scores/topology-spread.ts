import { getLabel } from '../label-selector.ts';
import { HOSTNAME_LABEL } from '../node-selector.ts';
import { computeSpread, hasTopologyKeys } from '../topology.ts';
import { MAX_SCORE, type Scorer } from './scorer.ts';

export const scoreTopologySpread: Scorer = (pod, nodes, snapshot) => {
  const constraints = pod.constraints.spreadConstraints.filter(({ mode }) => mode !== 'required');
  if (constraints.length === 0) return undefined;
  const scoredNodes = nodes.filter(({ node }) => hasTopologyKeys(node, constraints));
  const states = computeSpread(pod, constraints, snapshot).map(({ constraint, podCounts }) => {
    const { topologyKey, maxSkew } = constraint;
    const domainCount =
      topologyKey === HOSTNAME_LABEL
        ? scoredNodes.length
        : new Set(scoredNodes.map(({ node }) => getLabel(node.labels, topologyKey))).size;
    return { topologyKey, maxSkew, podCounts, weight: Math.log(domainCount + 2) };
  });
  const penalties = nodes.map(({ node }) => {
    if (!hasTopologyKeys(node, constraints)) return undefined;
    let penalty = 0;
    for (const { topologyKey, maxSkew, podCounts, weight } of states) {
      const domain = getLabel(node.labels, topologyKey);
      if (domain !== undefined) penalty += (podCounts.get(domain) ?? 0) * weight + maxSkew - 1;
    }
    return Math.round(penalty);
  });
  const defined = penalties.filter((penalty) => penalty !== undefined);
  const min = Math.min(...defined);
  const max = Math.max(...defined);
  return penalties.map((penalty) => {
    if (penalty === undefined) return 0;
    return max === 0 ? MAX_SCORE : Math.floor((MAX_SCORE * (max + min - penalty)) / max);
  });
};
