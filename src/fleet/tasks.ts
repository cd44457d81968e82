import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { HetznerError } from '../hetzner/errors.ts';
import { waitAtMost, type Clock } from '../time/clock.ts';
import { retry, type Backoff } from '../time/retry.ts';
import { DURATIONS } from './durations.ts';
import { FleetError, OperationCancelledError } from './errors.ts';

/** Work that goes on behind the calls. Its failures are logged, and reject nothing. */
export class Tasks {
  readonly #running = new Map<unknown, Promise<void>>();
  readonly #failedAt = new Map<unknown, number>();
  readonly #closing = new AbortController();
  private readonly clock: Clock;
  private readonly log: Logger;

  constructor(clock: Clock, log: Logger) {
    this.clock = clock;
    this.log = log;
    setMaxListeners(0, this.#closing.signal);
  }

  /** Starts `work`, unless a task with that key is running. Resolves when that task has ended. */
  run(doing: string, work: () => Promise<unknown>, key: unknown = doing): Promise<void> {
    const task =
      this.#running.get(key) ??
      work()
        .then(
          () => undefined,
          (error: unknown) => this.#logFailure(doing, error),
        )
        .finally(() => this.#running.delete(key));
    this.#running.set(key, task);
    return task;
  }

  /** As `run`, for work that every loop asks for again. After a failure it pauses. */
  runPeriodic(doing: string, work: () => Promise<unknown>): void {
    const failedAt = this.#failedAt.get(doing) ?? -Infinity;
    if (this.clock.monotonic() - failedAt < DURATIONS.pauseAfterFailure) return;
    this.#failedAt.delete(doing);
    void this.run(doing, () =>
      work().catch((error: unknown) => {
        this.#failedAt.set(doing, this.clock.monotonic());
        throw error;
      }),
    );
  }

  /** Rejects when the fleet closes. */
  sleep(ms: number): Promise<void> {
    return this.clock.sleep(ms, this.#closing.signal);
  }

  retry<T>(
    work: () => Promise<T>,
    backoff: Backoff,
    shouldRetry: (error: unknown, failures: number) => boolean,
  ): Promise<T> {
    return retry(work, { clock: this.clock, signal: this.#closing.signal, backoff, shouldRetry });
  }

  /** Ends every wait, and gives requests that are under way a few seconds. */
  async close(): Promise<void> {
    this.#closing.abort();
    await waitAtMost(this.clock, DURATIONS.shutdown, Promise.all(this.#running.values()));
  }

  #logFailure(doing: string, error: unknown): void {
    if (this.#closing.signal.aborted || error instanceof OperationCancelledError) return;
    const isExpected = error instanceof HetznerError || error instanceof FleetError;
    if (isExpected) this.log.warn(`${doing} failed: ${error.message}`);
    else this.log.error({ err: error }, `${doing} failed`);
  }
}
