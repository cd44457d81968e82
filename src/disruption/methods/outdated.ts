import { outdatedReason } from '../../fleet/state/outdated.ts';
import { replaceEach } from '../replace-node.ts';
import type { DisruptionMethod } from './method.ts';

export const outdated: DisruptionMethod = {
  reason: 'outdated',
  isVoluntary: true,
  isCandidate: ({ machine, pool }) =>
    pool.plan.pool.replace.when.includes('outdated') && outdatedReason(machine, pool) !== undefined,
  computeCommands: (candidates, context) => replaceEach('outdated', candidates, context),
};
