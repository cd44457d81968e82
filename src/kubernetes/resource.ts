import type { KubernetesObject, V1ListMeta } from '@kubernetes/client-node';
import type { ApiServer } from './api-server.ts';

/** A page is parsed whole, at 10 to 20 KB an object, so its size bounds memory and blocking time. */
const PAGE_SIZE = 250;

/** A collection of API objects, and the part of each that is kept in memory. */
export interface Resource<Item> {
  readonly path: string;
  readonly selectors?: { readonly fieldSelector?: string; readonly labelSelector?: string };
  /** Takes plain JSON, in which dates are text. Returns undefined for an object to leave out. */
  read(raw: KubernetesObject): Item | undefined;
}

export interface ResourceList<Item> {
  readonly itemsByKey: Map<string, Item>;
  /** The version from which a watch continues. */
  readonly resourceVersion?: string;
}

interface Page {
  readonly items: readonly KubernetesObject[];
  readonly metadata?: Pick<V1ListMeta, 'resourceVersion'> & { readonly continue?: string };
}

/** `namespace/name`, or the name of a cluster-scoped object. */
export function getObjectKey({ metadata }: KubernetesObject): string {
  const { namespace, name = '' } = metadata ?? {};
  return namespace ? `${namespace}/${name}` : name;
}

export async function listResource<Item>(
  server: ApiServer,
  resource: Resource<Item>,
  signal?: AbortSignal,
): Promise<ResourceList<Item>> {
  const itemsByKey = new Map<string, Item>();
  let page: Page | undefined;
  do {
    const query = { ...resource.selectors, limit: PAGE_SIZE, continue: page?.metadata?.continue };
    page = await server.getJson<Page>(resource.path, query, signal);
    for (const raw of page.items) {
      const item = resource.read(raw);
      if (item !== undefined) itemsByKey.set(getObjectKey(raw), item);
    }
  } while (page.metadata?.continue);
  return { itemsByKey, resourceVersion: page.metadata?.resourceVersion };
}

export async function listItems<Item>(
  server: ApiServer,
  resource: Resource<Item>,
  signal?: AbortSignal,
): Promise<Item[]> {
  const { itemsByKey } = await listResource(server, resource, signal);
  return [...itemsByKey.values()];
}
