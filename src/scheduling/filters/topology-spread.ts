import { getLabel } from '../label-selector.ts';
import { computeSpread } from '../topology.ts';
import type { Filter } from './filter.ts';

export const filterTopologySpread: Filter = (pod, snapshot) => {
  const constraints = pod.constraints.spreadConstraints.filter(({ mode }) => mode === 'required');
  if (constraints.length === 0) return undefined;
  const states = computeSpread(pod, constraints, snapshot);
  return ({ node }, failures) => {
    for (const state of states) {
      const { constraint } = state;
      const domain = getLabel(node.labels, constraint.topologyKey);
      if (domain === undefined) {
        failures.push({ kind: 'topology-label', topologyKey: constraint.topologyKey });
        continue;
      }
      const skew = state.getSkew(domain);
      if (skew > constraint.maxSkew) failures.push({ kind: 'topology-spread', constraint, skew });
    }
  };
};
