import type { SparePods } from '../../config/spare.ts';
import type { ResolvedOffering, ResolvedPool } from '../../hetzner/resolve-pool.ts';
import { parseResources } from '../../pools/capacity.ts';
import { countAffordableServers } from '../../pools/cost-limit.ts';
import type { PoolPlan } from '../../pools/plan.ts';
import type { Pool } from '../../pools/pool.ts';
import { countLocations } from '../../pools/spread.ts';
import { templateOf } from '../../pools/template.ts';

/** What some servers cost in a whole month: net, with IPv4. */
export interface MonthlyCost {
  readonly servers: readonly { count: number; serverType: string; location: string }[];
  readonly amount: number;
}

export interface PoolCost {
  readonly pool: string;
  /** For the servers that fill `min` and hold the spare pods, while all offerings are in stock. */
  readonly atMin: MonthlyCost;
  /** For its most expensive offering. If `maxMonthlyCost` is lower, it is that, with no servers. */
  readonly atMax: MonthlyCost;
}

type PricedOffering = ResolvedOffering & { readonly monthlyPrice: number };

const sumPrices = (servers: readonly PricedOffering[]): number =>
  servers.reduce((sum, { monthlyPrice }) => sum + monthlyPrice, 0);

const getLowestPrice = (offerings: readonly PricedOffering[]): number =>
  Math.min(...offerings.map(({ monthlyPrice }) => monthlyPrice));

function listPricedOfferings({ offerings }: ResolvedPool): PricedOffering[] {
  return offerings.filter(
    (each): each is PricedOffering => !each.fault && each.monthlyPrice !== undefined,
  );
}

/** The error for a pool whose `maxMonthlyCost` does not pay for its `min`, or for any server. */
export function findUnaffordableMinimum(pool: Pool, resolved: ResolvedPool): string | undefined {
  const { min, maxMonthlyCost } = pool;
  const lowestPrice = getLowestPrice(listPricedOfferings(resolved));
  if (maxMonthlyCost === undefined || lowestPrice === Infinity) return undefined;
  if (countAffordableServers(maxMonthlyCost, lowestPrice) >= Math.max(1, min)) return undefined;
  const subject = min > 1 ? `its min of ${min} servers costs` : 'one server costs';
  const cost = (Math.max(1, min) * lowestPrice).toFixed(2);
  return `maxMonthlyCost is ${maxMonthlyCost}, and ${subject} at least ${cost} a month`;
}

/** Undefined for a pool that has nothing to buy. */
export function estimateMonthlyCost(
  plan: PoolPlan,
  resolved: ResolvedPool,
  spare?: SparePods,
): PoolCost | undefined {
  const { name, max, maxMonthlyCost = Infinity } = plan.pool;
  const offerings = listPricedOfferings(resolved);
  const [mostExpensive] = offerings.toSorted((a, b) => b.monthlyPrice - a.monthlyPrice);
  if (!mostExpensive) return undefined;
  const servers = listMinimumServers(plan.pool, offerings);
  if (spare) addSpareServers(servers, plan, offerings, spare);
  const atMax = summarizeCost(new Array<PricedOffering>(max).fill(mostExpensive));
  return {
    pool: name,
    atMin: summarizeCost(servers),
    atMax: atMax.amount > maxMonthlyCost ? { servers: [], amount: maxMonthlyCost } : atMax,
  };
}

function summarizeCost(servers: readonly PricedOffering[]): MonthlyCost {
  const groups = Map.groupBy(servers, (offering) => offering);
  return {
    servers: Array.from(groups, ([{ serverType, location }, { length }]) => ({
      count: length,
      serverType,
      location,
    })),
    amount: sumPrices(servers),
  };
}

/** In the pool's order of preference. With `spread`, those of the emptiest location come first. */
function rankOfferings(
  pool: Pool,
  offerings: readonly PricedOffering[],
  counts: ReadonlyMap<string, number>,
): readonly PricedOffering[] {
  const getCount = ({ location }: PricedOffering): number => counts.get(location) ?? 0;
  return pool.spread ? offerings.toSorted((a, b) => getCount(a) - getCount(b)) : offerings;
}

function listMinimumServers(pool: Pool, offerings: readonly PricedOffering[]): PricedOffering[] {
  const servers: PricedOffering[] = [];
  const counts = new Map<string, number>();
  const lowestPrice = getLowestPrice(offerings);
  let budget = pool.maxMonthlyCost ?? Infinity;
  while (servers.length < pool.min) {
    const deficit = { count: pool.min - servers.length, lowestPrice };
    const next = rankOfferings(pool, offerings, counts).find(
      ({ monthlyPrice }) => countAffordableServers(budget, monthlyPrice, deficit) > 0,
    );
    if (!next) break;
    servers.push(next);
    counts.set(next.location, (counts.get(next.location) ?? 0) + 1);
    budget -= next.monthlyPrice;
  }
  return servers;
}

/** Adds the servers for the spare pods that do not fit on `servers`. DaemonSets are not known. */
function addSpareServers(
  servers: PricedOffering[],
  { pool, description }: PoolPlan,
  offerings: readonly PricedOffering[],
  spare: SparePods,
): void {
  const requests = parseResources({ cpu: spare.cpu, memory: spare.memory });
  const capacities = new Map(
    offerings.map((offering) => {
      const { hardware, location } = offering;
      if (!hardware) return [offering, 0];
      const { cpu, memory, pods } = templateOf(description, hardware, location).allocatable;
      return [offering, Math.floor(Math.min(pods, cpu / requests.cpu, memory / requests.memory))];
    }),
  );
  const getCapacity = (offering: PricedOffering): number => capacities.get(offering) ?? 0;
  let podCount = servers.reduce((count, each) => count - getCapacity(each), spare.replicas);
  const getCost = (offering: PricedOffering): number =>
    Math.ceil(podCount / getCapacity(offering)) * offering.monthlyPrice;

  while (podCount > 0 && servers.length < pool.max) {
    const budget = (pool.maxMonthlyCost ?? Infinity) - sumPrices(servers);
    const usable = offerings.filter(
      (each) => getCapacity(each) > 0 && countAffordableServers(budget, each.monthlyPrice) > 0,
    );
    if (pool.pick === 'cheapest') usable.sort((a, b) => getCost(a) - getCost(b));
    const counts = countLocations(
      pool.locations,
      servers.map(({ location }) => location),
    );
    const [next] = rankOfferings(pool, usable, counts);
    if (!next) return;
    servers.push(next);
    podCount -= getCapacity(next);
  }
}
