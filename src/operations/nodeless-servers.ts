import { providerIdOf } from '../fleet/provider-id.ts';
import type { ServerReport } from '../fleet/status/report.ts';
import type { ClusterNode } from '../kubernetes/node.ts';

/** Returns server names. A Node matches by name too, because its providerID is set later. */
export function listNodelessServers(
  servers: readonly ServerReport[],
  nodesByName: ReadonlyMap<string, ClusterNode>,
): string[] {
  const providerIds = new Set(nodesByName.values().map(({ providerID }) => providerID));
  return servers
    .filter(({ id, name }) => !providerIds.has(providerIdOf(id)) && !nodesByName.has(name))
    .map(({ name }) => name);
}
