import { z } from 'zod';
import type { Labels } from '../pools/labels.ts';
import { HetznerError, isKind } from './errors.ts';
import { listPages, type Listing, type Query } from './pages.ts';
import * as schema from './schemas.ts';
import { Transport, type RequestOptions, type TransportOptions } from './transport.ts';

/** Ids are numbers, as in Hetzner's own client. In `ssh_keys`, Hetzner reads a string as a name. */
export interface CreateServer {
  readonly name: string;
  readonly server_type: string;
  readonly location: string;
  readonly image: number;
  readonly labels: Labels;
  readonly user_data: string;
  readonly ssh_keys: readonly number[];
  readonly firewalls: readonly { firewall: number }[];
  readonly networks: readonly number[];
  readonly placement_group?: number;
  readonly public_net: { enable_ipv4: boolean; enable_ipv6: boolean; ipv4?: number };
  readonly start_after_create: boolean;
}

const ignored = z.unknown();
const oneServer = z.object({ server: schema.server }).transform((reply) => reply.server);
const oneAction = z.object({ action: schema.action }).transform((reply) => reply.action);
const manyActions = z
  .object({ actions: z.array(schema.action) })
  .transform((reply) => reply.actions);
const oneImage = z.object({ image: schema.image }).transform((reply) => reply.image);
const onePlacementGroup = z
  .object({ placement_group: schema.placementGroup })
  .transform((reply) => reply.placement_group);
const createdServer = z.object({
  server: schema.server,
  action: schema.action,
  next_actions: z.array(schema.action).default([]),
});

/** The Hetzner Cloud endpoints that we use. Every failure is a HetznerError. */
export class HetznerClient {
  readonly #transport: Transport;

  constructor(options: TransportOptions) {
    this.#transport = new Transport(options);
  }

  get usage(): Transport['usage'] {
    return this.#transport.usage;
  }

  /** The date by Hetzner's clock, which this machine's need not agree with. */
  get date(): number {
    return this.#transport.date;
  }

  /** Whether work that can wait may spend requests, and still leave enough for a burst. */
  get hasSpareRequests(): boolean {
    return this.#transport.hasSpareRequests;
  }

  close(): void {
    this.#transport.close();
  }

  /** Newest first. With `createdSince`, it stops at the page that reaches older servers. */
  listServers(selector: string, createdSince?: number): Promise<Listing<schema.Server>> {
    // A burst has many servers with one creation time, which pages could each order differently.
    const query = { label_selector: selector, sort: ['created:desc', 'id:desc'] };
    const isEnough =
      createdSince === undefined
        ? undefined
        : ({ created }: schema.Server): boolean => created < createdSince;
    return listPages(this.#transport, '/servers', schema.server, query, isEnough);
  }

  /** The first page only, whatever their labels. */
  async oldestServers(): Promise<schema.Server[]> {
    const query = { sort: 'id:asc' };
    return (await listPages(this.#transport, '/servers', schema.server, query, () => true)).items;
  }

  getServer(id: number, options?: RequestOptions): Promise<schema.Server | undefined> {
    return this.#find(`/servers/${id}`, oneServer, options);
  }

  async getServerNamed(name: string): Promise<schema.Server | undefined> {
    return (await this.#all('/servers', schema.server, { name }))[0];
  }

  /** Not idempotent. */
  async createServer(
    body: CreateServer,
    options?: RequestOptions,
  ): Promise<{ server: schema.Server; actions: schema.Action[] }> {
    const reply = await this.#transport.request({
      method: 'POST',
      path: '/servers',
      reply: createdServer,
      body,
      ...options,
    });
    return { server: reply.server, actions: [reply.action, ...reply.next_actions] };
  }

  /** Replaces all of the server's labels. */
  setServerLabels(id: number, labels: Labels, options?: RequestOptions): Promise<schema.Server> {
    const path = `/servers/${id}`;
    return this.#transport.request({
      method: 'PUT',
      path,
      reply: oneServer,
      body: { labels },
      ...options,
    });
  }

  deleteServer(id: number, options?: RequestOptions): Promise<void> {
    return this.#delete(`/servers/${id}`, options);
  }

  attachToNetwork(
    id: number,
    { network, subnet }: { network: number; subnet: string },
    options?: RequestOptions,
  ): Promise<schema.Action> {
    const path = `/servers/${id}/actions/attach_to_network`;
    const body = { network, ip_range: subnet };
    return this.#transport.request({ method: 'POST', path, reply: oneAction, body, ...options });
  }

  /** Attaches a firewall to a server, or detaches it. */
  async setFirewall(
    id: number,
    { firewall, attach }: { firewall: number; attach: boolean },
    options?: RequestOptions,
  ): Promise<schema.Action[]> {
    const [action, key] = attach
      ? ['apply_to_resources', 'apply_to']
      : ['remove_from_resources', 'remove_from'];
    const path = `/firewalls/${firewall}/actions/${action}`;
    const body = { [key]: [{ type: 'server', server: { id } }] };
    return this.#transport.request({ method: 'POST', path, reply: manyActions, body, ...options });
  }

  powerOn(id: number, options?: RequestOptions): Promise<schema.Action> {
    const path = `/servers/${id}/actions/poweron`;
    return this.#transport.request({ method: 'POST', path, reply: oneAction, ...options });
  }

  /**
   * Overwrites the server's disk. Not idempotent, and sent once: after an `unclear` error, look for
   * a new `rebuild_server` action in `serverActions` before calling it again.
   * Without `user_data`, Hetzner reuses the previous one. A root password in the reply is dropped.
   */
  rebuildServer(
    id: number,
    body: Pick<CreateServer, 'image'> & Partial<Pick<CreateServer, 'user_data'>>,
    options?: RequestOptions,
  ): Promise<schema.Action> {
    const path = `/servers/${id}/actions/rebuild`;
    return this.#transport.request({ method: 'POST', path, reply: oneAction, body, ...options });
  }

  /** Oldest first. */
  serverActions(id: number): Promise<schema.Action[]> {
    return this.#all(`/servers/${id}/actions`, schema.action, { sort: 'id:asc' });
  }

  /** At most 25 ids. */
  actions(ids: readonly number[]): Promise<schema.Action[]> {
    const path = `/actions?${ids.map((id) => `id=${id}`).join('&')}`;
    return this.#transport.request({ method: 'GET', path, reply: manyActions });
  }

  serverTypes(): Promise<schema.ServerType[]> {
    return this.#all('/server_types', schema.serverType);
  }

  locations(): Promise<schema.Location[]> {
    return this.#all('/locations', schema.location);
  }

  images(query: Query): Promise<schema.Image[]> {
    return this.#all('/images', schema.image, query);
  }

  /** The first page only. */
  async newestSnapshots(): Promise<schema.Image[]> {
    const query = { type: 'snapshot', sort: ['created:desc', 'id:desc'] };
    return (await listPages(this.#transport, '/images', schema.image, query, () => true)).items;
  }

  getImage(id: number): Promise<schema.Image | undefined> {
    return this.#find(`/images/${id}`, oneImage);
  }

  networks(): Promise<schema.Network[]> {
    return this.#all('/networks', schema.network);
  }

  firewalls(): Promise<schema.Firewall[]> {
    return this.#all('/firewalls', schema.firewall);
  }

  sshKeys(): Promise<schema.Named[]> {
    return this.#all('/ssh_keys', schema.named);
  }

  loadBalancers(): Promise<schema.LoadBalancer[]> {
    return this.#all('/load_balancers', schema.loadBalancer);
  }

  primaryIps(selector?: string): Promise<schema.PrimaryIp[]> {
    const query: Query = selector ? { label_selector: selector } : {};
    return this.#all('/primary_ips', schema.primaryIp, query);
  }

  placementGroups(selector?: string): Promise<schema.PlacementGroup[]> {
    const query: Query = selector ? { label_selector: selector } : {};
    return this.#all('/placement_groups', schema.placementGroup, query);
  }

  createPlacementGroup(
    name: string,
    labels: Labels,
    options?: RequestOptions,
  ): Promise<schema.PlacementGroup> {
    const body = { name, labels, type: 'spread' };
    const path = '/placement_groups';
    return this.#transport.request({
      method: 'POST',
      path,
      reply: onePlacementGroup,
      body,
      ...options,
    });
  }

  deletePlacementGroup(id: number, options?: RequestOptions): Promise<void> {
    return this.#delete(`/placement_groups/${id}`, options);
  }

  async pricing(): Promise<schema.Pricing> {
    const reply = z.object({ pricing: schema.pricing });
    return (await this.#transport.request({ method: 'GET', path: '/pricing', reply })).pricing;
  }

  #find<T>(path: string, reply: z.ZodType<T>, options?: RequestOptions): Promise<T | undefined> {
    return this.#transport
      .request({ method: 'GET', path, reply, ...options })
      .catch(unlessNotFound);
  }

  async #delete(path: string, options?: RequestOptions): Promise<void> {
    await this.#transport
      .request({ method: 'DELETE', path, reply: ignored, ...options })
      .catch(unlessNotFound);
  }

  async #all<T extends { id: number }>(
    path: string,
    item: z.ZodType<T>,
    query: Query = {},
  ): Promise<T[]> {
    const { items, steady } = await listPages(this.#transport, path, item, query);
    // Callers take what is missing for something that does not exist.
    if (!steady) throw new HetznerError('unsteady', `GET ${path}: the listing is incomplete`);
    return items;
  }
}

function unlessNotFound(error: unknown): undefined {
  if (!isKind(error, 'notFound')) throw error;
  return undefined;
}
