import { setTimeout as delay } from 'node:timers/promises';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

export interface Clock {
  /** The date, in milliseconds since the epoch. It can jump, so it times no interval. */
  now(): number;
  /** Milliseconds since the process began, for intervals. */
  monotonic(): number;
  /** Rejects when `signal` aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  sleep: (ms, signal) => delay(ms, undefined, { signal }),
};

/** Waits until `work` settles or `ms` have passed. The work goes on either way. */
export async function waitAtMost(clock: Clock, ms: number, work: Promise<unknown>): Promise<void> {
  const timer = new AbortController();
  await Promise.race([Promise.allSettled([work]), clock.sleep(ms, timer.signal)]);
  timer.abort();
}

/** The date of a monotonic time. */
export function dateOf(clock: Clock, time: number): number {
  return Math.round(clock.now() + time - clock.monotonic());
}
