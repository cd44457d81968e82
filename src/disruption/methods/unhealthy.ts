import { replaceEach } from '../replace-node.ts';
import type { DisruptionMethod } from './method.ts';

export const unhealthy: DisruptionMethod = {
  reason: 'unhealthy',
  isVoluntary: false,
  isCandidate: ({ machine, pool }) =>
    machine.dead !== undefined && pool.plan.pool.replace.when.includes('unhealthy'),
  computeCommands: (candidates, context) => replaceEach('unhealthy', candidates, context),
};
