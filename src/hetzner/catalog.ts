import { isDeepStrictEqual } from 'node:util';
import { AUTO_PLACEMENT, type Pool } from '../pools/pool.ts';
import { HOUR, MINUTE, type Clock } from '../time/clock.ts';
import { Cached } from './cached.ts';
import type { HetznerClient } from './client.ts';
import { isKind } from './errors.ts';
import { findImages, findNamed, newestImage, selectsSnapshots } from './references.ts';
import type { Image, Named, Network, Pricing, PrimaryIp, Server, ServerType } from './schemas.ts';

/** Stock changes often, and something that is missing is being waited for. The rest is stable. */
const SHORT_LIFE = 5 * MINUTE;
const LONG_LIFE = HOUR;
/** Leaves a minute for the autoscaler's next loop, so that a new snapshot counts within five. */
const SNAPSHOT_LIFE = 4 * MINUTE;
/** Each image is a request of its own, so many are read less often. */
const IMAGE_READS_PER_HOUR = 8;
/** The same goes for each selector of primary IPs. */
const ADDRESS_READS_PER_SHORT_LIFE = 5;

/** The age at which an entry is read again, by whether it has all that the pools ask of it. */
type Life = (isComplete: boolean, stretch?: number) => number;

/** What Hetzner sells, and the project's resources that pools name. Undefined until fetched. */
export class Catalog {
  /** Goes up with every reply that is taken in. */
  version = 0;
  readonly #client: HetznerClient;
  readonly #clock: Clock;
  readonly serverTypes: Cached<ServerType[]>;
  readonly pricing: Cached<Pricing>;
  readonly networks: Cached<Network[]>;
  readonly firewalls: Cached<Named[]>;
  readonly sshKeys: Cached<Named[]>;
  readonly placementGroups: Cached<Named[]>;
  readonly #images = new Map<string, Cached<Image[]>>();
  readonly #typesInUse = new Map<string, Server['server_type']>();
  readonly #primaryIps = new Map<string, Cached<PrimaryIp[]>>();
  /** One request that tells when to read the selectors again, however many there are. */
  readonly #newestSnapshots: Cached<Image[]>;

  constructor(client: HetznerClient, clock: Clock) {
    this.#client = client;
    this.#clock = clock;
    this.serverTypes = this.#cache(() => client.serverTypes());
    this.pricing = this.#cache(() => client.pricing());
    this.networks = this.#cache(() => client.networks());
    this.firewalls = this.#cache<Named[]>(() => client.firewalls());
    this.sshKeys = this.#cache(() => client.sshKeys());
    this.placementGroups = this.#cache<Named[]>(() => client.placementGroups());
    this.#newestSnapshots = new Cached(
      clock,
      () => client.newestSnapshots(),
      (snapshots, previous) => {
        if (isDeepStrictEqual(snapshots, previous)) return;
        for (const [reference, images] of this.#images) {
          if (selectsSnapshots(reference, images.value)) images.expire();
        }
      },
    );
  }

  serverType(name: string): ServerType | undefined {
    return this.serverTypes.value?.find((type) => type.name === name);
  }

  /** Keeps a server's type known after Hetzner has delisted it. True if it was not known before. */
  recordTypeInUse(type: Server['server_type']): boolean {
    const isNew = !this.#typesInUse.has(type.name) && !this.serverType(type.name);
    this.#typesInUse.set(type.name, type);
    return isNew;
  }

  /** The types that servers have, and that `serverTypes` lacks. */
  listDelistedTypes(): Server['server_type'][] {
    return [...this.#typesInUse.values()].filter(({ name }) => !this.serverType(name));
  }

  images(reference: string): Cached<Image[]> {
    return this.#selection(this.#images, reference, () => findImages(this.#client, reference));
  }

  primaryIps(selector: string): Cached<PrimaryIp[]> {
    return this.#selection(this.#primaryIps, selector, () => this.#client.primaryIps(selector));
  }

  /** Fetches what these pools need and is not known, or older than its life or than `maxAge`. */
  update(pools: readonly Pool[], maxAge = Infinity): Promise<void> {
    return this.#update(pools, (isComplete, stretch = 1) =>
      Math.min(maxAge, isComplete ? LONG_LIFE * stretch : SHORT_LIFE),
    );
  }

  /** For an edited config: whatever its pools would find wanting may just have been made. */
  recheck(pools: readonly Pool[]): Promise<void> {
    return this.#update(pools, (isComplete, stretch = 1) => (isComplete ? LONG_LIFE * stretch : 0));
  }

  async #update(pools: readonly Pool[], life: Life): Promise<void> {
    const updateNamed = async (list: Cached<Named[]>, names: readonly string[]): Promise<void> => {
      if (names.length === 0) return;
      await list.update(life(names.every((name) => findNamed(list.value ?? [], name))));
    };
    const networked = pools.filter(({ network }) => network !== undefined);
    const groupNames = pools.flatMap(({ placementGroup = AUTO_PLACEMENT }) =>
      placementGroup === AUTO_PLACEMENT ? [] : placementGroup,
    );
    const selectors = [...new Set(pools.flatMap((pool) => pool.primaryIPs ?? []))];
    const addressLife = life(false) * Math.max(1, selectors.length / ADDRESS_READS_PER_SHORT_LIFE);
    await settleAll([
      this.serverTypes.update(life(false)),
      this.pricing.update(LONG_LIFE),
      networked.length > 0
        ? this.networks.update(life(networked.every((pool) => this.#hasNetwork(pool))))
        : Promise.resolve(),
      updateNamed(
        this.firewalls,
        pools.flatMap((pool) => pool.firewalls),
      ),
      updateNamed(
        this.sshKeys,
        pools.flatMap((pool) => pool.sshKeys),
      ),
      updateNamed(this.placementGroups, groupNames),
      this.#updateImages(pools, life),
      ...selectors.map((selector) => this.primaryIps(selector).update(addressLife)),
    ]);
  }

  async #updateImages(pools: readonly Pool[], life: Life): Promise<void> {
    const references = [...new Set(pools.flatMap((pool) => Object.values(pool.image)))];
    const wanting = new Set(pools.flatMap((pool) => this.#imagesWanting(pool)));
    const stretch = Math.max(1, references.length / IMAGE_READS_PER_HOUR);
    if (references.some((each) => selectsSnapshots(each, this.images(each).value))) {
      await this.#newestSnapshots.update(Math.min(SNAPSHOT_LIFE, life(false)));
    }
    await settleAll(
      references.map((each) => this.images(each).update(life(!wanting.has(each), stretch))),
    );
  }

  #hasNetwork({ network = '', subnet }: Pool): boolean {
    const found = findNamed(this.networks.value ?? [], network);
    return found !== undefined && (!subnet || found.subnets.some((s) => s.ip_range === subnet));
  }

  /** The references that give one of the pool's server types no image that it can boot. */
  #imagesWanting(pool: Pool): string[] {
    const types =
      pool.requirements?.architecture.map((architecture) => ({ architecture, disk: Infinity })) ??
      pool.serverTypes.flatMap((name) => this.serverType(name) ?? []);
    return types.flatMap(({ architecture, disk }) => {
      const reference = pool.image[architecture];
      if (reference === undefined) return [];
      const image = newestImage(this.images(reference).value ?? [], architecture);
      return image && image.disk_size <= disk ? [] : reference;
    });
  }

  #selection<T>(
    known: Map<string, Cached<T[]>>,
    key: string,
    find: () => Promise<T[]>,
  ): Cached<T[]> {
    const selection =
      known.get(key) ??
      this.#cache(() =>
        find().catch((error: unknown) => {
          // A selector that Hetzner rejects must stop only the pools that use it.
          if (isKind(error, 'config') && error.code === 'invalid_input') return [];
          throw error;
        }),
      );
    known.set(key, selection);
    return selection;
  }

  #cache<T>(fetch: () => Promise<T>): Cached<T> {
    return new Cached(this.#clock, fetch, () => this.version++);
  }
}

/** Like `Promise.all`, but it rejects only once the others have ended too. */
async function settleAll(work: readonly Promise<void>[]): Promise<void> {
  await Promise.allSettled(work);
  await Promise.all(work);
}
