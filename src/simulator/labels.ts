import { invalidInput } from './api-error.ts';

export type Labels = Record<string, string>;

const NAME = /^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i;
const PREFIX = /^(?=.{1,253}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/i;

function isKey(key: string): boolean {
  const slash = key.indexOf('/');
  return NAME.test(key.slice(slash + 1)) && (slash < 0 || PREFIX.test(key.slice(0, slash)));
}

export function areValidLabels(labels: Labels): boolean {
  return Object.entries(labels).every(
    ([key, value]) =>
      isKey(key) && !key.startsWith('hetzner.cloud/') && (value === '' || NAME.test(value)),
  );
}

/** Terms are joined by commas: `k`, `!k`, `k=v`, `k==v`, `k!=v`, `k in (v,w)`, `k notin (v,w)`. */
export function compileSelector(selector: string): (labels: Labels) => boolean {
  const terms = selector.split(/,(?![^(]*\))/).map((term) => compileTerm(term.trim()));
  return (labels) => terms.every((holds) => holds(labels));
}

function compileTerm(term: string): (labels: Labels) => boolean {
  const [, not, key = '', operator, value = '', setOperator, set] =
    /^(!?)([\w./-]+)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w.,\s-]*)\))?$/.exec(term) ??
    [];
  const hasValues = Boolean(operator ?? setOperator);
  if (!isKey(key) || (not && hasValues)) {
    throw invalidInput('label_selector', 'invalid label selector');
  }
  const values = new Set((set ?? value).split(',').map((each) => each.trim()));
  const isNegated = not === '!' || operator === '!=' || setOperator === 'notin';
  return (labels) =>
    isNegated !== (Object.hasOwn(labels, key) && (!hasValues || values.has(labels[key] ?? '')));
}

/** Labels that the selector matches. */
export function labelsMatching(selector: string): Labels {
  const wanted = selector.matchAll(
    /(?:^|,)\s*([\w./-]+)\s*(?:==?\s*([\w.-]*)|\sin\s*\(\s*([\w.-]*)[^)]*\))?\s*(?=,(?![^(]*\))|$)/g,
  );
  return Object.fromEntries(
    [...wanted].map(([, key = '', value, first]) => [key, value ?? first ?? '']),
  );
}
