import type { Filter } from './filter.ts';

export const filterUnsupported: Filter = ({ constraints: { unsupportedFeatures } }) => {
  if (unsupportedFeatures.length === 0) return undefined;
  return (_, failures) => {
    for (const feature of unsupportedFeatures) failures.push({ kind: 'unsupported', feature });
  };
};
