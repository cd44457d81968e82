import { once } from 'node:events';
import { BlockList, isIP, isIPv6, type AddressInfo, type Server } from 'node:net';

export interface Address {
  /** The flag and its value, for messages. */
  readonly source: string;
  /** Absent for every interface. */
  readonly host?: string;
  readonly port: number;
}

const HOST_AND_PORT = /^(?:\[(?<ipv6>.+)\]|(?<name>[\w.-]*)):(?<port>\d+)$/;
const MAX_PORT = 65535;
const LISTEN_FAILURES: Partial<Record<string, string>> = {
  EADDRINUSE: 'the port is already in use',
  EADDRNOTAVAIL: 'this machine has no such address',
  EACCES: 'this user may not open the port',
};

export function parseAddress(flag: string, text: string): Address {
  const { ipv6, name, port } = HOST_AND_PORT.exec(text)?.groups ?? {};
  const source = `${flag} ${text}`;
  if (!port || Number(port) > MAX_PORT || (ipv6 && !isIPv6(ipv6))) {
    throw new Error(
      `${source} is not an address. Write host:port with a port up to ${MAX_PORT}, ` +
        'as in 127.0.0.1:8086 or [::1]:8086, or :8086 for every interface.',
    );
  }
  // Not left to the resolver, so that localhost is loopback whatever /etc/hosts says.
  const host = name?.toLowerCase() === 'localhost' ? '127.0.0.1' : (ipv6 ?? name);
  return { source, host: host || undefined, port: Number(port) };
}

export function isLoopback({ host }: Address): boolean {
  if (!host || !isIP(host)) return false;
  const loopback = new BlockList();
  loopback.addSubnet('127.0.0.0', 8);
  loopback.addAddress('::1', 'ipv6');
  return loopback.check(host, isIPv6(host) ? 'ipv6' : 'ipv4');
}

/** Resolves to the address as bound, which tells the port that was chosen for port 0. */
export async function listenOn(server: Server, { source, host, port }: Address): Promise<string> {
  try {
    await once(server.listen({ host, port }), 'listening');
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    throw new Error(`Cannot use ${source}: ${LISTEN_FAILURES[code] ?? message}.`);
  }
  const bound = server.address() as AddressInfo;
  return `${isIPv6(bound.address) ? `[${bound.address}]` : bound.address}:${bound.port}`;
}
