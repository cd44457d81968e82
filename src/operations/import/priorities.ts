// The priority expander's ConfigMap, as each pool's `priority`.
import { parse } from 'yaml';
import { z } from 'zod';
import { PRIORITY_CONFIG_MAP } from '../../config/priorities.ts';
import { poolSchema } from '../../config/schema.ts';
import type { Note, Source } from './source.ts';

/** The autoscaler passes over a lower one (`priority.BestOptions`, all versions). */
const LOWEST_PRIORITY = -1;

const patternsByPriority = z.record(
  z.string().regex(/^[-+]?\d+$/),
  z.array(z.string()).or(z.literal('')),
);

/** By the name of an in-tree group. Undefined when the input has no ConfigMap that can be read. */
export function readPriorities(
  { deployment }: Source,
  names: readonly string[],
  note: Note,
): Map<string, number> | undefined {
  const configMap = deployment?.findStore('ConfigMap', PRIORITY_CONFIG_MAP);
  if (!configMap) return undefined;
  const rules = rulesIn(configMap.get('priorities') ?? '');
  if (!rules) {
    note(`Left out the ConfigMap ${PRIORITY_CONFIG_MAP}, whose priorities cannot be read here.`);
    return undefined;
  }

  // A group that no pattern matches is used only when no other fits.
  const unmatched = rules.reduce((least, { priority }) => Math.min(least, priority - 1), 0);
  const priorities = names.map((name) =>
    rules
      .filter(({ pattern }) => pattern.test(name))
      .reduce((most, { priority }) => Math.max(most, priority), unmatched),
  );
  const levels = [...new Set(priorities)].sort((a, b) => a - b);
  if (levels.length === 1) return new Map();
  note(`The ConfigMap ${PRIORITY_CONFIG_MAP} became the pools' priority, and is no longer read.`);
  const areInRange = levels.every((level) => poolSchema.shape.priority.safeParse(level).success);
  const kept = areInRange ? priorities : priorities.map((priority) => levels.indexOf(priority));
  return new Map(names.map((name, index) => [name, kept[index] ?? 0]));
}

function rulesIn(yaml: string): { priority: number; pattern: RegExp }[] | undefined {
  try {
    const written = patternsByPriority.parse(parse(yaml, { schema: 'failsafe' }));
    return Object.entries(written)
      .filter(([priority]) => Number(priority) >= LOWEST_PRIORITY)
      .flatMap(([priority, patterns]) =>
        (patterns || []).map((text) => ({ priority: Number(priority), pattern: compile(text) })),
      );
  } catch {
    return undefined;
  }
}

/** With the u flag, what only Go understands is refused, and not read as something else. */
function compile(pattern: string): RegExp {
  const source = pattern.replace(/^\(\?i\)/, '');
  return new RegExp(source, source === pattern ? 'u' : 'iu');
}
