import type { PoolReport } from '../../fleet/status/report.ts';
import type { PoolSavings } from '../../operations/savings.ts';

type Consolidation = PoolSavings['consolidation'];

/** Empty for a pool that has nothing to save. */
export function formatSavings(
  { name, consolidates }: PoolReport,
  consolidation: Consolidation,
  currency: string,
): string[] {
  const { isComplete, monthlySaving, steps, wait } = consolidation;
  if (steps.length === 0) return [];
  const amount = `${isComplete ? '' : 'at least '}${monthlySaving.toFixed(2)} ${currency} a month`;
  const summary = consolidates
    ? `consolidation will save ${amount}${wait ? `, and waits ${wait}` : ''}`
    : `replace.when: [underutilized] would save ${amount}`;
  return [
    `note: pool ${name}: ${summary}`,
    ...steps.map(({ removed, bought, movedPodCount, ...step }, index) => {
      const offerings = bought.map(({ serverType, location }) => `${serverType} in ${location}`);
      const purchase = bought.length > 0 ? `; buy ${offerings.join(', ')}` : '';
      const pods = `${movedPodCount} ${movedPodCount === 1 ? 'pod' : 'pods'}`;
      return `  ${index + 1}. remove ${removed.join(', ')}${purchase} (moves ${pods}, saves ${step.monthlySaving.toFixed(2)})`;
    }),
  ];
}
