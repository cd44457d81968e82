import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import { surgeOf } from '../../pools/pool.ts';
import type { FleetState } from '../context.ts';
import { DURATIONS } from '../durations.ts';
import type { Machine, ServerMachine } from '../state/machine.ts';
import { listReplacements } from '../state/replacements.ts';
import type { PoolState } from '../state/pool.ts';
import type { MachineStore } from '../state/store.ts';
import { remedyFor, type Failure } from './failure.ts';
import { canAffordPromotion, countAffordable } from './monthly-cost.ts';

export interface Admission {
  /** How many more machines may be requested. Below zero, some that were must not be bought. */
  readonly room: number;
  /** What sets that limit. */
  readonly reason: string;
  /** What a person can do about it. */
  readonly remedy?: string;
  /** Present when the limit is a backoff. */
  readonly failure?: Failure & { readonly until: number };
}

const UNPROVEN = ['pending', 'creating', 'provisioning'];
export const RESERVE_MORE = 'Reserve more primary IPs that match the selector';
export const RAISE_COST_LIMIT = 'Raise maxMonthlyCost';
export const NOT_JOINING = 'its new servers do not join the cluster';

/**
 * The one decision whether a machine may be bought. It is asked for the headroom that the
 * autoscaler is shown, for each request, and again just before each create is sent. With a
 * `candidate`, it is for a machine that replaces that one. `lowersCost` is for a command that removes
 * more than it buys, which `maxMonthlyCost` does not stop.
 */
export function admit(
  pool: PoolState,
  offering: ResolvedOffering,
  state: FleetState,
  candidate?: ServerMachine,
  lowersCost = false,
): Admission {
  let admission = admitWithinMax(pool, offering, state, candidate !== undefined);
  const affordableCount = countAffordable(pool, offering, state, candidate);
  if (!lowersCost && affordableCount < admission.room) {
    const reason = describeCostLimit(affordableCount, pool, offering);
    admission = { room: affordableCount, reason, remedy: RAISE_COST_LIMIT };
  }
  const free = state.addresses.free(pool, offering.location)?.length ?? Infinity;
  if (admission.room <= free) return admission;
  const reason = freeAddressesMessage(free, pool, offering.location);
  return { room: free, reason, remedy: RESERVE_MORE };
}

function describeCostLimit(count: number, { plan }: PoolState, offering: ResolvedOffering): string {
  const { serverType, monthlyPrice } = offering;
  const limit = `its maxMonthlyCost of ${plan.pool.maxMonthlyCost ?? ''}`;
  if (monthlyPrice === undefined)
    return `${serverType} has no known price to count toward ${limit}`;
  return `${limit} allows ${count > 0 ? count : 'no'} more ${serverType} at ${monthlyPrice.toFixed(2)} a month`;
}

export function freeAddressesMessage(free: number, { plan }: PoolState, where: string): string {
  const count = free === 1 ? '1 free primary IP' : `${free || 'no'} free primary IPs`;
  return `it has ${count} in ${where} (primaryIPs: ${plan.pool.primaryIPs ?? ''})`;
}

/** A server counts until Hetzner says that it is gone, since a delete can still fail. */
export function getRemainingCapacity({ name, plan }: PoolState, store: MachineStore): number {
  const candidateIds = listReplacements(name, store)
    .filter((each) => !(each.server && each.isBeingPromoted))
    .map(({ replaces }) => replaces);
  const leavingCount = Math.min(surgeOf(plan.pool), new Set(candidateIds).size);
  return plan.pool.max + leavingCount - store.ofPool(name).size;
}

/** Whether the pool's limits let it keep both `replacement` and its candidate. */
export function canPromote(replacement: Machine, pool: PoolState, state: FleetState): boolean {
  return (
    getRemainingCapacity(pool, state.store) > 0 && canAffordPromotion(replacement, pool, state)
  );
}

/** How many commands run at once is the disruption budget's to say. */
function getRemainingSurgeCapacity({ name, plan }: PoolState, store: MachineStore): number {
  return plan.pool.max + surgeOf(plan.pool) - store.ofPool(name).size;
}

function admitWithinMax(
  pool: PoolState,
  offering: ResolvedOffering,
  state: FleetState,
  isReplacement: boolean,
): Admission {
  const problem = pool.resolved.problems[0] ?? offering.fault?.message;
  if (problem) return { room: -Infinity, reason: problem, remedy: remedyFor('config') };
  const [failure] = state.backoffs.affecting(offering);
  if (failure)
    return { room: -Infinity, reason: failure.message, remedy: remedyFor(failure.cause), failure };

  const machines = state.store.ofPool(pool.name);
  const { max } = pool.plan.pool;
  const room = (isReplacement ? getRemainingSurgeCapacity : getRemainingCapacity)(
    pool,
    state.store,
  );
  if (pool.registrations.isActive && room > 0) {
    const now = state.clock.monotonic();
    const probes = [...machines].filter(
      ({ phase, knownSince }) =>
        UNPROVEN.includes(phase.name) && now - knownSince < DURATIONS.registrationProbe,
    ).length;
    return {
      room: Number(now >= pool.registrations.nextProbeAt) - probes,
      reason: NOT_JOINING,
      remedy: remedyFor('never_joined'),
    };
  }
  const reason = `the pool has ${machines.size} servers, and its max is ${max}`;
  return { room, reason, remedy: 'Raise max' };
}
