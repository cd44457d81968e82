import type { Labels } from '../pools/labels.ts';
import {
  formatRequirement,
  getLabel,
  matchesRequirement,
  type Requirement,
} from './label-selector.ts';

export const HOSTNAME_LABEL = 'kubernetes.io/hostname';
export const ZONE_LABEL = 'topology.kubernetes.io/zone';
export const NAME_FIELD = 'metadata.name';

export interface NodeSelectorTerm {
  readonly matchExpressions?: readonly Requirement[];
  readonly matchFields?: readonly Requirement[];
}

/** A Node must match one of the terms. */
export interface Selector {
  /** Its origin, for messages. For example, `nodeSelector`. */
  readonly source: string;
  readonly terms: readonly NodeSelectorTerm[];
}

export interface LabelledNode {
  readonly name: string;
  readonly labels: Labels;
}

const isEmptyTerm = ({ matchExpressions, matchFields }: NodeSelectorTerm): boolean =>
  !matchExpressions?.length && !matchFields?.length;

function findUnmatchedRequirements(term: NodeSelectorTerm, node: LabelledNode): Requirement[] {
  const { matchExpressions = [], matchFields } = term;
  const unmatched = matchExpressions.filter(
    (each) => !matchesRequirement(each, getLabel(node.labels, each.key)),
  );
  if (matchFields)
    unmatched.push(...matchFields.filter((each) => !matchesRequirement(each, node.name)));
  return unmatched;
}

export function matchesNodeSelectorTerm(term: NodeSelectorTerm, node: LabelledNode): boolean {
  return !isEmptyTerm(term) && findUnmatchedRequirements(term, node).length === 0;
}

export function matchesNodeSelector({ terms }: Selector, node: LabelledNode): boolean {
  return terms.some((term) => matchesNodeSelectorTerm(term, node));
}

/** One message for each unmatched requirement of the nearest term. `describeLabel` gives the Node's side. */
export function describeSelectorMismatch(
  { source, terms }: Selector,
  node: LabelledNode,
  describeLabel: (key: string) => string,
): string[] {
  const mismatches = terms
    .filter((term) => !isEmptyTerm(term))
    .map((term) => findUnmatchedRequirements(term, node));
  const [nearest] = mismatches.toSorted((a, b) => a.length - b.length);
  if (!nearest) return [`${source} has only empty terms, which match no node`];
  const subject =
    mismatches.length > 1 ? `${source} (the nearest of ${mismatches.length} terms)` : source;
  return nearest.map(
    (each) => `${subject} requires ${formatRequirement(each)}, but ${describeLabel(each.key)}`,
  );
}
