// The servers that the config would leave without a pool.
import type { Blocker } from '../../disruption/types.ts';
import { uncountedServers } from '../../fleet/status/conditions.ts';
import { isDisowned } from '../../fleet/sync/disowned.ts';
import type { Server } from '../../hetzner/schemas.ts';
import { CLUSTER_LABEL, POOL_LABEL } from '../../pools/labels.ts';
import type { LiveState } from './read-live-state.ts';

export interface StrandedServer {
  readonly server: Server;
  readonly key: string;
  readonly blocker: Blocker;
}

export function listStrandedServers({ fleet, otherServers, cluster }: LiveState): StrandedServer[] {
  const { state } = fleet;
  const stray = uncountedServers(state).stray.map((server) => {
    const pool = server.labels[POOL_LABEL] ?? '';
    const blocker = {
      detail: `the config has no pool ${pool}, so its servers are billed and never deleted`,
      action: `Restore the pool, or run "hcloud-pools adopt --from ${pool}=POOL" or "hcloud-pools purge ${pool}"`,
    };
    return { server, key: `pools.${pool}`, blocker };
  });

  const isUnusedName = state.store.servers().length === 0;
  const disowned = otherServers
    .filter((server) =>
      cluster
        ? isDisowned(server, state)
        : isUnusedName && state.pools.byName.has(server.labels[POOL_LABEL] ?? ''),
    )
    .map((server) => {
      const name = server.labels[CLUSTER_LABEL] ?? '';
      const blocker = {
        detail: `servers with the cluster name "${name}" are billed and no longer managed once the provider restarts`,
        action: cluster
          ? `Keep cluster: ${name}`
          : `If they are Nodes of this cluster, keep cluster: ${name}`,
      };
      return { server, key: 'cluster', blocker };
    });
  return [...stray, ...disowned];
}
