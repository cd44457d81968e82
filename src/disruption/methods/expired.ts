import { getLaunchDate } from '../../fleet/state/machine.ts';
import { replaceEach } from '../replace-node.ts';
import type { DisruptionMethod } from './method.ts';

export const expired: DisruptionMethod = {
  reason: 'max-age',
  isVoluntary: true,
  isCandidate: ({ machine, pool }, _, { getRemoteDate }) =>
    getRemoteDate() - getLaunchDate(machine) > (pool.plan.pool.replace.maxAge ?? Infinity),
  computeCommands: (candidates, context) => replaceEach('max-age', candidates, context),
};
