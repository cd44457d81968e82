import type { Filter } from './filter.ts';

export const filterDeclaredFeatures: Filter = ({ constraints: { requiredFeatures } }) => {
  if (requiredFeatures.length === 0) return undefined;
  return ({ node }, failures) => {
    for (const feature of requiredFeatures) {
      if (!node.declaredFeatures.includes(feature))
        failures.push({ kind: 'declared-feature', feature });
    }
  };
};
