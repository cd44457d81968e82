// What a project holds, in the shape of Hetzner's replies.
import type { Action } from './actions.ts';
import { LOCATIONS } from './catalog.ts';
import type { Network, PlacementGroup, PrimaryIp, Resource, Selecting } from './project.ts';
import { isLocked, type Server } from './server.ts';
import { INCLUDED_TRAFFIC, priceAt, timestamp, wireImage, wireServerType } from './wire-catalog.ts';

const common = ({ id, name, labels, created }: Resource): object => ({
  id,
  name,
  labels,
  created: timestamp(created),
});

const hostIn = (range: string, host: number): string => range.replace(/\d+\/\d+$/, String(host));

const targetsOf = ({ selectors }: Selecting): object[] =>
  selectors.map((selector) => ({ type: 'label_selector', label_selector: { selector } }));

// The addresses are from ranges that are reserved for testing.
const ipv4Of = (id: number, range = 18): string => `198.${range}.${(id >> 8) & 255}.${id & 255}`;
const ipv6Of = (id: number): string => `2001:db8:${(id & 0xffff).toString(16)}::/64`;
const reservedIpOf = ({ id, type }: PrimaryIp): string =>
  type === 'ipv4' ? ipv4Of(id, 19) : ipv6Of(id);

export function wireServer(server: Server): object {
  const { id, status, location, placementGroup, primaryIp } = server;
  const ipv4 = {
    id: primaryIp?.id ?? id,
    ip: primaryIp ? reservedIpOf(primaryIp) : ipv4Of(id),
    blocked: false,
    dns_ptr: 'server.invalid',
  };
  const ipv6 = {
    id,
    ip: ipv6Of(id),
    blocked: false,
    dns_ptr: [],
  };
  return {
    ...common(server),
    status,
    location,
    server_type: wireServerType(server.type),
    image: wireImage(server.image),
    public_net: {
      ipv4: server.ipv4 ? ipv4 : null,
      ipv6: server.ipv6 ? ipv6 : null,
      floating_ips: [],
      firewalls: server.firewalls.map((firewall) => ({ id: firewall, status: 'applied' })),
    },
    private_net: server.attachments.map(({ network, subnet }) => ({
      network: network.id,
      ip: hostIn(subnet, 2 + (id % 250)),
      alias_ips: [],
    })),
    placement_group: placementGroup ? wirePlacementGroup(placementGroup) : null,
    protection: { delete: server.protected, rebuild: server.protected },
    load_balancers: server.loadBalancers ?? [],
    volumes: server.volumes ?? [],
    locked: isLocked(server),
    primary_disk_size: server.type.disk,
    iso: null,
    rescue_enabled: false,
    backup_window: null,
    outgoing_traffic: 0,
    ingoing_traffic: 0,
    included_traffic: INCLUDED_TRAFFIC,
  };
}

export function wireAction({
  id,
  command,
  status,
  serverId,
  started,
  due,
  failure,
}: Action): object {
  return {
    id,
    command,
    status,
    progress: status === 'running' ? 0 : 100,
    started: timestamp(started),
    finished: status === 'running' ? null : timestamp(due),
    resources: [{ id: serverId, type: 'server' }],
    error: status === 'error' ? { code: failure, message: `${command} failed` } : null,
  };
}

export function wirePlacementGroup(group: PlacementGroup): object {
  return { ...common(group), type: 'spread', servers: [...group.servers] };
}

export function wirePrimaryIp(address: PrimaryIp): object {
  const { type, location, blocked, autoDelete, assignee } = address;
  return {
    ...common(address),
    ip: reservedIpOf(address),
    type,
    location,
    blocked,
    auto_delete: autoDelete,
    assignee_id: assignee ?? null,
    assignee_type: 'server',
    dns_ptr: [],
    protection: { delete: false },
  };
}

export function wireNetwork(network: Network): object {
  return {
    ...common(network),
    ip_range: '10.0.0.0/8',
    subnets: network.subnets.map(({ range, zone }) => ({
      type: 'cloud',
      ip_range: range,
      network_zone: zone,
      gateway: '10.0.0.1',
    })),
    servers: [...network.servers],
    routes: [],
    protection: { delete: false },
    expose_routes_to_vswitch: false,
  };
}

export function wireSshKey(key: Resource): object {
  return {
    ...common(key),
    fingerprint: Array(16).fill('00').join(':'),
    public_key: 'ssh-ed25519 AAAA',
  };
}

export function wireFirewall(firewall: Selecting): object {
  return { ...common(firewall), rules: [], applied_to: targetsOf(firewall) };
}

export function wireLoadBalancer(balancer: Selecting): object {
  const noAddress = { ip: null, dns_ptr: null };
  return {
    ...common(balancer),
    targets: targetsOf(balancer).map((each) => ({ ...each, targets: [], use_private_ip: false })),
    location: LOCATIONS[0],
    load_balancer_type: {
      id: 1,
      name: 'lb11',
      description: 'LB11',
      max_connections: 10_000,
      max_services: 5,
      max_targets: 25,
      max_assigned_certificates: 10,
      deprecated: null,
      deprecation: null,
      prices: LOCATIONS.map((location) => priceAt(location, 5.39)),
    },
    public_net: { enabled: false, ipv4: noAddress, ipv6: noAddress },
    private_net: [],
    services: [],
    algorithm: { type: 'round_robin' },
    protection: { delete: false },
    outgoing_traffic: 0,
    ingoing_traffic: 0,
    included_traffic: INCLUDED_TRAFFIC,
  };
}
