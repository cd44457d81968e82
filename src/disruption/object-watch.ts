// Runs the informers for pods and workloads only while a disruption needs them.
import { DURATIONS } from '../fleet/durations.ts';
import type { ClusterObjects, Kubernetes, ObjectCache } from '../kubernetes/contract.ts';
import type { Clock } from '../time/clock.ts';
import type { Blocker } from './types.ts';

export class ObjectWatch {
  #running?: { readonly cache: ObjectCache; readonly controller: AbortController };
  #neededAt = -Infinity;
  #error?: string;
  readonly #kubernetes: Kubernetes;
  readonly #clock: Clock;
  readonly #onSync: () => void;

  constructor(kubernetes: Kubernetes, clock: Clock, onSync: () => void) {
    this.#kubernetes = kubernetes;
    this.#clock = clock;
    this.#onSync = onSync;
  }

  /** Why `read` gives nothing. Undefined while the first listing is only under way. */
  get failure(): Blocker | undefined {
    if (this.#error === undefined) return undefined;
    return {
      detail: `pods and workloads cannot be watched: ${this.#error}`,
      action: "Check the provider's permissions, and the API server",
    };
  }

  /** Starts the informers if need be. Undefined until they are current. */
  read(): ClusterObjects | undefined {
    this.#neededAt = this.#clock.monotonic();
    const { cache } = (this.#running ??= this.#start());
    return cache.isCurrent ? cache.read() : undefined;
  }

  stopIfIdle(): void {
    if (this.#clock.monotonic() - this.#neededAt > DURATIONS.idleWatch) this.stop();
  }

  stop(): void {
    this.#running?.controller.abort();
    this.#running = this.#error = undefined;
  }

  #start(): { cache: ObjectCache; controller: AbortController } {
    const controller = new AbortController();
    const onSync = (): void => {
      this.#error = undefined;
      this.#onSync();
    };
    const onError = (error: unknown): void => void (this.#error = (error as Error).message);
    return {
      cache: this.#kubernetes.watchObjects({ onSync, onError }, controller.signal),
      controller,
    };
  }
}
