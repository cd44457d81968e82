// The fleet as `status` and the metrics show it.
import { listServerAddresses } from '../../hetzner/addresses.ts';
import { mayHaveLowerPrice } from '../../hetzner/price-changes.ts';
import { MONTH, purchaseOf, serverPrice } from '../../hetzner/prices.ts';
import type { Server } from '../../hetzner/schemas.ts';
import { POOL_LABEL } from '../../pools/labels.ts';
import type { Offering } from '../../pools/offerings.ts';
import { getRemainingCapacity } from '../capacity/admit.ts';
import { listSavings } from '../capacity/fallback.ts';
import { findRedundantOfferings } from '../capacity/dominance.ts';
import { getCommittedCost } from '../capacity/monthly-cost.ts';
import { openOfferings, stockOf, type Stock } from '../capacity/stock.ts';
import type { FleetState } from '../context.ts';
import type { Machine } from '../state/machine.ts';
import { outdatedReason, type OutdatedReason } from '../state/outdated.ts';
import type { PoolState } from '../state/pool.ts';
import type { ReplacementProgress } from '../state/replacement.ts';
import { textOf, type Condition } from './condition.ts';
import { uncountedServers } from './conditions.ts';

/** By the condition's reason. */
export const PROBLEM_KINDS = new Map([
  ['ProviderIDMismatch', 'provider-id'],
  ['NoNode', 'never-joined'],
  ['DeleteRefused', 'delete-refused'],
  ['NodeNotReady', 'not-ready'],
]);

export interface ServerReport {
  readonly id: number;
  readonly name: string;
  readonly pool: string;
  readonly serverType: string;
  readonly location: string;
  readonly status: string;
  /** The public one first. */
  readonly addresses: readonly string[];
  readonly createdAt: number;
  /** Net, with the IPv4. Absent when Hetzner gives no price. */
  readonly hourlyCost?: number;
  readonly monthlyCost?: number;
  /** Present when it may be billed less than `hourlyCost`, which is the list price. */
  readonly mayHaveLowerPrice?: true;
  readonly outdated?: OutdatedReason;
  readonly problem?: { readonly kind: string; readonly message: string };
  /** Known only to the leader's provider. */
  readonly replacement?: ReplacementProgress;
}

interface OfferingReport extends Offering {
  readonly stock: Stock;
  /** In a pool by requirement: it is not sold, or another offering is at least as large and no dearer. */
  readonly isRedundant?: true;
  /** The reason of the condition that closes it for now. */
  readonly pausedBy?: string;
  /** Why the autoscaler may not ask for it just now. */
  readonly delay?: string;
  readonly targetSize: number;
  readonly hourlyPrice?: number;
  /** In its location. Absent for a pool without `primaryIPs`. */
  readonly freePrimaryIPs?: number;
}

export interface PoolReport {
  readonly name: string;
  /** Why the pool cannot grow, when something is wrong. */
  readonly problems: readonly string[];
  readonly warnings: readonly string[];
  readonly min: number;
  readonly max: number;
  /** Its machines, less those being deleted. */
  readonly targetSize: number;
  /** How many more its `max` allows. A replacement takes none of that, and a server being deleted does. */
  readonly room: number;
  readonly hourlyCost: number;
  /** Whether it has `underutilized`. */
  readonly consolidates: boolean;
  /** What counts toward `maxMonthlyCost`. */
  readonly monthlyCost: number;
  readonly maxMonthlyCost?: number;
  /** The most of that cost which the types that it prefers would save, if they held the pods. */
  readonly fallbackExtraCost: number;
  readonly offerings: readonly OfferingReport[];
  readonly servers: readonly ServerReport[];
}

export interface FleetReport {
  readonly cluster: string;
  readonly currency: string;
  /** Whether this is the leader's provider. A standby's figures are as old as `listedAt`. */
  readonly active: boolean;
  /** The date at which the last good listing began. */
  readonly listedAt: number;
  readonly pools: readonly PoolReport[];
  readonly conditions: readonly Condition[];
  /** Servers with our cluster label whose pool is not in the config. */
  readonly strayServers: readonly ServerReport[];
  /** Servers with our cluster label and another cluster's UID. */
  readonly foreignServers: readonly ServerReport[];
  /** In-tree servers that match a pool and name no cluster. */
  readonly unadoptedServers: readonly ServerReport[];
}

export function reportFleet(
  state: FleetState,
  unadopted: readonly Server[],
  conditions: readonly Condition[],
): Omit<FleetReport, 'active' | 'listedAt'> {
  const { stray, foreign } = uncountedServers(state);
  const report = (server: Server): ServerReport => reportServer(server, state);
  return {
    cluster: state.store.owner.cluster,
    currency: state.catalog.pricing.value?.currency ?? '',
    pools: state.pools.all().map((pool) =>
      reportPool(
        pool,
        state,
        conditions.filter((each) => each.pool === pool.name),
      ),
    ),
    conditions,
    strayServers: stray.map(report),
    foreignServers: foreign.map(report),
    unadoptedServers: unadopted.map(report),
  };
}

function reportServer(server: Server, { catalog }: FleetState): ServerReport {
  const purchase = purchaseOf(server);
  return {
    id: server.id,
    name: server.name,
    pool: server.labels[POOL_LABEL] ?? '',
    serverType: purchase.serverType,
    location: purchase.location,
    status: server.status,
    addresses: listServerAddresses(server),
    createdAt: server.created,
    hourlyCost: serverPrice(catalog, purchase),
    monthlyCost: serverPrice(catalog, purchase, MONTH),
    mayHaveLowerPrice: mayHaveLowerPrice(server) || undefined,
  };
}

function reportPool(
  pool: PoolState,
  state: FleetState,
  conditions: readonly Condition[],
): PoolReport {
  const soldOut = conditions.filter(({ reason }) => reason === 'SoldOut');
  const texts = (severity: Condition['severity']): string[] =>
    conditions
      .filter((each) => each.severity === severity && !each.server && !soldOut.includes(each))
      .map(textOf);
  const problems = new Map(
    conditions.toReversed().flatMap((condition) => {
      const kind = PROBLEM_KINDS.get(condition.reason);
      return kind ? [[condition.server, { kind, message: textOf(condition) }] as const] : [];
    }),
  );
  const extraCost = (machine: Machine): number =>
    machine.server ? (listSavings(machine, pool, state)[0]?.amount ?? 0) : 0;
  const { min, max, publicIPv4: ipv4 } = pool.plan.pool;
  const machines = [...state.store.ofPool(pool.name)];
  const redundant = findRedundantOfferings(pool, openOfferings(pool, state), state);
  const counted = machines.filter(({ phase }) => phase.name !== 'deleting');
  const servers = machines
    .filter((machine) => machine.server !== undefined)
    .sort((a, b) => a.server.id - b.server.id)
    .map((machine) => ({
      ...reportServer(machine.server, state),
      outdated: outdatedReason(machine, pool),
      problem: problems.get(machine.name),
      replacement: machine.replacement,
    }));
  return {
    name: pool.name,
    min,
    max,
    targetSize: counted.length,
    room: Math.max(0, getRemainingCapacity(pool, state.store)),
    hourlyCost: servers.reduce((sum, { hourlyCost }) => sum + (hourlyCost ?? 0), 0),
    consolidates: pool.plan.pool.replace.when.includes('underutilized'),
    fallbackExtraCost: machines.reduce((sum, machine) => sum + extraCost(machine), 0),
    monthlyCost: getCommittedCost(pool, state),
    maxMonthlyCost: pool.plan.pool.maxMonthlyCost,
    problems: texts('error'),
    warnings: texts('warning'),
    offerings: pool.resolved.offerings.map((offering) => {
      const { groupId, serverType, location } = offering;
      const own = conditions.filter(({ groups }) => groups?.includes(groupId));
      return {
        groupId,
        serverType,
        location,
        stock: own.some((each) => soldOut.includes(each)) ? 'sold-out' : stockOf(offering, state),
        isRedundant: redundant.has(offering) || undefined,
        pausedBy: own.find(({ severity }) => severity !== 'info')?.reason,
        delay: own.find(({ severity }) => severity === 'info')?.message,
        targetSize: counted.filter(({ spec }) => pool.offeringOf(spec) === offering).length,
        hourlyPrice: serverPrice(state.catalog, { serverType, location, ipv4 }),
        freePrimaryIPs: state.addresses.free(pool, location)?.length,
      };
    }),
    servers,
  };
}
