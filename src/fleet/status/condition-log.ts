import type { Logger } from 'pino';
import type { Clock } from '../../time/clock.ts';
import { DURATIONS } from '../durations.ts';
import { keyOf, lineOf, type Condition } from './condition.ts';

const LEVELS = { info: 'info', warning: 'warn', error: 'error' } as const;

/** Logs each condition when it begins and, unless it is a note, again once an hour while it lasts. */
export class ConditionLog {
  #seen = new Map<string, { since: number; loggedAt: number }>();
  private readonly log: Logger;
  private readonly clock: Clock;

  constructor(log: Logger, clock: Clock) {
    this.log = log;
    this.clock = clock;
  }

  /** Returns them all with their `since`, and those that it has logged. */
  update(conditions: readonly Condition[]): { all: Condition[]; due: Condition[] } {
    const now = this.clock.monotonic();
    const before = this.#seen;
    this.#seen = new Map();
    const due: Condition[] = [];
    const all = conditions.map((condition) => {
      const { reason, severity, pool, server, retryAt } = condition;
      const key = keyOf(condition);
      const known = before.get(key);
      const isDue =
        !known || (severity !== 'info' && now - known.loggedAt >= DURATIONS.conditionReminder);
      const since = known?.since ?? this.clock.now();
      this.#seen.set(key, { since, loggedAt: isDue ? now : known.loggedAt });
      if (isDue) {
        const retry = retryAt === undefined ? undefined : new Date(retryAt).toISOString();
        this.log[LEVELS[severity]]({ reason, pool, server, retryAt: retry }, lineOf(condition));
        due.push(condition);
      }
      return { ...condition, since };
    });
    return { all, due };
  }
}
