import type { Labels } from '../pools/labels.ts';

/** Whether Hetzner would pick a resource with these labels. */
export function matchesSelector(selector: string, labels: Labels): boolean {
  const terms = selector.match(/(?:[^,(]|\([^)]*\))+/g) ?? [];
  const values = new Map(Object.entries(labels));
  return terms.length > 0 && terms.every((term) => holds(term.trim(), values));
}

function holds(term: string, labels: ReadonlyMap<string, string>): boolean {
  if (term.startsWith('!')) return !labels.has(term.slice(1).trim());
  const [, key, operator, operand = ''] =
    /^([^\s=!]+)\s*(!=|==?|(?<=\s)(?:in|notin))(.*)$/.exec(term) ?? [];
  if (key === undefined) return labels.has(term);
  const isListed = operand
    .replace(/[()]/g, '')
    .split(',')
    .some((value) => value.trim() === labels.get(key));
  return operator === '!=' || operator === 'notin' ? !isListed : isListed;
}
