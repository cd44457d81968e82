import pLimit from 'p-limit';
import { SECOND, type Clock } from '../time/clock.ts';
import { backoffDelay, type Backoff } from '../time/retry.ts';

/** The share of the project's rate limit that we leave to the cloud controller and CSI driver. */
const RESERVE_SHARE = 0.2;
/** Work that can wait stops at this share, so that bursts and a large fleet's listings find 1,440 requests. */
const SPARE_SHARE = 0.6;
/** Inside the reserve, we take a tenth of the refill of one request a second. */
const TRICKLE_INTERVAL = 10 * SECOND;
const BACKOFF: Backoff = { first: SECOND / 2, longest: 30 * SECOND };

/** Failures in a row of a kind that any request would meet. */
interface Outage {
  readonly since: number;
  readonly failures: number;
  readonly lastAt: number;
  readonly lastError: Error;
}

/** Decides when the next request may go, for the client as a whole. Its times are monotonic. */
export class Budget {
  readonly #clock: Clock;
  readonly #outageTimeout: number;
  readonly #line = pLimit(1);
  #bucket?: { limit: number; remaining: number; at: number };
  #lastSentAt = -Infinity;
  #outage?: Outage;

  /** Once an outage outlasts `outageTimeout`, waiting requests reject with its last error. */
  constructor(clock: Clock, outageTimeout = Infinity) {
    this.#clock = clock;
    this.#outageTimeout = outageTimeout;
  }

  /** As Hetzner last reported it, less what we have sent since. */
  get remaining(): number | undefined {
    return this.#bucket?.remaining;
  }

  get hasSpare(): boolean {
    return !this.#isBelow(SPARE_SHARE, this.#clock.monotonic());
  }

  get hasGivenUp(): boolean {
    const nextTry = Math.max(this.#clock.monotonic(), this.#backoffEnd());
    return this.#outage !== undefined && nextTry - this.#outage.since > this.#outageTimeout;
  }

  /** Resolves when it is this request's turn. One that `confirm` withdraws uses up no turn. */
  admit(signal: AbortSignal, confirm?: () => void, isUrgent = false): Promise<void> {
    const takeTurn = async (): Promise<void> => {
      // In short steps, since a reply that arrives meanwhile can end the wait.
      while (this.#wait(isUrgent) > 0 && !this.hasGivenUp) {
        await this.#clock.sleep(Math.min(this.#wait(isUrgent), SECOND), signal);
      }
      signal.throwIfAborted();
      if (this.#outage && this.hasGivenUp) throw this.#outage.lastError;
      confirm?.();
      this.#lastSentAt = this.#clock.monotonic();
      if (this.#bucket) this.#bucket.remaining = Math.max(0, this.#bucket.remaining - 1);
    };
    return isUrgent ? takeTurn() : this.#line(takeTurn);
  }

  noteBucket(limit: number, remaining: number): void {
    this.#bucket = { limit, remaining, at: this.#clock.monotonic() };
  }

  noteSuccess(): void {
    this.#outage = undefined;
  }

  noteOutage(sentAt: number, lastError: Error): void {
    const { since = sentAt, failures = 0, lastAt = -Infinity } = this.#outage ?? {};
    // Requests that were already on their way are one failure, not many.
    if (sentAt <= lastAt) return;
    this.#outage = { since, failures: failures + 1, lastAt: this.#clock.monotonic(), lastError };
  }

  #backoffEnd(): number {
    if (!this.#outage) return -Infinity;
    const { lastAt, failures } = this.#outage;
    return Math.max(lastAt, this.#lastSentAt) + backoffDelay(BACKOFF, failures);
  }

  #wait(isUrgent: boolean): number {
    const now = this.#clock.monotonic();
    const trickleEnd =
      !isUrgent && this.#isBelow(RESERVE_SHARE, now)
        ? this.#lastSentAt + TRICKLE_INTERVAL
        : -Infinity;
    return Math.max(this.#backoffEnd(), trickleEnd) - now;
  }

  #isBelow(share: number, now: number): boolean {
    if (!this.#bucket) return false;
    const { limit, remaining, at } = this.#bucket;
    return remaining + (now - at) / SECOND <= limit * share;
  }
}
