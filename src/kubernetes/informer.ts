// The library's informer is not used: it caches whole objects, stops at the first error, and
// waits up to 30 s before it reopens a watch that had no events.
import { isDeepStrictEqual } from 'node:util';
import type { KubernetesObject } from '@kubernetes/client-node';
import { SECOND } from '../time/clock.ts';
import { backoffDelay } from '../time/retry.ts';
import type { ApiServer, WatchHandlers } from './api-server.ts';
import { BACKOFF, type InformerListener } from './contract.ts';
import type { KubernetesError } from './errors.ts';
import { getObjectKey, listResource, type Resource } from './resource.ts';

const VERSION_EXPIRED = 410;
/** Prevents a busy loop when a server ends every watch at once. */
const MIN_WATCH_INTERVAL = SECOND;

export interface Informer<Item> {
  /** Takes `namespace/name`, or the name of a cluster-scoped object. */
  get(key: string): Item | undefined;
  list(): Item[];
  /** True from the first complete listing on. */
  readonly hasSynced: boolean;
  /** False until the watch is open, and from an error until it is open again. */
  readonly isCurrent: boolean;
}

/** Lists `resource` and then watches it, until `signal` aborts. It lists again only after an error. */
export function startInformer<Item>(
  server: ApiServer,
  resource: Resource<Item>,
  listener: InformerListener,
  signal: AbortSignal,
): Informer<Item> {
  let itemsByKey = new Map<string, Item>();
  let resourceVersion: string | undefined;
  let hasSynced = false;
  let isCurrent = false;
  let failureCount = 0;

  const sleep = (delayMs: number): Promise<void> =>
    server.clock.sleep(delayMs, signal).catch(() => undefined);

  async function replaceItems(): Promise<void> {
    const list = await listResource(server, resource, signal);
    const previousItems = itemsByKey;
    ({ itemsByKey, resourceVersion } = list);
    for (const key of new Set([...previousItems.keys(), ...itemsByKey.keys()])) {
      if (!isDeepStrictEqual(previousItems.get(key), itemsByKey.get(key))) listener.onChange(key);
    }
  }

  const handlers: WatchHandlers<KubernetesObject> = {
    onOpen() {
      if (isCurrent) return;
      hasSynced = isCurrent = true;
      listener.onSync();
    },
    onEvent(type, raw) {
      resourceVersion = raw.metadata?.resourceVersion;
      if (type === 'BOOKMARK') return;
      const key = getObjectKey(raw);
      const item = type === 'DELETED' ? undefined : resource.read(raw);
      if (isDeepStrictEqual(itemsByKey.get(key), item)) return;
      if (item === undefined) itemsByKey.delete(key);
      else itemsByKey.set(key, item);
      listener.onChange(key);
    },
  };

  async function handleError(error: unknown): Promise<void> {
    // Forces a listing, since the version means nothing if etcd was restored.
    isCurrent = false;
    if (signal.aborted || (error as KubernetesError).status === VERSION_EXPIRED) return;
    listener.onError(error);
    await sleep(backoffDelay(BACKOFF, ++failureCount));
  }

  async function listAndWatch(): Promise<void> {
    if (!isCurrent) await replaceItems();
    await server.watch(resource.path, { ...resource.selectors, resourceVersion }, handlers, signal);
    failureCount = 0;
  }

  async function runUntilAborted(): Promise<void> {
    while (!signal.aborted) {
      await Promise.all([listAndWatch().catch(handleError), sleep(MIN_WATCH_INTERVAL)]);
    }
  }
  void runUntilAborted();

  return {
    get: (key) => itemsByKey.get(key),
    list: () => [...itemsByKey.values()],
    get hasSynced() {
      return hasSynced;
    },
    get isCurrent() {
      return isCurrent;
    },
  };
}
