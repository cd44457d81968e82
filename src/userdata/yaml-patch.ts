import { isAlias, isMap, isNode, isScalar, type Node, type YAMLMap } from 'yaml';
import { CannotAddError } from './error.ts';

/** Maps are merged key by key, anything else replaces what is there, and `undefined` is skipped. */
export type Patch = Readonly<Record<string, unknown>>;

export interface Edit {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

/**
 * The edits to `source` that apply a patch to one of its maps. Printing a parsed document instead
 * would respell the rest of it, and `0644` would become `644`. New values are written as JSON,
 * which is YAML at any indentation.
 */
export function editsFor(source: string, map: YAMLMap, patch: Patch): Edit[] {
  const added: string[] = [];
  const edits = Object.entries(patch).flatMap(([key, value]): Edit[] => {
    if (value === undefined) return [];
    const entry = `${JSON.stringify(key)}: ${JSON.stringify(value)}`;
    const pair = map.items.find((item) => isScalar(item.key) && item.key.value === key);
    const merge = map.items.find((item) => isScalar(item.key) && item.key.source === '<<');
    refuseShared(key, (pair ?? merge)?.value, !pair);
    if (!pair) {
      added.push(entry);
      return [];
    }
    if (isMap(pair.value) && isPatch(value)) return editsFor(source, pair.value, value);
    const start = rangeOf(pair.key)[0];
    const old = source.slice(start, rangeOf(pair.value ?? pair.key)[1]).trimEnd();
    return [{ start, end: start + old.length, text: entry }];
  });
  return added.length > 0 ? [insertion(source, map, added), ...edits] : edits;
}

export function applyEdits(source: string, edits: readonly Edit[]): string {
  let position = 0;
  const stretches = edits
    .toSorted((a, b) => a.start - b.start || a.end - b.end)
    .map(({ start, end, text }) => {
      const before = source.slice(position, start);
      position = end;
      return before + text;
    });
  return stretches.join('') + source.slice(position);
}

function insertion(source: string, map: YAMLMap, entries: readonly string[]): Edit {
  if (map.flow) {
    const start = rangeOf(map)[0] + 1;
    return { start, end: start, text: entries.join(', ') + (map.items.length > 0 ? ', ' : '') };
  }
  const firstKey = rangeOf(map.items[0]?.key)[0];
  const start = source.slice(0, firstKey).lastIndexOf('\n') + 1;
  const indent = /^ */.exec(source.slice(start, firstKey))?.[0] ?? '';
  return { start, end: start, text: entries.map((entry) => `${indent}${entry}\n`).join('') };
}

/** Editing a value that stands in two places would change the other place too, or lose a part. */
function refuseShared(key: string, node: unknown, isMergeKey: boolean): void {
  if (isNode(node) && (isMergeKey || isAlias(node) || node.anchor)) {
    throw new CannotAddError(
      `the user-data has a YAML anchor, alias or merge key at \`${key}\`, where the pool would be added`,
    );
  }
}

function isPatch(value: unknown): value is Patch {
  return typeof value === 'object' && !Array.isArray(value);
}

function rangeOf(node: unknown): readonly [number, number, number] {
  return (node as Node).range ?? [0, 0, 0];
}
