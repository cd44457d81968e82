// Hetzner limits several resources for each account, and tells of a limit only by refusing a create.
import type { Pool } from '../pools/pool.ts';
import type { ServerType } from './schemas.ts';

/** Each matches Hetzner's name for the limit, such as `primary_ip_limit`, and its message. */
const WORDING = {
  servers: /\b(server|project)[ _]limit/i,
  primaryIps: /primary[ _]ip/i,
  sharedCores: /shared[ _]core/i,
  dedicatedCores: /dedicated[ _]core/i,
};

export type Quota = keyof typeof WORDING;

/** How much of each quota one server takes. */
export type QuotaUse = Readonly<Record<Quota, number>>;

interface Purchase {
  readonly groupId: string;
  /** Absent for an unknown server type. */
  readonly quotaUse?: QuotaUse;
}

export function quotasNamedIn(text: string): Quota[] {
  return (Object.keys(WORDING) as Quota[]).filter((quota) => WORDING[quota].test(text));
}

export function quotaUseOf({ cores, cpu_type }: ServerType, pool: Pool): QuotaUse {
  const isDedicated = cpu_type === 'dedicated';
  return {
    servers: 1,
    primaryIps: Number(pool.publicIPv4 && pool.primaryIPs === undefined) + Number(pool.publicIPv6),
    sharedCores: isDedicated ? 0 : cores,
    dedicatedCores: isDedicated ? cores : 0,
  };
}

/**
 * Whether the quotas that stopped `refused` would stop `other`, which may be of another pool. One
 * that takes less of them may still fit, and a limit that we do not know stops only `refused`.
 */
export function quotaStops(quotas: readonly Quota[], refused: Purchase, other: Purchase): boolean {
  const takesAsMuch = (quota: Quota): boolean => {
    const tooMuch = refused.quotaUse?.[quota] ?? 0;
    return tooMuch > 0 && (other.quotaUse?.[quota] ?? 0) >= tooMuch;
  };
  return other.groupId === refused.groupId || quotas.some(takesAsMuch);
}
