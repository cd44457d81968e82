import { matchesNodeSelectorTerm } from '../node-selector.ts';
import { toleratesTaint } from '../tolerations.ts';
import { MAX_SCORE, normalizeScores, type Scorer } from './scorer.ts';

export const scoreTaints: Scorer = ({ tolerations }, nodes) => {
  // A feasible Node has no untolerated taint of another effect than PreferNoSchedule.
  const taintCounts = nodes.map(
    ({ node }) => node.taints.filter((taint) => !toleratesTaint(tolerations, taint)).length,
  );
  return normalizeScores(taintCounts)?.map((score) => MAX_SCORE - score);
};

export const scoreNodeAffinity: Scorer = ({ constraints: { preferredNodeTerms } }, nodes) => {
  if (preferredNodeTerms.length === 0) return undefined;
  return normalizeScores(
    nodes.map(({ node }) =>
      preferredNodeTerms.reduce(
        (sum, { weight, preference }) =>
          sum + (matchesNodeSelectorTerm(preference, node) ? weight : 0),
        0,
      ),
    ),
  );
};
