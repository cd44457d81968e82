import type { Logger } from 'pino';
import type { Kubernetes } from '../kubernetes/contract.ts';
import { INSTANCE_TYPE_LABEL } from '../pools/labels.ts';
import type { Pool } from '../pools/pool.ts';
import type { Selector } from '../scheduling/node-selector.ts';

const TYPE_LABELS = [INSTANCE_TYPE_LABEL, 'beta.kubernetes.io/instance-type'];

function namesServerType({ terms }: Selector): boolean {
  return terms.some(({ matchExpressions = [] }) =>
    matchExpressions.some(({ key }) => TYPE_LABELS.includes(key)),
  );
}

/**
 * The node selectors of the pending pods that name a server type. Such a pod can need an offering
 * that a pool by requirement would not show. The watch runs only while there is such a pool.
 */
export class TypeSelectorWatch {
  readonly #kubernetes: Pick<Kubernetes, 'watchPendingSelectors'>;
  readonly #log: Logger;
  #watch?: { readonly controller: AbortController; list(): (readonly Selector[])[] };

  constructor(kubernetes: Pick<Kubernetes, 'watchPendingSelectors'>, log: Logger) {
    this.#kubernetes = kubernetes;
    this.#log = log;
  }

  /** Starts or stops the watch as `pools` need. Pods with equal selectors give one entry. */
  list(pools: readonly Pool[]): (readonly Selector[])[] {
    if (!pools.some(({ requirements }) => requirements)) {
      this.stop();
      return [];
    }
    this.#watch ??= this.#startWatch();
    const relevant = this.#watch.list().filter((selectors) => selectors.some(namesServerType));
    return [...new Map(relevant.map((each) => [JSON.stringify(each), each])).values()];
  }

  stop(): void {
    this.#watch?.controller.abort();
    this.#watch = undefined;
  }

  #startWatch(): { controller: AbortController; list(): (readonly Selector[])[] } {
    const controller = new AbortController();
    const onError = (error: unknown): void =>
      this.#log.warn(`Cannot watch pending pods: ${(error as Error).message}`);
    const cache = this.#kubernetes.watchPendingSelectors(onError, controller.signal);
    return { controller, list: () => cache.list() };
  }
}
