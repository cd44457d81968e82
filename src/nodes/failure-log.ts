import type { Logger } from 'pino';
import { MINUTE, type Clock } from '../time/clock.ts';

const REMINDER = 5 * MINUTE;

/** Warns of one activity's failures every few minutes at most, and says when it works again. */
export class FailureLog {
  private warnedAt = -Infinity;
  private hasWarned = false;
  private readonly context: { readonly clock: Clock; readonly log: Logger };
  private readonly activity: string;

  constructor(context: { readonly clock: Clock; readonly log: Logger }, activity: string) {
    this.context = context;
    this.activity = activity;
  }

  failed(error: unknown, details: object = {}): void {
    const { clock, log } = this.context;
    if (clock.monotonic() - this.warnedAt < REMINDER) return;
    this.warnedAt = clock.monotonic();
    this.hasWarned = true;
    log.warn(details, `Node sync cannot ${this.activity}. ${(error as Error).message}`);
  }

  succeeded(): void {
    if (this.hasWarned) this.context.log.info(`Node sync can ${this.activity} again`);
    this.hasWarned = false;
  }
}
