import type { HetznerClient } from '../../hetzner/client.ts';
import { HetznerError } from '../../hetzner/errors.ts';
import { addressesAtRisk } from '../../hetzner/primary-ips.ts';
import type { PlacementGroup, PrimaryIp, Server } from '../../hetzner/schemas.ts';
import type { Labels } from '../../pools/labels.ts';
import type { Pool } from '../../pools/pool.ts';
import { MINUTE, SECOND, type Clock } from '../../time/clock.ts';
import { clusterSelector, readStored } from '../../fleet/stored-labels.ts';
import { listAllServers } from '../list-all-servers.ts';
import type { PurgeScope } from './scope.ts';

/** A server is locked while it is built, which can take 15 minutes from a snapshot. */
const PATIENCE = 20 * MINUTE;
const MAX_PAUSE = 15 * SECOND;
const MAX_DELETES = 3;

interface Item {
  readonly kind: 'server' | 'placement group';
  readonly id: number;
  readonly name: string;
  readonly labels: Labels;
  readonly pool: string;
  /** Whether it would be deleted, in words. */
  readonly verdict: string;
}

/** Deletes what a cluster, or one of its pools, has at Hetzner. */
export class Teardown {
  readonly #client: HetznerClient;
  readonly #clock: Clock;
  readonly #scope: PurgeScope;
  /** By server id. */
  #addressLosses = new Map<number, string>();

  constructor(client: HetznerClient, clock: Clock, scope: PurgeScope) {
    this.#client = client;
    this.#clock = clock;
    this.#scope = scope;
  }

  /** Only reads. Throws when the pool to purge is neither `declared` nor at Hetzner. */
  async plan(declared: readonly Pool[]): Promise<{ items: Item[]; refusal?: string }> {
    const scope = this.#scope;
    const servers = await this.#listServers();
    const doomed = servers.filter((server) => scope.mayDelete(server));
    this.#addressLosses = addressesAtRisk(await this.#listReserved(declared, doomed));
    const all = [
      ...servers.map((server) => this.#itemOf('server', server)),
      ...(await this.#listGroups()).map((group) => this.#itemOf('placement group', group)),
    ];
    const known = new Set([...declared.map(({ name }) => name), ...all.map(({ pool }) => pool)]);
    if (scope.pool !== undefined && !known.has(scope.pool)) {
      const pools = [...known].join(', ') || 'none';
      throw new Error(
        `Cluster ${scope.owner.cluster} has no pool "${scope.pool}". It has ${pools}.`,
      );
    }
    return { items: all.filter(({ labels }) => scope.covers(labels)), refusal: scope.refusal(all) };
  }

  /** Deletes only what `listed` has, and waits until it is gone. Returns what is left, and why. */
  async delete(listed: readonly Item[]): Promise<string[]> {
    const doomed = listed.filter((item) => this.#scope.mayDelete(item));
    const idsOf = (kind: Item['kind']): Set<number> =>
      new Set(doomed.filter((item) => item.kind === kind).map(({ id }) => id));
    const servers = await this.#deleteServers(idsOf('server'));
    return [...servers, ...(await this.#deleteGroups(idsOf('placement group')))];
  }

  #itemOf(kind: Item['kind'], resource: Server | PlacementGroup): Item {
    const { id, name, labels } = resource;
    const reason = this.#scope.reasonToKeep(labels);
    const obstacle = 'protection' in resource && this.#obstacleOf(resource);
    const verdict = reason ? `no: ${reason}` : obstacle ? `refused while ${obstacle}` : 'yes';
    return { kind, id, name, labels, pool: readStored(labels).pool, verdict };
  }

  #obstacleOf({ id, protection }: Server): string | undefined {
    return protection.delete ? 'it is protected' : this.#addressLosses.get(id);
  }

  async #deleteServers(ids: ReadonlySet<number>): Promise<string[]> {
    const deadline = this.#clock.monotonic() + PATIENCE;
    const tries = new Map<number, number>();
    const causes = new Map(this.#addressLosses);
    const deleteOnce = async ({ id }: Server): Promise<void> => {
      const error = await this.#client.deleteServer(id).catch(asHetznerError);
      causes.set(id, error?.message ?? 'Hetzner accepted the delete, but did not carry it out');
      const isFinal = error && error.kind !== 'transient';
      if (error?.code !== 'locked') tries.set(id, isFinal ? MAX_DELETES : (tries.get(id) ?? 0) + 1);
    };
    const isPending = ({ id, status }: Server): boolean =>
      ids.has(id) &&
      !this.#addressLosses.has(id) &&
      (status === 'deleting' || (tries.get(id) ?? 0) < MAX_DELETES);

    // Each round goes by fresh labels, and notices a delete whose action failed.
    for (let pause = SECOND / 4; ; pause = Math.min(MAX_PAUSE, pause * 2)) {
      const left = (await this.#listServers()).filter((server) => this.#scope.mayDelete(server));
      const pending = left.filter(isPending);
      if (pending.length === 0 || this.#clock.monotonic() > deadline) {
        return left.map(({ id, name }) =>
          ids.has(id)
            ? `Server ${name} is left: ${causes.get(id) ?? 'it is still being deleted'}.`
            : `Server ${name} was created during the purge. Stop the autoscaler, and purge again.`,
        );
      }
      await Promise.all(pending.filter(({ status }) => status !== 'deleting').map(deleteOnce));
      await this.#clock.sleep(pause);
    }
  }

  async #deleteGroups(ids: ReadonlySet<number>): Promise<string[]> {
    const failures: string[] = [];
    for (const group of await this.#listGroups()) {
      if (!ids.has(group.id) || !this.#scope.mayDelete(group)) continue;
      const cause =
        group.servers.length > 0
          ? `it still holds server ${group.servers.join(', ')}`
          : (await this.#client.deletePlacementGroup(group.id).catch(asHetznerError))?.message;
      if (cause) failures.push(`Placement group ${group.name} is left: ${cause}.`);
    }
    return failures;
  }

  /** A removed pool's selector is not known, so any address with a label counts for its servers. */
  async #listReserved(declared: readonly Pool[], servers: readonly Server[]): Promise<PrimaryIp[]> {
    const selectors = new Set(declared.flatMap(({ primaryIPs }) => primaryIPs ?? []));
    const matching = await Promise.all([...selectors].map((each) => this.#client.primaryIps(each)));
    const names = new Set(declared.map(({ name }) => name));
    const strays = servers.filter(({ labels }) => !names.has(readStored(labels).pool));
    const labelled = (strays.length > 0 ? await this.#client.primaryIps() : []).filter(
      ({ labels, assignee_id }) =>
        Object.keys(labels).length > 0 && strays.some(({ id }) => id === assignee_id),
    );
    return [...matching.flat(), ...labelled];
  }

  #listServers(): Promise<Server[]> {
    return listAllServers(this.#client, this.#clock, clusterSelector(this.#scope.owner.cluster));
  }

  #listGroups(): Promise<PlacementGroup[]> {
    return this.#client.placementGroups(clusterSelector(this.#scope.owner.cluster));
  }
}

function asHetznerError(error: unknown): HetznerError {
  if (error instanceof HetznerError) return error;
  throw error;
}
