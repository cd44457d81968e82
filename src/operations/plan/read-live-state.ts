// Everything that `plan` reads. It sends only GET requests.
import { pino } from 'pino';
import { Fleet } from '../../fleet/fleet.ts';
import { otherClustersSelector } from '../../fleet/stored-labels.ts';
import { NodeIndex } from '../../fleet/sync/node-index.ts';
import type { HetznerClient } from '../../hetzner/client.ts';
import type { Server } from '../../hetzner/schemas.ts';
import type { ClusterObjects, Kubernetes } from '../../kubernetes/contract.ts';
import type { ClusterNode } from '../../kubernetes/node.ts';
import type { Plan } from '../../pools/plan.ts';
import type { Clock } from '../../time/clock.ts';

export interface LiveSources {
  readonly client: HetznerClient;
  /** A promise, so that its library loads while Hetzner is read. */
  readonly kubernetes?: Promise<Pick<Kubernetes, 'clusterUid' | 'listNodes' | 'listObjects'>>;
  readonly clock: Clock;
}

export interface LiveState {
  /** Loaded with the new config, and closed. */
  readonly fleet: Fleet;
  /** Empty. `fleet` looks its Nodes up here. */
  readonly nodeIndex: NodeIndex;
  /** The servers that have our labels under another `cluster`. */
  readonly otherServers: readonly Server[];
  readonly cluster?: { readonly nodes: readonly ClusterNode[]; readonly objects: ClusterObjects };
}

/** Rejects at the first failure, since a plan from a part of the cluster would be wrong. */
export async function readLiveState(
  plan: Plan,
  { client, kubernetes, clock }: LiveSources,
): Promise<LiveState> {
  const nodeIndex = new NodeIndex();
  const fleet = new Fleet({
    client,
    clock,
    log: pino({ enabled: false }),
    plan,
    syncsNodes: true,
    nodeOf: nodeIndex.nodeOf,
    isNodeOutage: () => nodeIndex.isOutage,
    listDeclaredFeatures: () => nodeIndex.listDeclaredFeatures(),
  });
  try {
    const [{ items: otherServers }, read] = await Promise.all([
      client.listServers(otherClustersSelector(plan.config.cluster)),
      kubernetes?.then((api) =>
        Promise.all([api.clusterUid(), api.listNodes(), api.listObjects()]),
      ),
      // `load` goes on without a part of the catalog, which would look like a mistake in the config.
      fleet.load(fleet.state.catalog.update(plan.config.pools)),
    ]);
    if (!read) return { fleet, nodeIndex, otherServers };
    const [uid, nodes, objects] = read;
    fleet.state.store.setClusterUid(uid);
    return { fleet, nodeIndex, otherServers, cluster: { nodes, objects } };
  } finally {
    await fleet.close();
  }
}
