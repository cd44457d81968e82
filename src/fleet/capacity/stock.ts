import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import type { FleetState } from '../context.ts';
import type { PoolState } from '../state/pool.ts';

/**
 * `flagged`: Hetzner announces no stock. `sold-out`: a create said so. `not-sold`: it cannot be
 * bought at all, or not with the pool's image.
 */
export const STOCKS = ['available', 'flagged', 'sold-out', 'not-sold'] as const;
export type Stock = (typeof STOCKS)[number];

export function stockOf(offering: ResolvedOffering, { backoffs }: FleetState): Stock {
  if (offering.fault) return 'not-sold';
  if (backoffs.affecting(offering).some(({ cause }) => cause === 'sold_out')) return 'sold-out';
  return offering.flagged ? 'flagged' : 'available';
}

/** Those worth trying. Hetzner's flag is only a hint, so it counts while another one is left. */
export function openOfferings(
  pool: PoolState,
  { addresses, backoffs }: FleetState,
): ResolvedOffering[] {
  const usable = pool.resolved.offerings.filter(
    (offering) => !offering.fault && backoffs.affecting(offering).length === 0,
  );
  const inStock = usable.filter(({ flagged }) => !flagged);
  return inStock.some(({ location }) => addresses.free(pool, location)?.length !== 0)
    ? inStock
    : usable;
}
