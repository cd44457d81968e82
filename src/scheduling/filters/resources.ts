import type { Filter } from './filter.ts';

/** The pod count is the resource `pods`, of which each pod requests 1. */
export const filterResources: Filter = ({ requests }) => {
  const nonZeroRequests = [...requests].filter(([, amount]) => amount > 0);
  return (info, failures) => {
    for (const [resource, requested] of nonZeroRequests) {
      const allocatable = info.node.allocatable[resource] ?? 0;
      const used = info.requested.get(resource) ?? 0;
      if (requested > allocatable - used)
        failures.push({ kind: 'resources', resource, requested, used, allocatable });
    }
  };
};
