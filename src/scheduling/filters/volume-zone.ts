import { resolveClaim } from '../claims.ts';
import { matchesNodeSelector } from '../node-selector.ts';
import { TOPOLOGY_LABELS } from '../storage.ts';
import type { Filter } from './filter.ts';

/** A volume's zone and region labels restrict it. `__` separates the values of one label. */
export const filterVolumeZone: Filter = ({ claims }, { objects }) => {
  const volumes = claims
    .flatMap((claim) => resolveClaim(claim, objects).volume ?? [])
    .filter(({ topologyLabels }) => Object.keys(topologyLabels).length > 0);
  if (volumes.length === 0) return undefined;
  return ({ node }, failures) => {
    if (!TOPOLOGY_LABELS.keys().some((key) => key in node.labels)) return;
    for (const { name, topologyLabels } of volumes) {
      const matchExpressions = Object.entries(topologyLabels).map(([key, value]) => ({
        key: key in node.labels ? key : (TOPOLOGY_LABELS.get(key) ?? key),
        operator: 'In',
        values: value.split('__'),
      }));
      const selector = { source: `the volume ${name}`, terms: [{ matchExpressions }] };
      if (!matchesNodeSelector(selector, node))
        failures.push({ kind: 'volume-topology', selector, node });
    }
  };
};
