// Limits what planning costs while candidates stay blocked.
import { DURATIONS } from '../fleet/durations.ts';
import type { Machine } from '../fleet/state/machine.ts';
import type { ReplacementProgress } from '../fleet/state/replacement.ts';
import type { Clock } from '../time/clock.ts';
import { planDisruptions, type DisruptionPlan } from './planner.ts';

/** For each method and pool, in one pass. */
const MAX_SIMULATED_DEFERRALS = 5;
/** Passes that find nothing new take at most one part in this many of the time. */
const IDLE_TIME_RATIO = 100;

type PlanInput = Parameters<typeof planDisruptions>;

export class PlanSchedule {
  /** The last pass's. */
  deferrals: ReadonlyMap<Machine, ReplacementProgress> = new Map();
  #fingerprint = '';
  #dueAt = -Infinity;
  /** Candidates that a simulation has deferred, and until when they are not simulated again. */
  readonly #requeued = new Map<Machine, number>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** `fingerprint` changes with the candidates, the commands and the pools' sizes. */
  isDue(fingerprint: string): boolean {
    return fingerprint !== this.#fingerprint || this.#clock.monotonic() >= this.#dueAt;
  }

  /** Has the next round plan for every candidate, as after an edit. */
  reset(): void {
    this.#requeued.clear();
    this.#dueAt = -Infinity;
  }

  plan(fingerprint: string, ...[pools, view, state, options]: PlanInput): DisruptionPlan {
    const startedAt = this.#clock.monotonic();
    // A leftover replacement is deleted unless a candidate can use it, so none may be skipped then.
    if (
      pools.some(({ unassigned }) => unassigned.length > 0) &&
      fingerprint !== this.#fingerprint
    ) {
      this.#requeued.clear();
    }
    for (const [machine, until] of this.#requeued)
      if (until <= startedAt) this.#requeued.delete(machine);
    const plan = planDisruptions(pools, view, state, {
      ...options,
      findRequeued: (machine) =>
        this.#requeued.has(machine) ? this.deferrals.get(machine) : undefined,
      maxSimulatedCount: MAX_SIMULATED_DEFERRALS,
    });
    const now = this.#clock.monotonic();
    const interval = Math.max(DURATIONS.drainCheck, (now - startedAt) * IDLE_TIME_RATIO);
    // The requeue delay grows with the queue, so that every candidate gets its turn.
    for (const machine of plan.simulated) {
      const passCount = Math.ceil((2 * plan.deferrals.size) / MAX_SIMULATED_DEFERRALS);
      this.#requeued.set(machine, startedAt + interval * passCount);
    }
    this.deferrals = plan.deferrals;
    this.#fingerprint = fingerprint;
    this.#dueAt = startedAt + interval;
    return plan;
  }
}
