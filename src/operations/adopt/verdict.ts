// Whether `adopt` may take one server, and into which pool.
import { providerIdOf } from '../../fleet/provider-id.ts';
import { ownershipOf, readStored, type Owner } from '../../fleet/stored-labels.ts';
import type { Server } from '../../hetzner/schemas.ts';
import type { ClusterNode } from '../../kubernetes/node.ts';
import { CLUSTER_LABEL, POOL_LABEL } from '../../pools/labels.ts';

export interface AdoptionScope {
  readonly owner: Owner;
  readonly pools: readonly string[];
  /** The pool on a server's label → the pool that takes it. */
  readonly renames: ReadonlyMap<string, string>;
  /** The ids given with --server. */
  readonly named: readonly number[];
  /** Absent when Kubernetes was not asked. */
  readonly nodes?: readonly ClusterNode[];
}

export type Verdict =
  /** One of our pools has it already. */
  | { readonly kind: 'managed' }
  | { readonly kind: 'take'; readonly pool: string; readonly reason: string }
  | { readonly kind: 'leave'; readonly reason: string };

/** The Node with the server's providerID, whatever its name, or else the one with its name. */
export function nodeOf({ id, name }: Server, { nodes }: AdoptionScope): ClusterNode | undefined {
  return (
    nodes?.find(({ providerID }) => providerID === providerIdOf(id)) ??
    nodes?.find((node) => node.name === name)
  );
}

export function verdictOn(server: Server, scope: AdoptionScope): Verdict {
  const leave = (reason: string): Verdict => ({ kind: 'leave', reason });
  const { pool: labelled, uid } = readStored(server.labels);
  const cluster = server.labels[CLUSTER_LABEL];
  const ownership = ownershipOf(server.labels, scope.owner);
  const node = nodeOf(server, scope);
  const isNode = node?.providerID === providerIdOf(server.id);

  if (cluster !== undefined && ownership === 'none')
    return leave(`it belongs to cluster ${cluster}`);
  if (ownership !== 'foreign' && cluster && scope.pools.includes(labelled)) {
    return { kind: 'managed' };
  }
  // A Node object may be restored from another cluster's backup. Only a kubelet makes it Ready.
  const hasOtherUid = uid !== undefined && uid !== scope.owner.uid;
  if (hasOtherUid && !(isNode && node.ready)) {
    const doubt = scope.nodes ? 'is no Ready Node of this one' : 'Kubernetes was not asked';
    return leave(`it belongs to the cluster with UID ${uid}, and ${doubt}`);
  }
  if (!labelled) {
    return leave(`it has no ${POOL_LABEL} label, so the in-tree provider did not make it`);
  }

  const pool = scope.renames.get(labelled) ?? labelled;
  const isOurs = isNode || ownership === 'ours';
  const isNamed = scope.named.includes(server.id);
  const doubt = node
    ? `its Node's providerID is ${node.providerID || 'empty'}, not ${providerIdOf(server.id)}`
    : 'no Node of this cluster';
  // In-tree servers name no cluster, so matching a pool is not enough.
  if (!isOurs && !isNamed && scope.nodes) return leave(doubt);
  if (!scope.pools.includes(pool)) {
    return leave(`the config has no pool ${pool}, so give --from ${pool}=POOL`);
  }
  if (!isOurs && !isNamed) return leave('Kubernetes was not asked');

  const take = (reason: string): Verdict => ({ kind: 'take', pool, reason });
  if (hasOtherUid) return take(`a Ready Node of this cluster, whose UID was ${uid}`);
  if (isOurs) return take(isNode ? 'a Node of this cluster' : "it has this cluster's labels");
  const risk = scope.nodes ? `, but ${doubt}, so the autoscaler may delete it` : '';
  return take(`named by --server${risk}`);
}
