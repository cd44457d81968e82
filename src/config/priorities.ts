import { stringify } from 'yaml';
import { offeringsOf } from '../pools/offerings.ts';
import type { Pool } from '../pools/pool.ts';

export const PRIORITY_CONFIG_MAP = 'cluster-autoscaler-priority-expander';
/** The most offerings that a pool can have. */
const RANKS_PER_PRIORITY = 1000;

/**
 * The ConfigMap of the autoscaler's priority expander. It knows no prices, so among pools of one
 * `priority`, the n-th choice of each has the same rank.
 */
export function priorityConfigMap(pools: readonly Pool[], namespace: string): string {
  // Counted from the lowest, since the autoscaler passes over a negative rank.
  const levels = [...new Set(pools.map(({ priority }) => priority))].sort((a, b) => a - b);
  const patterns = new Map<number, string[]>();
  for (const pool of pools) {
    const firstChoice = (levels.indexOf(pool.priority) + 1) * RANKS_PER_PRIORITY;
    // Requirements give no order, and also match types that do not exist yet.
    const prefixes = pool.requirements
      ? [`${pool.name}/`]
      : offeringsOf(pool).map(({ groupId }) => `${groupId}$`);
    prefixes.forEach((prefix, choice) => {
      const rank = firstChoice - choice;
      // A dot is the only character in an id that means anything to a pattern.
      patterns.getOrInsert(rank, []).push(`^${prefix.replaceAll('.', '\\.')}`);
    });
  }
  const priorities = new Map([...patterns].sort(([a], [b]) => b - a));
  return stringify(
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: PRIORITY_CONFIG_MAP, namespace },
      data: { priorities: stringify(priorities) },
    },
    { compat: 'yaml-1.1' },
  );
}
