import type { Clock } from '../time/clock.ts';

/** One cached reply. A failed fetch keeps the last good value. */
export class Cached<T> {
  value?: T;
  #fetchedAt = -Infinity;
  #fetching?: Promise<void>;
  private readonly clock: Clock;
  private readonly fetch: () => Promise<T>;
  private readonly onFetched: (value: T, previous?: T) => void;

  constructor(clock: Clock, fetch: () => Promise<T>, onFetched: (value: T, previous?: T) => void) {
    this.clock = clock;
    this.fetch = fetch;
    this.onFetched = onFetched;
  }

  async update(maxAge: number): Promise<void> {
    if (this.clock.monotonic() - this.#fetchedAt < maxAge) return;
    await (this.#fetching ??= this.fetch()
      .then((value) => {
        const previous = this.value;
        this.value = value;
        this.#fetchedAt = this.clock.monotonic();
        this.onFetched(value, previous);
      })
      .finally(() => (this.#fetching = undefined)));
  }

  /** Makes the next `update` fetch. The value is served until then. */
  expire(): void {
    this.#fetchedAt = -Infinity;
  }
}
