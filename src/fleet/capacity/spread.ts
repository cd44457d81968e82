// A pool's machines by location, for `spread: location`.
import { countLocations, getMinimumShare, type LocationCounts } from '../../pools/spread.ts';
import type { FleetState } from '../context.ts';
import type { Machine } from '../state/machine.ts';
import type { PoolState } from '../state/pool.ts';
import { findCandidate } from '../state/replacements.ts';
import { isAlive } from './minimum.ts';

/**
 * The working nodes that each location will have once every replacement has taken over, without
 * the excluded machines and their replacements. Undefined for a pool without `spread`.
 */
export function countNodesByLocation(
  { name, plan: { pool } }: PoolState,
  { store }: Pick<FleetState, 'store'>,
  isExcluded: (machine: Machine) => boolean = () => false,
): LocationCounts | undefined {
  if (pool.spread === undefined) return undefined;
  const machines = [...store.ofPool(name)].filter(
    (machine) =>
      isAlive(machine) &&
      machine.phase.name !== 'failed' &&
      !isExcluded(machine) &&
      !isExcluded(findCandidate(machine, store) ?? machine),
  );
  const candidates = new Set<Machine | undefined>(
    machines.map((machine) => findCandidate(machine, store)),
  );
  return countLocations(
    pool.locations,
    machines.flatMap((machine) => (candidates.has(machine) ? [] : machine.spec.location)),
  );
}

/** How many nodes each location has beyond its share of `min`. Undefined where no share applies. */
export function getSurplusByLocation(
  pool: PoolState,
  state: Pick<FleetState, 'store'>,
  isExcluded?: (machine: Machine) => boolean,
): LocationCounts | undefined {
  const { min } = pool.plan.pool;
  const counts = min > 0 ? countNodesByLocation(pool, state, isExcluded) : undefined;
  if (!counts) return undefined;
  const share = getMinimumShare(min, counts);
  return new Map(counts.entries().map(([location, n]) => [location, Math.max(0, n - share)]));
}
