import pLimit from 'p-limit';
import { isKind } from '../../hetzner/errors.ts';
import type { PlacementGroup } from '../../hetzner/schemas.ts';
import { AUTO_PLACEMENT, SERVERS_PER_PLACEMENT_GROUP } from '../../pools/pool.ts';
import { whileLeading, type Context } from '../context.ts';
import { BACKOFFS, DURATIONS } from '../durations.ts';
import type { Machine } from '../state/machine.ts';
import type { PoolState } from '../state/pool.ts';
import { clusterSelector, ownerLabels, ownershipOf, readStored } from '../stored-labels.ts';
import type { LaunchStep, Reservation } from './launch-step.ts';

const ATTEMPTS = 3;

/** The launch step for `placementGroup: auto`: it makes groups, seats servers, and collects empty ones. */
export class PlacementGroups implements LaunchStep {
  /** One change at a time, so that parallel creates cannot race for a seat or a new group. */
  readonly #inTurn = pLimit(1);
  /** The group id of each machine whose create has not ended. */
  readonly #seats = new Map<Machine, number>();
  /** Groups in which Hetzner counts servers that we do not know, and until when that is believed. */
  readonly #sharedUntil = new Map<number, number>();
  /** Undefined when they must be listed again. */
  #groups?: PlacementGroup[];
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
  }

  /** Another replica, or a create whose reply was lost, may have made groups. */
  forgetGroups(): void {
    this.#groups = undefined;
  }

  async acquire(machine: Machine, pool: PoolState): Promise<Reservation | undefined> {
    if (pool.plan.pool.placementGroup !== AUTO_PLACEMENT) return undefined;
    const id = await this.context.tasks.retry(
      () => this.#inTurn(() => this.#takeSeat(machine)),
      BACKOFFS.request,
      (error, failures) => isKind(error, 'transient') && failures < ATTEMPTS,
    );
    return {
      request: { placement_group: id },
      release: (error) => {
        this.#seats.delete(machine);
        if (isKind(error, 'notFound') || isKind(error, 'config')) this.forgetGroups();
        const isFull = isKind(error, 'groupFull');
        if (isFull) this.#noteShared(id);
        return isFull;
      },
    };
  }

  collectGarbage(): Promise<void> {
    const { client, log } = this.context;
    return this.#inTurn(async () => {
      const occupancy = this.#occupancy();
      const isUnused = ({ id }: PlacementGroup): boolean => !occupancy.has(id);
      if (this.#groups?.some((group) => isUnused(group) && !this.#isShared(group)) === false)
        return;
      for (const group of (await this.#list()).filter(isUnused)) {
        if (group.servers.length > 0) this.#noteShared(group.id);
        else {
          this.forgetGroups();
          await client.deletePlacementGroup(group.id, whileLeading(this.context));
          log.info({ placementGroup: group.name }, 'Deleted an empty placement group');
        }
      }
    });
  }

  async #takeSeat(machine: Machine): Promise<number> {
    const groups = this.#groups ?? (await this.#list());
    const occupancy = this.#occupancy();
    const hasRoom = (group: PlacementGroup): boolean =>
      readStored(group.labels).pool === machine.pool &&
      !this.#isShared(group) &&
      (occupancy.get(group.id) ?? 0) < SERVERS_PER_PLACEMENT_GROUP;
    const { id } = groups.find(hasRoom) ?? (await this.#create(machine, groups));
    this.#seats.set(machine, id);
    return id;
  }

  async #list(): Promise<PlacementGroup[]> {
    const { client, store } = this.context;
    const groups = await client.placementGroups(clusterSelector(store.owner.cluster));
    this.#groups = groups.filter(({ labels }) => ownershipOf(labels, store.owner) === 'ours');
    return this.#groups;
  }

  async #create(machine: Machine, others: readonly PlacementGroup[]): Promise<PlacementGroup> {
    const { client, nameFor, store } = this.context;
    // If the reply is lost, only a listing can say whether the group was made.
    this.forgetGroups();
    const labels = ownerLabels(store.owner, machine.pool);
    const group = await client.createPlacementGroup(
      nameFor(machine.pool),
      labels,
      whileLeading(this.context, machine.requester),
    );
    this.#groups = [...others, group];
    return group;
  }

  /** By group id: our servers in it, and the seats that are reserved. */
  #occupancy(): Map<number, number> {
    const taken = this.context.store.servers().map(({ server }) => server.placement_group?.id);
    const reserved = [...this.#seats].map(([machine, id]) => (machine.server ? undefined : id));
    const counts = new Map<number, number>();
    for (const id of [...taken, ...reserved]) {
      if (id !== undefined) counts.set(id, (counts.get(id) ?? 0) + 1);
    }
    return counts;
  }

  #noteShared(id: number): void {
    this.#sharedUntil.set(id, this.context.clock.monotonic() + DURATIONS.placementGroupRecheck);
  }

  #isShared({ id }: PlacementGroup): boolean {
    return (this.#sharedUntil.get(id) ?? 0) > this.context.clock.monotonic();
  }
}
