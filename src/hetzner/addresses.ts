import type { Server } from './schemas.ts';

/** The addresses to log in at: the public IPv4, or else the public IPv6, and then the private ones. */
export function listServerAddresses({ public_net, private_net }: Server): string[] {
  // Hetzner gives the IPv6 network, of which its images take the first address.
  const publicAddress = public_net.ipv4?.ip ?? public_net.ipv6?.ip?.replace(/::\/64$/, '::1');
  return [publicAddress, ...private_net.map(({ ip }) => ip)].filter((ip) => ip !== undefined);
}
