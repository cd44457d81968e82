import { HOUR, SECOND, type Clock } from '../time/clock.ts';

/** A bucket of requests that refills evenly over an hour. */
export class RateLimit {
  readonly #clock: Clock;
  #level: number;
  #at: number;
  readonly limit: number;

  constructor(clock: Clock, limit: number) {
    this.limit = limit;
    this.#clock = clock;
    this.#level = limit;
    this.#at = clock.now();
  }

  get remaining(): number {
    const now = this.#clock.now();
    this.#level = Math.min(this.limit, this.#level + ((now - this.#at) * this.limit) / HOUR);
    this.#at = now;
    return Math.floor(this.#level);
  }

  /** As the project's other clients would. With no count, it empties the bucket. */
  drain(count = Infinity): void {
    const taken = Math.min(count, this.remaining);
    this.#level -= taken;
  }

  take(): boolean {
    if (this.remaining < 1) return false;
    this.#level--;
    return true;
  }

  headers(): Record<string, string> {
    const { limit, remaining } = this;
    const fullAt = this.#at + ((limit - this.#level) * HOUR) / limit;
    return {
      'ratelimit-limit': String(limit),
      'ratelimit-remaining': String(remaining),
      'ratelimit-reset': String(Math.ceil(fullAt / SECOND)),
    };
  }
}
