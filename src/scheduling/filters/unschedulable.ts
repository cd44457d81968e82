import { toleratesCordon } from '../pod-info.ts';
import type { Filter } from './filter.ts';

export const filterUnschedulable: Filter = (pod) => {
  if (toleratesCordon(pod)) return undefined;
  return ({ node }, failures) => {
    if (node.cordoned) failures.push({ kind: 'unschedulable' });
  };
};
