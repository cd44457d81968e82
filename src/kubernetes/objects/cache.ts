import type { ApiServer } from '../api-server.ts';
import type { ClusterObjects, InformerListener, ObjectCache, SyncListener } from '../contract.ts';
import { startInformer, type Informer } from '../informer.ts';
import { listItems, type Resource } from '../resource.ts';
import { OBJECT_RESOURCES, collectObjects } from './resources.ts';

export function watchObjects(
  server: ApiServer,
  listener: SyncListener,
  signal: AbortSignal,
): ObjectCache {
  const informers = new Map<Resource<unknown>, Informer<unknown>>();
  let objects: ClusterObjects | undefined;

  const isCurrent = (): boolean =>
    !signal.aborted && informers.values().every((informer) => informer.isCurrent);
  const informerListener: InformerListener = {
    onChange: () => (objects = undefined),
    onSync: () => isCurrent() && listener.onSync(),
    onError: (error) => listener.onError(error),
  };
  for (const resource of OBJECT_RESOURCES) {
    informers.set(resource, startInformer(server, resource, informerListener, signal));
  }
  // Frees the memory even if the caller keeps the cache.
  signal.addEventListener('abort', () => {
    informers.clear();
    objects = undefined;
  });

  return {
    get isCurrent() {
      return isCurrent();
    },
    read: () => (objects ??= collectObjects((resource) => informers.get(resource)?.list())),
  };
}

export async function listObjects(
  server: ApiServer,
  signal?: AbortSignal,
): Promise<ClusterObjects> {
  const itemsByResource = new Map<Resource<unknown>, unknown[]>();
  // In sequence, so that a failure leaves no listing running.
  for (const resource of OBJECT_RESOURCES) {
    itemsByResource.set(resource, await listItems(server, resource, signal));
  }
  return collectObjects((resource) => itemsByResource.get(resource));
}
