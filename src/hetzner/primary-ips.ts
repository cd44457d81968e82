import { redactSecrets } from '../config/secrets.ts';
import type { Pool } from '../pools/pool.ts';
import type { Catalog } from './catalog.ts';
import type { PrimaryIp } from './schemas.ts';

/** The IPv4 addresses that match a pool's `primaryIPs` in its locations, as last listed. */
export interface PoolAddresses {
  readonly selector: string;
  /** Assigned or not. */
  readonly usable: readonly PrimaryIp[];
  readonly refused: readonly (PrimaryIp & { readonly reason: string })[];
  /** As `addressesAtRisk`, in any location: the pool may still have servers in one that it has left. */
  readonly atRisk: ReadonlyMap<number, string>;
  /** Why the pool has none at all. */
  readonly problem?: string;
}

export function resolveAddresses(pool: Pool, catalog: Catalog): PoolAddresses | undefined {
  const { primaryIPs: selector, locations } = pool;
  if (selector === undefined) return undefined;
  const listed = catalog.primaryIps(selector).value;
  const matching = (listed ?? []).filter(
    ({ type, location }) => type === 'ipv4' && locations.includes(location.name),
  );
  const usable = matching.filter((address) => !refusalOf(address));
  const refused = matching.flatMap((address) => {
    const reason = refusalOf(address);
    return reason ? { ...address, reason } : [];
  });
  const lack = listed
    ? `no usable primary IPv4 address in ${locations.join(' or ')} matches "${redactSecrets(selector)}"`
    : `the primary IPs that match "${redactSecrets(selector)}" could not be looked up yet`;
  const atRisk = addressesAtRisk(listed ?? []);
  return { selector, usable, refused, atRisk, problem: usable.length === 0 ? lack : undefined };
}

/** By server id: why deleting that server would lose one of these addresses. */
export function addressesAtRisk(addresses: readonly PrimaryIp[]): Map<number, string> {
  return new Map(
    addresses.flatMap((address) => {
      const { type, auto_delete, assignee_id } = address;
      const reason = type === 'ipv4' && auto_delete && refusalOf(address);
      return reason && assignee_id ? [[assignee_id, reason] as const] : [];
    }),
  );
}

function refusalOf({ name, ip, auto_delete, blocked }: PrimaryIp): string | undefined {
  const address = `primary IP "${name}" (${ip})`;
  if (auto_delete) {
    return `${address} has auto_delete, so Hetzner would delete it with its server. Turn that off`;
  }
  return blocked ? `${address} is blocked by Hetzner` : undefined;
}

export function unassignedIn(location: string, { usable }: PoolAddresses): PrimaryIp[] {
  return usable.filter((address) => address.location.name === location && !address.assignee_id);
}
