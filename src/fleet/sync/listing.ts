import { HetznerError } from '../../hetzner/errors.ts';
import type { Server } from '../../hetzner/schemas.ts';
import { waitAtMost } from '../../time/clock.ts';
import type { Context } from '../context.ts';
import { BACKOFFS, DURATIONS } from '../durations.ts';
import type { Provisioning } from '../lifecycle/provisioning.ts';
import type { ServerMachine } from '../state/machine.ts';
import type { Tick } from '../state/store.ts';
import { clusterSelector } from '../stored-labels.ts';
import type { CatalogSync } from './catalog.ts';

const CATCH_UP_ATTEMPTS = 5;

/** Lists our servers into the store, as seldom as what is going on allows. */
export class ServerListing {
  /** When the last good listing of all servers began. */
  #listedAt = -Infinity;
  #triedAt = -Infinity;
  /** At first, any listing at all will do. */
  #currentSince = -Number.MAX_VALUE;
  #lateListingAt = Infinity;
  #failure?: string;
  private readonly context: Context;
  private readonly provisioning: Provisioning;
  private readonly catalog: CatalogSync;

  constructor(context: Context, provisioning: Provisioning, catalog: CatalogSync) {
    this.catalog = catalog;
    this.context = context;
    this.provisioning = provisioning;
  }

  get age(): number {
    return this.context.clock.monotonic() - this.#listedAt;
  }

  /** Why the last listing failed, if it did. */
  get failure(): string | undefined {
    return this.#failure;
  }

  /** Whether the store has every server that an earlier process, or another replica, bought. */
  get isCurrent(): boolean {
    return this.#listedAt >= this.#currentSince;
  }

  /** Another replica may have been at work, and its last creates may still be on their way. */
  markStale(): void {
    const now = this.context.clock.monotonic();
    this.#currentSince = now - DURATIONS.currentListing;
    this.#lateListingAt = now + DURATIONS.lateEffect;
  }

  async catchUp(): Promise<void> {
    while (!this.isCurrent) {
      await this.context.tasks.retry(
        () => this.#listAll(),
        BACKOFFS.request,
        (error, failures) => isIncomplete(error) && failures < CATCH_UP_ATTEMPTS,
      );
    }
  }

  async listIfDue(): Promise<void> {
    const { clock, store } = this.context;
    const now = clock.monotonic();
    if (now - this.#triedAt < DURATIONS.shortestListing) return;
    const isLateListingDue = this.#listedAt < this.#lateListingAt && this.#lateListingAt <= now;
    if (this.age >= DURATIONS.idleListing || isLateListingDue) return this.#listAll();

    const building = store.servers().filter((machine) => this.provisioning.isFollowing(machine));
    if (building.length === 0) return;
    const knownSince = building.map((machine) => machine.knownSince);
    // The longer a build has taken, the less a few more seconds matter.
    const interval = Math.max(DURATIONS.shortestListing, (now - Math.max(...knownSince)) / 4);
    if (now - Math.max(this.#triedAt, Math.min(...knownSince)) < interval) return;
    // Servers are listed newest first, so this reads few pages however large the fleet is.
    await this.#list(building, Math.min(...building.map(({ server }) => server.created)));
  }

  async #listAll(): Promise<void> {
    const { clock, store } = this.context;
    const startedAt = clock.monotonic();
    let listing = await this.#list(store.servers());
    // With no server in the store, only a second listing can show that an empty one was wrong.
    if (!this.isCurrent && listing.count === 0) listing = await this.#list(store.servers());
    // Until the store is current, a skipped server may be one that we have never seen.
    if (!this.isCurrent && !listing.isWhole) {
      throw new HetznerError('incomplete', 'the listing of servers was incomplete');
    }
    this.#listedAt = Math.max(this.#listedAt, startedAt);
    this.context.events.emit('synced');
  }

  async #list(
    expected: readonly ServerMachine[],
    createdSince?: number,
  ): Promise<{ count: number; isWhole: boolean }> {
    const { client, clock, store, tasks } = this.context;
    this.#triedAt = clock.monotonic();
    const askedAt = store.tick();
    const selector = clusterSelector(store.owner.cluster);
    const { items, steady } = await client
      .listServers(selector, createdSince)
      .catch((error: unknown) => {
        this.#failure = (error as Error).message;
        throw error;
      });
    this.#failure = undefined;
    for (const server of items) this.#take(server, askedAt);

    const listed = new Set(items.map(({ id }) => id));
    const [first, ...others] = expected.filter(
      ({ server: { id } }) => !listed.has(id) && !store.knowsBetter(id, askedAt),
    );
    const lookFor = (machine: ServerMachine): Promise<void> =>
      tasks.run(`Looking for ${machine.name}`, () => this.#lookFor(machine));
    if (first) await lookFor(first);
    // If the first missing server is there after all, the listing is wrong, and the rest cost nothing.
    if (first && !store.formerServer(first.server.id))
      return { count: items.length, isWhole: false };
    await waitAtMost(clock, DURATIONS.missingServers, Promise.all(others.map(lookFor)));
    return { count: items.length, isWhole: steady };
  }

  #take(server: Server, askedAt: Tick): void {
    this.catalog.recordServerType(server);
    const machine = this.context.store.observe(server, askedAt);
    if (machine) this.provisioning.advance(machine);
  }

  /** A listing can be wrong, so a server is gone only when Hetzner says so of its id. */
  async #lookFor(machine: ServerMachine): Promise<void> {
    const { client, log, store } = this.context;
    const { id, name } = machine.server;
    const askedAt = store.tick();
    const server = await client.getServer(id);
    const isExpected = machine.phase.name === 'deleting' || !store.has(machine);
    if (server) this.#take(server, askedAt);
    else await this.provisioning.noteVanished(machine);
    if (store.formerServer(id) && !isExpected) {
      log.warn({ server: name, id }, "Server was deleted, or no longer has this cluster's labels");
    }
  }
}

function isIncomplete(error: unknown): boolean {
  return error instanceof HetznerError && error.code === 'incomplete';
}
