import { matchesNodeSelector } from '../node-selector.ts';
import type { Filter } from './filter.ts';

export const filterNodeAffinity: Filter =
  ({ constraints }) =>
  ({ node }, failures) => {
    for (const selector of constraints.nodeSelectors) {
      if (!matchesNodeSelector(selector, node))
        failures.push({ kind: 'node-affinity', selector, node });
    }
  };
