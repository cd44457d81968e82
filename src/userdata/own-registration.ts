// The labels and taints that the user's own user-data registers a Node with.
import { reservedProblem, splitPair, syntaxProblem } from '../config/labels.ts';
import { checkTaint, parseTaint } from '../config/taints.ts';
import type { LabelsAndTaints } from '../pools/description.ts';
import { POOL_LABEL, pickLabels } from '../pools/labels.ts';
import type { Pool } from '../pools/pool.ts';
import { isStartupTaint, taintIdentity, type StartupTaintConfig } from '../pools/taints.ts';
import { findKubeadmTaints } from './kubeadm-taints.ts';

/** The names in k3s and RKE2, and in the kubelet. */
const LABEL_OPTION = 'node-labels?';
const TAINT_OPTION = '(?:node-taint|register-with-taints)';

const BLOCK_KEYWORD =
  /(?<=(?:^|[;&|]|\bthen|\belse|\bdo|\{%-?)[ \t]{0,80})(?:(if|case)\s|(?:fi|esac|endif)\b)/gm;

/** A download that succeeds, or a program that is not installed yet: true on every new server. */
const ALWAYS_TRUE_CONDITION = /^if\s+(curl|wget|!\s*command -v)\s/;

/** Takes `key=value` and `key=value:Effect` items. Omits any that is computed, invalid or ambiguous. */
export function parseRegistration(
  labelItems: readonly string[],
  taintItems: readonly string[],
): LabelsAndTaints {
  const labels = labelItems.filter((item) => item.includes('=')).map(splitPair);
  const taints = taintItems.map((item) => checkTaint(parseTaint(item)));
  return {
    labels: Object.fromEntries(
      omitAmbiguous(labels, ({ key }) => key)
        .filter(({ key, value }) => !syntaxProblem(key, value))
        .map(({ key, value }) => [key, value]),
    ),
    taints: omitAmbiguous(
      taints.filter((taint) => typeof taint !== 'string'),
      taintIdentity,
    ),
  };
}

/** Keeps one item for each identity, and none where their values differ. */
function omitAmbiguous<T extends { value: string }>(
  items: readonly T[],
  getIdentity: (item: T) => string,
): T[] {
  return [...Map.groupBy(items, getIdentity).values()]
    .filter((group) => new Set(group.map(({ value }) => value)).size === 1)
    .flatMap((group) => group.slice(0, 1));
}

/** Finds them in the flags and config files that `text` sets unconditionally. */
export function findRegistration(text: string): LabelsAndTaints {
  const unconditional = removeConditionalBlocks(text);
  const plain = unconditional
    .replaceAll('\\\n', ' ')
    .replaceAll(String.raw`\n`, '\n')
    .replace(/\\?["']/g, '');
  // A value such as NODE_ZONE that a `sed` command names is a placeholder.
  const placeholders = new Set(
    text
      .match(/\bsed\s.*/g)
      ?.join()
      .match(/[A-Z][A-Z_]{2,}/g),
  );
  const splitItems = (lists: string[]): string[] =>
    lists
      .flatMap((list) => list.split(','))
      .map((item) => item.trim())
      .filter((item) => !item.match(/[A-Z][A-Z_]{2,}/g)?.some((word) => placeholders.has(word)));
  return parseRegistration(
    splitItems(findOptionValues(plain, LABEL_OPTION)),
    splitItems([...findOptionValues(plain, TAINT_OPTION), ...findKubeadmTaints(unconditional)]),
  );
}

function findOptionValues(text: string, option: string): string[] {
  const findAll = (pattern: string): string[] =>
    Array.from(text.matchAll(new RegExp(pattern, 'g')), ([, value = '']) => value);
  const key = String.raw`(?<![\w-])${option}\+?: *`;
  return [
    // `--name value`, `name=value`, `name: value`, and kubeadm's `name: name, value: value`.
    ...findAll(
      String.raw`(?:--${option}\s+|\b${option}(?:=|,?\s+value: *)|${key})(?!\[)([^\s;)}\]]+)`,
    ),
    ...findAll(String.raw`${key}\[([^[\]]*)\]`),
    ...findAll(String.raw`${key}((?:\n\s*- .*)+)`).flatMap((list) => list.split(/\n *- /)),
  ];
}

/** One script may serve several roles, so a taint inside `if` or `case` may not apply to this pool. */
function removeConditionalBlocks(text: string): string {
  const outerTexts: string[] = [];
  let [current, position] = ['', 0];
  for (const { 1: opener, index } of text.matchAll(BLOCK_KEYWORD)) {
    current += text.slice(position, index);
    position = index;
    if (opener) outerTexts.push(current);
    const kept = ALWAYS_TRUE_CONDITION.test(current) ? current.split(/\b(?:else|elif)\b/)[0] : '';
    current = opener ? '' : (outerTexts.pop()?.concat(kept ?? '') ?? current);
  }
  return outerTexts.join('') + current + text.slice(position);
}

/** The part of `own` that a template lacks, and that the pool could declare. */
export function omitDeclared(
  own: LabelsAndTaints,
  pool: Pick<Pool, 'name' | 'zoneLabel' | 'labels' | 'nodeLabels' | 'taints'>,
  config: StartupTaintConfig,
): LabelsAndTaints {
  const labelKeys = new Set([POOL_LABEL, ...Object.keys({ ...pool.labels, ...pool.nodeLabels })]);
  const taintIdentities = new Set(pool.taints.map(taintIdentity));
  return {
    labels: pickLabels(
      own.labels,
      (key, value) => !labelKeys.has(key) && !reservedProblem(key, value, 'node', pool),
    ),
    taints: own.taints.filter(
      (taint) => !taintIdentities.has(taintIdentity(taint)) && !isStartupTaint(taint, config),
    ),
  };
}
