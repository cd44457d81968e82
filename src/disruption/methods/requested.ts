import { REPLACE } from '../../nodes/marks.ts';
import { replaceEach } from '../replace-node.ts';
import type { DisruptionMethod } from './method.ts';

/** A person has annotated the Node. */
export const requested: DisruptionMethod = {
  reason: 'requested',
  isVoluntary: false,
  isCandidate: ({ node }) => node.annotations[REPLACE] === 'true',
  computeCommands: (candidates, context) => replaceEach('requested', candidates, context),
};
