import { pino } from 'pino';
import type { FleetState } from '../fleet/context.ts';
import { DURATIONS } from '../fleet/durations.ts';
import { Fleet } from '../fleet/fleet.ts';
import { readPublished, type Published } from '../fleet/status/published.ts';
import type { FleetReport } from '../fleet/status/report.ts';
import { NodeIndex } from '../fleet/sync/node-index.ts';
import { connectKubernetes, hasKubernetesAccess } from '../kubernetes/kubernetes.ts';
import type { ClusterNode } from '../kubernetes/node.ts';
import type { Hardware } from '../pools/capacity.ts';
import type { Plan } from '../pools/plan.ts';
import { systemClock as clock } from '../time/clock.ts';
import { tryClusterUid } from './cluster-uid.ts';
import { clientFromEnvironment } from './hetzner-access.ts';

export interface FleetSnapshot {
  /** `publishedAt` is present when the leader's conditions are in it. */
  readonly report: FleetReport & { readonly publishedAt?: number };
  readonly types: readonly Hardware[];
  readonly state: FleetState;
  /** Tells `state` of the cluster's Nodes. `report` stays as it is. */
  readonly observeNodes: (nodes: readonly ClusterNode[]) => void;
}

/** What Hetzner shows now, with the conditions that only the leader's provider can know. */
export async function readFleet(
  plan: Plan,
  { readsKubernetes = hasKubernetesAccess() } = {},
): Promise<FleetSnapshot> {
  const client = clientFromEnvironment();
  const index = new NodeIndex();
  // The report holds all that the fleet would log.
  const fleet = new Fleet({
    client,
    clock,
    log: pino({ enabled: false }),
    plan,
    nodeOf: index.nodeOf,
  });
  try {
    const [uid, published] = await Promise.all([
      readsKubernetes ? tryClusterUid() : undefined,
      readsKubernetes ? tryPublished(plan.config.cluster) : undefined,
      fleet.load(),
    ]);
    if (uid) fleet.state.store.setClusterUid(uid);
    fleet.setConditions('leader', published?.conditions ?? []);
    const offerings = fleet.state.pools.all().flatMap(({ resolved }) => resolved.offerings);
    return {
      report: { ...fleet.report(), publishedAt: published?.updatedAt },
      types: offerings.flatMap(({ hardware }) => hardware ?? []),
      state: fleet.state,
      observeNodes(nodes) {
        for (const node of nodes)
          index.add({ name: node.name, providerID: node.providerID, status: node });
        fleet.registration.reconcile(false);
      },
    };
  } finally {
    await fleet.close();
  }
}

async function tryPublished(cluster: string): Promise<Published | undefined> {
  try {
    const texts = await (await connectKubernetes()).readStatus(cluster);
    const [newest] = texts.map(readPublished).sort((a, b) => b.updatedAt - a.updatedAt);
    if (!newest || clock.now() - newest.updatedAt < 2 * DURATIONS.statusHeartbeat) return newest;
    const when = new Date(newest.updatedAt).toISOString();
    throw new Error(`It last published them at ${when}. Is an autoscaler calling it?`);
  } catch (error) {
    console.error(`warning: The provider's conditions are not known. ${(error as Error).message}`);
    return undefined;
  }
}
