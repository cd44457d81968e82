import type { V1LabelSelector } from '@kubernetes/client-node';
import type { Labels } from '../pools/labels.ts';

export interface Requirement {
  readonly key: string;
  /** In, NotIn, Exists or DoesNotExist. For Nodes, also Gt or Lt. */
  readonly operator: string;
  readonly values?: readonly string[];
}

/** Every requirement must match. An empty list matches everything, and `undefined` nothing. */
export type LabelSelector = readonly Requirement[] | undefined;

export function readLabelSelector(raw: V1LabelSelector | undefined): LabelSelector {
  return raw
    ? [...toRequirements(raw.matchLabels ?? {}), ...(raw.matchExpressions ?? [])]
    : undefined;
}

export function toRequirements(labels: Labels): Requirement[] {
  return Object.entries(labels).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
}

export function getLabel(labels: Labels, key: string): string | undefined {
  return Object.hasOwn(labels, key) ? labels[key] : undefined;
}

export function matchesLabelSelector(selector: LabelSelector, labels: Labels): boolean {
  return selector?.every((each) => matchesRequirement(each, getLabel(labels, each.key))) ?? false;
}

export function matchesRequirement(
  { operator, values = [] }: Requirement,
  value: string | undefined,
): boolean {
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  if (operator === 'In') return values.includes(value);
  if (operator === 'Gt' || operator === 'Lt')
    return compareIntegers(value, operator, values[0] ?? '');
  return operator === 'NotIn' ? !values.includes(value) : operator === 'Exists';
}

/** False unless `value` and `bound` are both integers. */
export function compareIntegers(value: string, operator: 'Gt' | 'Lt', bound: string): boolean {
  if (![value, bound].every((text) => /^[+-]?\d{1,19}$/.test(text))) return false;
  return operator === 'Gt' ? BigInt(value) > BigInt(bound) : BigInt(value) < BigInt(bound);
}

export function formatRequirement({ key, operator, values = [] }: Requirement): string {
  const list = values.map((value) => value || '""').join(', ');
  if (operator === 'In') return values.length === 1 ? `${key}=${list}` : `${key} in (${list})`;
  if (operator === 'NotIn') return `${key} not in (${list})`;
  if (operator === 'Gt' || operator === 'Lt')
    return `${key} ${operator === 'Gt' ? '>' : '<'} ${list}`;
  return `${operator === 'Exists' ? 'the' : 'no'} label ${key}`;
}

export function formatLabelSelector(selector: LabelSelector): string {
  if (!selector) return 'no selector';
  return [...new Set(selector.map(formatRequirement))].join(', ') || 'any labels';
}
