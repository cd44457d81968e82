import { BlockList } from 'node:net';
import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import type { ServerMachine } from './machine.ts';
import type { PoolState } from './pool.ts';

export const OUTDATED_REASONS = ['shape', 'image', 'user-data', 'network'] as const;
export type OutdatedReason = (typeof OUTDATED_REASONS)[number];

/** How a server differs from what its pool would launch now, if it does. */
export function outdatedReason(
  machine: ServerMachine,
  pool: PoolState,
): OutdatedReason | undefined {
  const offering = pool.offeringOf(machine.spec);
  if (!offering) return 'shape';
  if (hasOtherImage(machine, offering)) return 'image';
  if (hasOtherUserData(machine, pool)) return 'user-data';
  return hasOtherNetworking(machine, pool) ? 'network' : undefined;
}

export function hasOtherImage({ server }: ServerMachine, { image }: ResolvedOffering): boolean {
  // A running server without an image was made from a snapshot that has been deleted.
  const isImageKnown = Boolean(server.image) || server.status === 'running';
  return image !== undefined && isImageKnown && server.image?.id !== image.id;
}

export function hasOtherUserData(machine: ServerMachine, pool: PoolState): boolean {
  // `status` also runs where the user-data files cannot be read.
  if (pool.plan.pool.userData.length === 0 || pool.hasCurrentUserData(machine)) return false;
  return machine.stored.maskedUserData !== pool.revision.maskedUserData;
}

export function hasOtherNetworking({ stored, server }: ServerMachine, pool: PoolState): boolean {
  const { network, addresses } = pool.resolved;
  const isAttached = server.private_net.some((each) => each.network === network);
  if (network !== undefined && !isAttached && server.status === 'running') return true;
  if (stored.networking !== undefined) return stored.networking !== pool.revision.networking;
  // Format 1 has no record of the rest, so the server itself is compared.
  const { publicIPv4, publicIPv6, subnet } = pool.plan.pool;
  const { ipv4, ipv6 } = server.public_net;
  return (
    addresses?.usable.every(({ assignee_id }) => assignee_id !== server.id) === true ||
    Boolean(ipv4) !== publicIPv4 ||
    Boolean(ipv6) !== publicIPv6 ||
    (stored.attachment ? stored.attachment.subnet !== subnet : isOutsideSubnet(server, subnet))
  );
}

/** An adopted server has no record of its subnet, so its address is compared. */
function isOutsideSubnet({ private_net }: ServerMachine['server'], subnet?: string): boolean {
  const [address, prefixLength] = subnet?.split('/') ?? [];
  if (!address) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(prefixLength));
  return !private_net.some(({ ip }) => ip !== undefined && range.check(ip));
}
