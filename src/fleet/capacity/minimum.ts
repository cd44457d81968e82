import type { FleetState } from '../context.ts';
import { DURATIONS } from '../durations.ts';
import type { Machine } from '../state/machine.ts';
import { countOnce, listReplacements } from '../state/replacements.ts';
import type { PoolState } from '../state/pool.ts';

/** Whether the machine is, or will soon be, a working node. */
export function isAlive(machine: Machine): boolean {
  return machine.phase.name !== 'deleting' && !(machine.server && machine.dead);
}

/**
 * How many machines the pool can spare or, below zero, how many it lacks for its `min`. Dead ones
 * count toward neither, so that making up for them gets none of them deleted.
 */
export function balanceOf(pool: PoolState, state: FleetState): number {
  const { min, replace } = pool.plan.pool;
  const count = (counts: (machine: Machine) => boolean): number =>
    countOnce(pool.name, state.store, (each) => each.phase.name !== 'deleting' && counts(each));
  // A dead machine is left to disruption at first, or both that and the autoscaler would buy one.
  const awaitsReplacement = (machine: Machine): boolean =>
    replace.when.includes('unhealthy') &&
    machine.server !== undefined &&
    state.clock.monotonic() - (machine.dead?.noticedAt ?? 0) < DURATIONS.replacementDecision;
  const isOutage = state.isNodeOutage();
  const deficit = min - count((each) => isAlive(each) || isOutage || awaitsReplacement(each));
  if (deficit > 0) return -deficit;
  if (pool.consolidates || hasReservedCapacity(pool, state)) return 0;
  // Without a min nothing is made up for, and a dead server is not billed for ever.
  return Math.max(0, count((each) => min === 0 || isAlive(each)) - min);
}

/** A replacement's capacity is for its candidate's pods. The autoscaler would move others' there. */
function hasReservedCapacity({ name }: PoolState, state: FleetState): boolean {
  const { store, clock, getRemoteDate } = state;
  const timeout = DURATIONS.longestBoot + DURATIONS.replacementReady;
  // Beside a temporary server, each rebuilt server is the replacement of the next candidate.
  const isJustRebuilt = (machine: Machine): boolean =>
    machine.server !== undefined &&
    getRemoteDate() - (machine.stored.rebuild?.since ?? machine.stored.rebuiltAt ?? 0) < timeout;
  return listReplacements(name, store).some(
    (machine) =>
      machine.server &&
      ['registered', 'ready'].includes(machine.phase.name) &&
      (clock.monotonic() - machine.createdAt < timeout ||
        store.ofPool(name).values().some(isJustRebuilt)),
  );
}
