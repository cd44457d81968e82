import type { Clock } from './clock.ts';

/** A delay that grows with each failure in a row. In milliseconds. */
export interface Backoff {
  readonly first: number;
  readonly longest: number;
  /** Default: 2. */
  readonly factor?: number;
}

export function backoffDelay({ first, longest, factor = 2 }: Backoff, failures: number): number {
  return Math.min(longest, first * factor ** (failures - 1));
}

interface RetryOptions {
  readonly clock: Clock;
  readonly backoff: Backoff;
  /** Asked after each failure, with their number so far. False rethrows the error. */
  readonly shouldRetry: (error: unknown, failures: number) => boolean;
  /** Ends a wait between attempts, which then rejects. */
  readonly signal?: AbortSignal;
}

/** Runs `work` until it succeeds. It waits on our Clock, which tests step and p-retry cannot use. */
export async function retry<T>(
  work: () => Promise<T>,
  { clock, backoff, shouldRetry, signal }: RetryOptions,
): Promise<T> {
  for (let failures = 1; ; failures++) {
    try {
      return await work();
    } catch (error) {
      if (!shouldRetry(error, failures)) throw error;
      await clock.sleep(backoffDelay(backoff, failures), signal);
    }
  }
}
