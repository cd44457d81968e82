import type { Action } from './actions.ts';
import type { Location, ServerType } from './catalog.ts';
import type { Labels } from './labels.ts';
import type { Image, Network, PlacementGroup, PrimaryIp } from './project.ts';

/** What a create asks for, with its names resolved. */
export interface Order {
  readonly name: string;
  labels: Labels;
  readonly type: ServerType;
  readonly location: Location;
  image: Image;
  readonly ipv4: boolean;
  readonly ipv6: boolean;
  readonly primaryIp?: PrimaryIp;
  firewalls: readonly number[];
  /** The ids of those that have it as a target. */
  loadBalancers?: readonly number[];
  /** The ids of those that are attached to it. */
  volumes?: readonly number[];
  readonly placementGroup?: PlacementGroup;
  userData: string;
  /** The price when it was ordered, which it keeps: net, in euros, without an IPv4. */
  readonly monthlyPrice: number;
  /** Without an SSH key, Hetzner generates a root password at each create and rebuild. */
  readonly hasSshKey: boolean;
  /** The request's body as it came. Absent for a server that was added by hand. */
  readonly createBody?: unknown;
}

export interface Attachment {
  readonly network: Network;
  readonly subnet: string;
}

export interface Server extends Order {
  readonly id: number;
  readonly created: number;
  status:
    | 'initializing'
    | 'starting'
    | 'running'
    | 'stopping'
    | 'off'
    | 'deleting'
    | 'migrating'
    | 'rebuilding'
    | 'unknown';
  protected: boolean;
  /** Overrides the lock that a running action holds. */
  locked?: boolean;
  readonly attachments: Attachment[];
  readonly actions: Action[];
  /** When it first ran from its present disk. Undefined from the start of a rebuild until it succeeds. */
  booted?: number;
  /** How many rebuilds have succeeded. */
  rebuildCount: number;
  deleted?: number;
}

export function isLocked(server: Server): boolean {
  return server.locked ?? server.actions.some(({ status }) => status === 'running');
}
