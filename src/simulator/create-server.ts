import { ApiError, found, invalidInput, limitReached } from './api-error.ts';
import { LOCATIONS, type Location, type Offering, type ServerType } from './catalog.ts';
import { lookUp, type Image, type Network, type PrimaryIp, type Project } from './project.ts';
import { checkQuotas } from './quotas.ts';
import { createServerBody, parseBody } from './requests.ts';
import type { Attachment, Server } from './server.ts';
import type { Servers } from './servers.ts';

const MAX_IN_GROUP = 10;
const MAX_IN_NETWORK = 100;

/** Refuses what Hetzner would refuse. Mistakes come first, then limits, then stock. */
export function createServer(
  { project, servers }: { project: Project; servers: Servers },
  createBody: unknown,
  now: number,
): Server {
  const body = parseBody(createServerBody, createBody);
  const type = lookUp(project.serverTypes, body.server_type);
  if (!type) throw invalidInput('server_type', 'unknown server type');
  const offering = offeringOf(type, body.location, now);
  const { location } = offering;
  const image = resolveImage(project, type, body.image);
  for (const key of body.ssh_keys) {
    // Here Hetzner reads a string as a name, even one of digits.
    found(
      project.sshKeys.find(({ id, name }) => key === id || key === name),
      'SSH key',
    );
  }
  const firewalls = body.firewalls.map(
    ({ firewall }) => found(lookUp(project.firewalls, firewall), 'firewall').id,
  );
  const placementGroup =
    body.placement_group === undefined
      ? undefined
      : found(lookUp(project.placementGroups, body.placement_group), 'placement group');
  const { enable_ipv4: ipv4, enable_ipv6: ipv6 } = body.public_net;
  // A stopped server may get its network later.
  if (body.start_after_create) requireAddress({ ipv4, ipv6 }, body.networks.length > 0);
  if (servers.all().some(({ name }) => name === body.name)) {
    throw new ApiError('uniqueness_error', 'server name is already used', {
      fields: [{ name: 'name' }],
    });
  }
  const attachments = body.networks.map((id) =>
    attachmentTo(found(lookUp(project.networks, id), 'network'), location),
  );
  if (placementGroup && placementGroup.servers.size >= MAX_IN_GROUP) {
    const message = `placement group ${placementGroup.id} contains already ${MAX_IN_GROUP} servers`;
    throw new ApiError('service_error', message);
  }
  const { ipv4: addressId } = body.public_net;
  const primaryIp = ipv4 && addressId ? freeAddress(project, addressId, location) : undefined;
  checkQuotas(servers, { type, ipv4, ipv6, primaryIp });
  const isSoldOut = offering.remaining <= 0;
  if (isSoldOut && offering.refusal === 'reply') throw new ApiError('resource_unavailable');
  if (!isSoldOut) offering.remaining--;

  const { name, labels, user_data: userData } = body;
  return servers.create(
    {
      name,
      labels,
      type,
      location,
      image,
      ipv4,
      ipv6,
      primaryIp,
      firewalls,
      placementGroup,
      userData,
      monthlyPrice: offering.monthlyPrice,
      hasSshKey: body.ssh_keys.length > 0,
      createBody,
    },
    {
      attachments,
      start: body.start_after_create,
      fault: isSoldOut ? { code: 'placement_error', vanish: true } : undefined,
    },
  );
}

export function requireAddress(
  { ipv4, ipv6 }: Pick<Server, 'ipv4' | 'ipv6'>,
  hasNetwork: boolean,
): void {
  if (ipv4 || ipv6 || hasNetwork) return;
  throw invalidInput('public_net', 'a server needs a public IP or a network to start');
}

export function attachmentTo(network: Network, location: Location, range?: string): Attachment {
  const subnet = network.subnets.find(
    (each) => each.zone === location.network_zone && (range === undefined || each.range === range),
  );
  if (!subnet)
    throw new ApiError('no_subnet_available', "no such subnet in the server's network zone");
  if (network.servers.size >= MAX_IN_NETWORK)
    throw limitReached('network_servers', 'network member');
  return { network, subnet: subnet.range };
}

function freeAddress(project: Project, id: number, location: Location): PrimaryIp {
  const address = found(lookUp(project.primaryIps, id), 'primary IP');
  if (address.type !== 'ipv4') throw new ApiError('primary_ip_version_mismatch');
  if (address.location !== location) throw new ApiError('primary_ip_datacenter_mismatch');
  if (address.assignee !== undefined) throw new ApiError('primary_ip_assigned');
  return address;
}

function offeringOf(type: ServerType, reference: string, now: number): Offering {
  const location = lookUp(LOCATIONS, reference);
  if (!location) throw invalidInput('location', 'unknown location');
  const offering = type.offerings.find((each) => each.location === location);
  if (!offering || (offering.retiresAt ?? Infinity) <= now) {
    throw invalidInput('server_type', 'unsupported location for server type');
  }
  return offering;
}

export function resolveImage(
  project: Project,
  type: ServerType,
  reference: string | number,
): Image {
  const usable = project.images.filter(({ status }) => status === 'available');
  const image = lookUp(
    usable.filter((each) => each.architecture === type.architecture),
    reference,
  );
  if (!image) {
    throw invalidInput(
      'image',
      lookUp(usable, reference) ? 'image has another architecture' : 'unknown image',
    );
  }
  if (image.diskSize > type.disk)
    throw invalidInput('image', "image is larger than the server's disk");
  return image;
}
