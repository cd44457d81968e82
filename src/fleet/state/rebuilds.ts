// Which servers a rebuild can bring up to date, and which ones it should.
import { mayHaveLowerPrice } from '../../hetzner/price-changes.ts';
import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import type { Image } from '../../hetzner/schemas.ts';
import type { FailureCause } from '../capacity/failure.ts';
import { openOfferings } from '../capacity/stock.ts';
import type { FleetState } from '../context.ts';
import type { Machine, ServerMachine } from './machine.ts';
import { hasOtherNetworking } from './outdated.ts';
import type { PoolState } from './pool.ts';
import { findCandidate } from './replacements.ts';

/** Other causes, such as a refused token, could fail a rebuild too. */
const CAPACITY_FAILURES: readonly FailureCause[] = ['sold_out', 'quota', 'placement_group_full'];

export type RebuildOffering = ResolvedOffering & { readonly image: Image };

/** Whether the pool asks for a type, location or networking that a rebuild cannot give the server. */
export function needsNewServer(machine: ServerMachine, pool: PoolState): boolean {
  const isListed = findOwnOffering(machine, pool) !== undefined;
  return pool.plan.pool.max === 0 || !isListed || hasOtherNetworking(machine, pool);
}

/** Undefined when the server cannot be rebuilt with the pool's present settings. */
export function findRebuildOffering(
  machine: ServerMachine,
  pool: PoolState,
): RebuildOffering | undefined {
  const offering = findOwnOffering(machine, pool);
  const isNetworkKnown =
    pool.plan.pool.network === undefined || pool.resolved.network !== undefined;
  if (!offering?.image || !isNetworkKnown || needsNewServer(machine, pool)) return undefined;
  const hasDiskSpace = offering.image.disk_size <= machine.server.server_type.disk;
  return hasDiskSpace ? (offering as RebuildOffering) : undefined;
}

/** Unlike `offeringOf`, whatever the server's labels and taints. */
function findOwnOffering({ spec }: Machine, pool: PoolState): ResolvedOffering | undefined {
  return pool.resolved.offerings.find(
    ({ serverType, location }) => serverType === spec.serverType && location === spec.location,
  );
}

/** Whether the server can be rebuilt, and buying it again would fail or could cost more. */
export function isWorthRebuilding(
  machine: ServerMachine,
  pool: PoolState,
  state: FleetState,
): boolean {
  const offering = findRebuildOffering(machine, pool);
  if (!offering) return false;
  const failures = state.backoffs.affecting(offering);
  const open = openOfferings(pool, state);
  const wouldFallBack = open.length > 0 && !open.includes(offering);
  return (
    wouldFallBack ||
    mayHaveLowerPrice(machine.server) ||
    offering.fault !== undefined ||
    failures.some(({ cause }) => CAPACITY_FAILURES.includes(cause)) ||
    state.addresses.free(pool, offering.location)?.length === 0
  );
}

/** Whether a replacement only holds pods while servers of its pool are rebuilt. */
export function isTemporary(replacement: Machine, pool: PoolState, state: FleetState): boolean {
  const candidate = findCandidate(replacement, state.store);
  if (!candidate || !findRebuildOffering(candidate, pool)) return false;
  const { rebuild, rebuiltAt = 0 } = candidate.stored;
  if (rebuild || rebuiltAt >= (replacement.server?.created ?? Infinity)) return true;
  // After a rollback, stock may return. The dearer type must not become permanent then.
  const isFallback =
    replacement.server !== undefined &&
    replacement.stored.isFallback === true &&
    replacement.spec.serverType !== candidate.spec.serverType;
  return isFallback || isWorthRebuilding(candidate, pool, state);
}
