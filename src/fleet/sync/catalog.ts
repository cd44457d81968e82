import { isDeepStrictEqual } from 'node:util';
import type { HetznerError } from '../../hetzner/errors.ts';
import type { Server } from '../../hetzner/schemas.ts';
import type { Plan } from '../../pools/plan.ts';
import { waitAtMost } from '../../time/clock.ts';
import type { Context } from '../context.ts';
import { DURATIONS } from '../durations.ts';
import type { PoolState } from '../state/pool.ts';

/** Keeps the pools in step with the config and with Hetzner's catalog. */
export class CatalogSync {
  #resolvedVersion = 0;
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
  }

  /** Reads what is due, or for `pools` what is older than `maxAge`. */
  async update(pools = this.context.pools.all(), maxAge?: number): Promise<void> {
    const { catalog } = this.context;
    try {
      await catalog.update(
        pools.map(({ plan }) => plan.pool),
        maxAge,
      );
    } finally {
      if (this.#resolvedVersion !== catalog.version) this.#declare(this.context.pools.plan);
    }
  }

  /** An address that was listed as assigned to a server which has since gone is free by now, or soon. */
  async updateFreedAddresses(): Promise<void> {
    const { catalog, pools, store } = this.context;
    const stale = pools
      .all()
      .flatMap(({ resolved: { addresses } }) =>
        addresses?.usable.some(({ assignee_id }) => store.formerServer(assignee_id ?? undefined))
          ? catalog.primaryIps(addresses.selector)
          : [],
      );
    if (stale.length === 0) return;
    await Promise.all(stale.map((listing) => listing.update(DURATIONS.freedAddress)));
    await this.update([]);
  }

  /** Gives a pool by requirement an offering for this server, even if its type is delisted. */
  recordServerType({ server_type }: Server): void {
    const { catalog, pools } = this.context;
    const isNew = catalog.recordTypeInUse(server_type);
    if (isNew && pools.plan.config.pools.some((pool) => pool.requirements))
      this.#declare(pools.plan);
  }

  /** Takes an edited config. It never rejects for Hetzner's sake. */
  async reload(plan: Plan): Promise<void> {
    const { backoffs, catalog, clock, tasks } = this.context;
    const reading = tasks.run(
      'Reading the catalog',
      () => catalog.recheck(plan.config.pools),
      plan,
    );
    await waitAtMost(clock, DURATIONS.catalogOnReload, reading);
    backoffs.forgetAllButStock();
    this.#declare(plan);
  }

  /**
   * A refused create suggests that what we know is old: a key or a snapshot may have been replaced
   * since its id was cached. True when an id has changed, so that the create is worth repeating.
   */
  async refreshAfterRefusal(
    pool: PoolState,
    error: HetznerError,
    sentAt: number,
  ): Promise<boolean> {
    const { clock, pools, tasks } = this.context;
    if (error.kind === 'soldOut') {
      tasks.runPeriodic('Reading the stock', () => this.update([], DURATIONS.stockAfterFailure));
    }
    if (!error.suggestsStaleCatalog) return false;
    const read = (): Promise<void> => this.update([pool], clock.monotonic() - sentAt);
    await tasks.run(`Reading the catalog for ${pool.name}`, read);
    return !isDeepStrictEqual(pools.get(pool.name)?.resolved, pool.resolved);
  }

  #declare(plan: Plan): void {
    const { backoffs, catalog, events, pools } = this.context;
    const offerings = pools.all().flatMap(({ resolved }) => resolved.offerings);
    for (const offering of offerings.filter(({ flagged }) => flagged)) {
      const locations = catalog.serverType(offering.serverType)?.locations;
      const sold = locations?.find(({ name }) => name === offering.location);
      if (sold?.available) backoffs.noteRestock(offering);
    }
    this.#resolvedVersion = catalog.version;
    pools.declare(plan);
    events.emit('changed');
    events.emit('synced');
  }
}
