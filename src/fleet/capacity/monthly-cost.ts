// A pool's monthly cost, as `maxMonthlyCost` counts it: net list prices, with IPv4 addresses.
import { MONTH, purchaseOf, serverPrice } from '../../hetzner/prices.ts';
import { hardwareOf, type ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import { countAffordableServers, type Deficit } from '../../pools/cost-limit.ts';
import { isAtLeastAsLarge } from '../../pools/requirements.ts';
import type { FleetState } from '../context.ts';
import type { Machine, ServerMachine } from '../state/machine.ts';
import type { PoolState } from '../state/pool.ts';
import { listReplacements } from '../state/replacements.ts';
import { openOfferings } from './stock.ts';

/** Every request is admitted by the sum, in pools of any size. New prices give a new PoolState. */
const totalCostCache = new WeakMap<PoolState, { storeVersion: number; cost: number }>();

function getMachineCost(machine: Machine, pool: PoolState, { catalog }: FleetState): number {
  const { server, spec } = machine;
  const purchase = server ? purchaseOf(server) : { ...spec, ipv4: pool.plan.pool.publicIPv4 };
  const price = serverPrice(catalog, purchase, MONTH);
  if (price !== undefined || !server) return price ?? 0;
  // Hetzner still bills a type that it no longer lists. The cheapest substitute estimates its price.
  const prices = pool.resolved.offerings.flatMap(({ hardware, monthlyPrice }) =>
    hardware && isAtLeastAsLarge(hardware, hardwareOf(server.server_type))
      ? (monthlyPrice ?? [])
      : [],
  );
  return prices.length > 0 ? Math.min(...prices) : 0;
}

function sumCosts(machines: Iterable<Machine>, pool: PoolState, state: FleetState): number {
  return Iterator.from(machines).reduce((sum, each) => sum + getMachineCost(each, pool, state), 0);
}

/** Of all machines, as for `max`: requested ones, and those whose deletion can still fail. */
function getTotalCost(pool: PoolState, state: FleetState): number {
  const cached = totalCostCache.get(pool);
  if (cached?.storeVersion === state.store.version) return cached.cost;
  const cost = sumCosts(state.store.ofPool(pool.name), pool, state);
  totalCostCache.set(pool, { storeVersion: state.store.version, cost });
  return cost;
}

/** By candidate: its own cost, and that of its replacements. */
function listCommandCosts(
  pool: PoolState,
  state: FleetState,
  excluded?: Machine,
): Map<Machine, { before: number; after: number }> {
  const replacements = listReplacements(pool.name, state.store).filter(
    (each) => each !== excluded && !(each.server && each.isBeingPromoted),
  );
  const costs = new Map<Machine, { before: number; after: number }>();
  for (const [id, machines] of Map.groupBy(replacements, ({ replaces }) => replaces)) {
    const candidate = state.store.withId(id);
    if (!candidate) continue;
    const before = getMachineCost(candidate, pool, state);
    costs.set(candidate, { before, after: sumCosts(machines, pool, state) });
  }
  return costs;
}

/**
 * The most that the pool can cost once its commands have ended. A candidate and its replacements
 * count as the dearer of the two, since either may remain. `promoted` counts as an ordinary machine.
 */
export function getCommittedCost(pool: PoolState, state: FleetState, promoted?: Machine): number {
  return listCommandCosts(pool, state, promoted)
    .values()
    .reduce((sum, { before, after }) => sum - Math.min(before, after), getTotalCost(pool, state));
}

/** Whether the pool stays within `maxMonthlyCost` if it keeps both `replacement` and its candidate. */
export function canAffordPromotion(
  replacement: Machine,
  pool: PoolState,
  state: FleetState,
): boolean {
  const { maxMonthlyCost } = pool.plan.pool;
  if (maxMonthlyCost === undefined) return true;
  const budget = maxMonthlyCost - getCommittedCost(pool, state, replacement);
  return countAffordableServers(budget, 1) >= 0;
}

function findDeficit(pool: PoolState, state: FleetState): Deficit | undefined {
  const { store } = state;
  const size = store.ofPool(pool.name).size - listReplacements(pool.name, store).length;
  const count = pool.plan.pool.min - size;
  if (count <= 0) return undefined;
  const prices = openOfferings(pool, state).flatMap(({ monthlyPrice }) => monthlyPrice ?? []);
  return { count, lowestPrice: Math.min(...prices) };
}

/**
 * How many more servers of `offering` fit in `maxMonthlyCost`, or below zero that requested ones do
 * not. With a `candidate`, they replace it.
 */
export function countAffordable(
  pool: PoolState,
  { monthlyPrice }: ResolvedOffering,
  state: FleetState,
  candidate?: ServerMachine,
): number {
  const { maxMonthlyCost } = pool.plan.pool;
  if (maxMonthlyCost === undefined) return Infinity;
  if (monthlyPrice === undefined) return -Infinity;
  const budget = maxMonthlyCost - getCommittedCost(pool, state);
  if (!candidate) return countAffordableServers(budget, monthlyPrice, findDeficit(pool, state));

  const before = getMachineCost(candidate, pool, state);
  // Even a pool that is above its limit is kept current and repaired.
  if (monthlyPrice <= before) return Infinity;
  const after = listCommandCosts(pool, state).get(candidate)?.after ?? 0;
  return countAffordableServers(budget + Math.max(0, before - after), monthlyPrice);
}
