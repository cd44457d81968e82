import type { Server } from '../../hetzner/schemas.ts';
import { POOL_LABEL } from '../../pools/labels.ts';
import type { Context, FleetState } from '../context.ts';
import { providerIdOf } from '../provider-id.ts';
import { otherClustersSelector } from '../stored-labels.ts';

/**
 * For a server that has our labels under another `cluster`. Once we have servers, a Node of a pool
 * that we do not have is taken to belong to a second installation in this cluster.
 */
export function isDisowned(server: Server, { nodeOf, pools, store }: FleetState): boolean {
  return (
    nodeOf(server)?.providerID === providerIdOf(server.id) &&
    (pools.byName.has(server.labels[POOL_LABEL] ?? '') || store.servers().length === 0)
  );
}

/** Nodes of this cluster whose servers have our labels under another `cluster`, as after a rename. */
export class DisownedServers {
  #listed?: readonly Server[];
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
  }

  all(): Server[] {
    return (this.#listed ?? []).filter(
      (server) => !this.context.store.withId(server.id) && isDisowned(server, this.context),
    );
  }

  /** One listing is enough: `cluster` changes only with a restart, and a deleted server loses its Node. */
  async listOnce(): Promise<void> {
    const { client, store } = this.context;
    this.#listed ??= (await client.listServers(otherClustersSelector(store.owner.cluster))).items;
  }
}
