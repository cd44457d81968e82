import { mayHaveLowerPrice } from '../../hetzner/price-changes.ts';
import { purchaseOf, serverPrice } from '../../hetzner/prices.ts';
import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import type { FleetState } from '../context.ts';
import type { ServerMachine } from '../state/machine.ts';
import type { PoolState } from '../state/pool.ts';
import { openOfferings } from './stock.ts';

interface Saving {
  readonly offering: ResolvedOffering;
  /** Net, for an hour. */
  readonly amount: number;
}

/**
 * Whether a type that the pool prefers cannot be bought just now. If all can, this offering was
 * chosen for its size. Undefined for the pool's first type.
 */
export function isFallbackPurchase(
  offering: ResolvedOffering,
  pool: PoolState,
  state: FleetState,
): boolean | undefined {
  const here = pool.resolved.offerings.filter(({ location }) => location === offering.location);
  const preferred = here.slice(0, Math.max(0, here.indexOf(offering)));
  if (preferred.length === 0) return undefined;
  const open = openOfferings(pool, state);
  return preferred.some((each) => !each.fault && !open.includes(each));
}

/** The offerings in a fallback server's location that its pool prefers and that cost less, in stock or not. */
export function listSavings(
  { server, spec, stored }: ServerMachine,
  pool: PoolState,
  state: FleetState,
): Saving[] {
  // The list price says nothing of what an older server costs.
  if (stored.isFallback === false || mayHaveLowerPrice(server)) return [];
  const purchase = purchaseOf(server);
  const paid = serverPrice(state.catalog, purchase) ?? 0;
  const here = pool.resolved.offerings.filter(({ location }) => location === spec.location);
  const rank = here.findIndex(({ serverType }) => serverType === spec.serverType);
  return here.slice(0, Math.max(0, rank)).flatMap((offering) => {
    const price = serverPrice(state.catalog, { ...purchase, serverType: offering.serverType });
    const amount = paid - (price ?? Infinity);
    return amount > 0 && !offering.fault ? [{ offering, amount }] : [];
  });
}
