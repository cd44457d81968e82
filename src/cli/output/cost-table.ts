import type { MonthlyCost, PoolCost } from '../../operations/check/monthly-cost.ts';
import { formatTable } from './table.ts';

export function formatCosts(costs: readonly PoolCost[], currency: string): string {
  const cell = ({ servers, amount }: MonthlyCost): string => {
    const parts = servers.map((each) => `${each.count} ${each.serverType} in ${each.location}`);
    return amount.toFixed(2) + (amount > 0 ? ` (${parts.join(', ') || 'maxMonthlyCost'})` : '');
  };
  const total = (size: 'atMin' | 'atMax'): string =>
    costs.reduce((sum, cost) => sum + cost[size].amount, 0).toFixed(2);
  return formatTable([
    ['POOL', `NET ${currency} A MONTH AT MIN`, 'AT MAX, MOST EXPENSIVE'],
    ...costs.map(({ pool, atMin, atMax }) => [pool, cell(atMin), cell(atMax)]),
    ['(all)', total('atMin'), total('atMax')],
  ]);
}
