import { ApiError, found, invalidInput, limitReached } from './api-error.ts';
import { LOCATIONS } from './catalog.ts';
import { attachmentTo, createServer, requireAddress, resolveImage } from './create-server.ts';
import type { Fault } from './faults.ts';
import { pageOf, type Listed } from './listing.ts';
import { lookUp, type Image, type Project } from './project.ts';
import {
  MAX_FIREWALLS,
  applyFirewallBody,
  attachBody,
  parseBody,
  removeFirewallBody,
  placementGroupBody,
  rebuildServerBody,
  updateServerBody,
} from './requests.ts';
import type { Server } from './server.ts';
import type { Servers } from './servers.ts';
import { imageType, wireImage, wirePricing, wireServerType } from './wire-catalog.ts';
import * as wire from './wire-project.ts';

const MAX_PLACEMENT_GROUPS = 50;
const MAX_ACTION_IDS = 50;

interface Call {
  readonly project: Project;
  readonly servers: Servers;
  readonly knowsLastPage: boolean;
  readonly listing: Fault['listing'];
  readonly now: number;
  /** The `{id}` in the path. */
  readonly id: number;
  readonly query: URLSearchParams;
  readonly body: unknown;
}

/** Returns the reply's body, or throws an ApiError. */
type Handler = (call: Call) => object | undefined;

function list<T extends Listed>(
  key: string,
  all: (call: Call) => readonly T[],
  shape: (item: T) => object,
): Handler {
  return (call) => {
    const { listing, query, knowsLastPage } = call;
    const { items, meta } = pageOf(listing === 'empty' ? [] : all(call), query, knowsLastPage);
    return { [key]: items.slice(listing === 'short' ? 1 : 0).map(shape), meta };
  };
}

function readable<T extends Listed>(
  kind: string,
  all: (call: Call) => readonly T[],
  shape: (item: T) => object,
): Record<string, Handler> {
  return {
    [`GET /${kind}s`]: list(`${kind}s`, all, shape),
    [`GET /${kind}s/{id}`]: (call) => {
      const item = all(call).find(({ id }) => id === call.id);
      return { [kind]: shape(found(item, kind)) };
    },
  };
}

const serverIn = ({ servers, id }: Call): Server => found(servers.get(id), 'server');

const createRootPassword = ({ id, hasSshKey }: Server): string | null =>
  hasSshKey ? null : `simulated-root-password-${id}`;

function imagesIn({ project, query }: Call): Image[] {
  const allows = (name: string, value: string): boolean =>
    !query.has(name) || query.getAll(name).includes(value);
  return project.images.filter(
    (image) => allows('type', imageType(image)) && allows('architecture', image.architecture),
  );
}

function setFirewall(
  { project, servers, id }: Call,
  targets: readonly { server: { id: number } }[],
  attach: boolean,
): object {
  found(lookUp(project.firewalls, id), 'firewall');
  const actions = targets.map((target) => {
    const server = servers.get(target.server.id);
    const has = server?.firewalls.includes(id);
    if (!server || (!attach && !has)) throw new ApiError('firewall_resource_not_found');
    if (attach && has) throw new ApiError('firewall_already_applied');
    if (!server.ipv4 && !server.ipv6) throw new ApiError('private_net_only_server');
    if (attach && server.firewalls.length >= MAX_FIREWALLS)
      throw limitReached('firewalls', 'firewall');
    return servers.setFirewall(server, id, attach);
  });
  return { actions: actions.map(wire.wireAction) };
}

/** By method and path, as the OpenAPI document writes them. */
export const ROUTES: Readonly<Record<string, Handler>> = {
  ...readable(
    'location',
    () => LOCATIONS,
    (location) => location,
  ),
  ...readable('server_type', ({ project }) => project.serverTypes, wireServerType),
  ...readable('image', imagesIn, wireImage),
  ...readable('network', ({ project }) => project.networks, wire.wireNetwork),
  ...readable('ssh_key', ({ project }) => project.sshKeys, wire.wireSshKey),
  ...readable('firewall', ({ project }) => project.firewalls, wire.wireFirewall),
  ...readable('load_balancer', ({ project }) => project.loadBalancers, wire.wireLoadBalancer),
  ...readable('placement_group', ({ project }) => project.placementGroups, wire.wirePlacementGroup),
  ...readable('primary_ip', ({ project }) => project.primaryIps, wire.wirePrimaryIp),
  ...readable('server', ({ servers }) => servers.all(), wire.wireServer),

  'GET /pricing': ({ project }) => ({ pricing: wirePricing(project.serverTypes) }),

  'GET /datacenters': () => {
    throw new ApiError('deprecated_api_endpoint');
  },

  'POST /servers': (call) => {
    const server = createServer(call, call.body, call.now);
    const [action, ...next_actions] = server.actions.map(wire.wireAction);
    const root_password = createRootPassword(server);
    return { server: wire.wireServer(server), action, next_actions, root_password };
  },

  'PUT /servers/{id}': (call) => {
    const server = serverIn(call);
    server.labels = parseBody(updateServerBody, call.body).labels ?? server.labels;
    return { server: wire.wireServer(server) };
  },

  'DELETE /servers/{id}': (call) => ({
    action: wire.wireAction(call.servers.delete(serverIn(call))),
  }),

  'POST /servers/{id}/actions/poweron': (call) => {
    const server = serverIn(call);
    const hasNetwork = call.project.networks.some(({ servers }) => servers.has(server.id));
    requireAddress(server, hasNetwork);
    return { action: wire.wireAction(call.servers.powerOn(server)) };
  },

  'POST /servers/{id}/actions/rebuild': (call) => {
    const server = serverIn(call);
    const body = parseBody(rebuildServerBody, call.body);
    const image = resolveImage(call.project, server.type, body.image);
    const action = call.servers.rebuild(server, image, body.user_data ?? server.userData);
    return { action: wire.wireAction(action), root_password: createRootPassword(server) };
  },

  'POST /servers/{id}/actions/attach_to_network': (call) => {
    const server = serverIn(call);
    const body = parseBody(attachBody, call.body);
    const network = found(lookUp(call.project.networks, body.network), 'network');
    if (server.attachments.some((each) => each.network === network)) {
      throw new ApiError('server_already_attached');
    }
    const attachment = attachmentTo(network, server.location, body.ip_range);
    return { action: wire.wireAction(call.servers.attach(server, attachment)) };
  },

  'POST /firewalls/{id}/actions/apply_to_resources': (call) =>
    setFirewall(call, parseBody(applyFirewallBody, call.body).apply_to, true),

  'POST /firewalls/{id}/actions/remove_from_resources': (call) =>
    setFirewall(call, parseBody(removeFirewallBody, call.body).remove_from, false),

  'GET /servers/{id}/actions': list('actions', (call) => serverIn(call).actions, wire.wireAction),

  'GET /actions': ({ servers, query }) => {
    const ids = query.getAll('id');
    if (ids.length === 0 || ids.length > MAX_ACTION_IDS) {
      throw invalidInput('id', `between 1 and ${MAX_ACTION_IDS} ids are needed`);
    }
    return {
      actions: ids.flatMap((id) => servers.actions.get(Number(id)) ?? []).map(wire.wireAction),
    };
  },

  'GET /actions/{id}': ({ servers, id }) => ({
    action: wire.wireAction(found(servers.actions.get(id), 'action')),
  }),

  'POST /placement_groups': ({ project, body }) => {
    const { name, labels } = parseBody(placementGroupBody, body);
    if (project.placementGroups.some((group) => group.name === name)) {
      throw new ApiError('uniqueness_error', 'placement group name is already used');
    }
    if (project.placementGroups.length >= MAX_PLACEMENT_GROUPS) {
      throw limitReached('placement_groups', 'placement group');
    }
    return {
      placement_group: wire.wirePlacementGroup(project.addPlacementGroup(name, { labels })),
    };
  },

  'DELETE /placement_groups/{id}': ({ project, id }) => {
    const group = found(lookUp(project.placementGroups, id), 'placement group');
    if (group.servers.size > 0)
      throw new ApiError('resource_in_use', 'placement group has servers');
    project.placementGroups = project.placementGroups.filter((other) => other !== group);
    return undefined;
  },
};
