import type { Clock } from '../time/clock.ts';
import {
  LOCATIONS,
  SYSTEM_IMAGES,
  createServerTypes,
  type Architecture,
  type Location,
  type Offering,
  type ServerType,
} from './catalog.ts';
import type { Labels } from './labels.ts';

export interface Resource {
  readonly id: number;
  readonly name: string | null;
  readonly created: number;
  labels: Labels;
}

export interface Image extends Resource {
  readonly architecture: Architecture;
  readonly description: string;
  readonly diskSize: number;
  status: 'available' | 'creating';
  /** Replaces the simulator's `createTime` for servers made from this image. */
  createTime?: number;
}

export interface Network extends Resource {
  readonly subnets: { range: string; zone: string }[];
  readonly servers: Set<number>;
}

export interface PlacementGroup extends Resource {
  readonly servers: Set<number>;
}

/** A reserved address. Those that Hetzner makes for a server, and deletes with it, are not listed. */
export interface PrimaryIp extends Resource {
  readonly type: 'ipv4' | 'ipv6';
  readonly location: Location;
  autoDelete: boolean;
  blocked: boolean;
  /** A server's id. */
  assignee?: number;
}

/** A firewall or a load balancer, with the label selectors that choose its servers. */
export interface Selecting extends Resource {
  readonly selectors: string[];
}

type Fields<T> = Partial<Omit<T, 'name' | 'servers'>>;

/** A name wins over an id. */
export function lookUp<T extends { id: number; name: string | null }>(
  all: readonly T[],
  reference: string | number,
): T | undefined {
  return (
    all.find(({ name }) => name === reference) ?? all.find(({ id }) => id === Number(reference))
  );
}

/** Everything in a Hetzner project but its servers. The lists may be edited in place. */
export class Project {
  serverTypes: ServerType[] = createServerTypes();
  images: Image[] = [];
  networks: Network[] = [];
  sshKeys: Resource[] = [];
  firewalls: Selecting[] = [];
  loadBalancers: Selecting[] = [];
  placementGroups: PlacementGroup[] = [];
  primaryIps: PrimaryIp[] = [];
  readonly #clock: Clock;
  #lastId = 1000;

  constructor(clock: Clock) {
    this.#clock = clock;
    for (const name of SYSTEM_IMAGES) this.addSystemImage(name);
    this.addNetwork('k8s');
    this.addSshKey('admin');
    this.addFirewall('nodes');
  }

  offering(type: string, location: string): Offering {
    const offerings = lookUp(this.serverTypes, type)?.offerings;
    const offering = offerings?.find((each) => each.location.name === location);
    if (!offering) throw new Error(`The simulator has no ${type} in ${location}.`);
    return offering;
  }

  setStock(type: string, location: string, stock: Partial<Omit<Offering, 'location'>>): void {
    Object.assign(this.offering(type, location), stock);
  }

  /** One image for each architecture. */
  addSystemImage(name: string): Image[] {
    return (['x86', 'arm'] as const).map((architecture) =>
      this.#addImage(name, { architecture, description: name }),
    );
  }

  addSnapshot(fields: Fields<Image> = {}): Image {
    return this.#addImage(null, fields);
  }

  addNetwork(name: string, fields: Fields<Network> = {}): Network {
    const subnets = [0, 1, 2].map((n) => ({ range: `10.0.${n}.0/24`, zone: 'eu-central' }));
    return this.#add(this.networks, name, { subnets, servers: new Set(), ...fields });
  }

  addSshKey(name: string, fields: Fields<Resource> = {}): Resource {
    return this.#add(this.sshKeys, name, fields);
  }

  addFirewall(name: string, fields: Fields<Selecting> = {}): Selecting {
    return this.#add(this.firewalls, name, { selectors: [], ...fields });
  }

  addLoadBalancer(name: string, fields: Fields<Selecting> = {}): Selecting {
    return this.#add(this.loadBalancers, name, { selectors: [], ...fields });
  }

  addPlacementGroup(name: string, fields: Fields<PlacementGroup> = {}): PlacementGroup {
    return this.#add(this.placementGroups, name, { servers: new Set(), ...fields });
  }

  addPrimaryIp(name: string, where: string, fields: Fields<PrimaryIp> = {}): PrimaryIp {
    const location = lookUp(LOCATIONS, where);
    if (!location) throw new Error(`The simulator has no location ${where}.`);
    const defaults = { type: 'ipv4', location, autoDelete: false, blocked: false } as const;
    return this.#add(this.primaryIps, name, { ...defaults, ...fields });
  }

  #addImage(name: string | null, fields: Fields<Image>): Image {
    const defaults = {
      architecture: 'x86',
      description: 'snapshot',
      diskSize: 5,
      status: 'available',
    } as const;
    return this.#add(this.images, name, { ...defaults, ...fields });
  }

  #add<T extends Resource>(list: T[], name: string | null, fields: Omit<T, keyof Resource>): T {
    const resource = {
      id: ++this.#lastId,
      name,
      created: this.#clock.now(),
      labels: {},
      ...fields,
    } as T;
    list.push(resource);
    return resource;
  }
}
