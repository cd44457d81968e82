// Net list prices for a month, with the IPv4 address.
import type { FleetState } from '../../fleet/context.ts';
import type { Machine } from '../../fleet/state/machine.ts';
import { MONTH, purchaseOf, serverPrice } from '../../hetzner/prices.ts';
import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import type { ActiveCommand } from '../pool-snapshot.ts';

/** 0 when Hetzner gives no price. */
export function getMonthlyPrice({ server }: Machine, { catalog }: FleetState): number {
  return (server && serverPrice(catalog, purchaseOf(server), MONTH)) ?? 0;
}

export const getOfferingPrice = ({ monthlyPrice }: ResolvedOffering): number =>
  monthlyPrice ?? Infinity;

export function sumMonthlyPrices(machines: readonly Machine[], state: FleetState): number {
  return machines.reduce((sum, machine) => sum + getMonthlyPrice(machine, state), 0);
}

/** Too low for a command that has already deleted some of its candidates. */
export function getMonthlySaving(
  { candidates, replacements }: ActiveCommand,
  state: FleetState,
): number {
  const removed = candidates.map(({ machine }) => machine);
  return Math.max(0, sumMonthlyPrices(removed, state) - sumMonthlyPrices(replacements, state));
}
