import type { Filter } from './filter.ts';

export const filterSchedulingGates: Filter = ({ constraints: { schedulingGates: gates } }) => {
  if (gates.length === 0) return undefined;
  return (_, failures) => failures.push({ kind: 'scheduling-gates', gates });
};
