import { limitReached } from './api-error.ts';
import type { Order } from './server.ts';
import type { Servers } from './servers.ts';

type Purchase = Pick<Order, 'type' | 'ipv4' | 'ipv6' | 'primaryIp'>;

/** Refuses a server that would take the account past one of its quotas. */
export function checkQuotas(servers: Servers, wanted: Purchase): void {
  const all = [...servers.all(), wanted];
  const check = (name: string, what: string, quota: number, use: (p: Purchase) => number): void => {
    const total = all.reduce((sum, each) => sum + use(each), 0);
    if (use(wanted) > 0 && total > quota) throw limitReached(name, what);
  };
  check('server_limit', 'server', servers.quota, () => 1);
  check(
    'primary_ip_limit',
    'Primary IP',
    servers.primaryIpQuota,
    ({ ipv4, ipv6, primaryIp }) => Number(ipv4 && !primaryIp) + Number(ipv6),
  );
  check('shared_core_limit', 'shared core', servers.sharedCoreQuota, ({ type }) =>
    type.isDedicated ? 0 : type.cores,
  );
  check('dedicated_core_limit', 'dedicated core', servers.dedicatedCoreQuota, ({ type }) =>
    type.isDedicated ? type.cores : 0,
  );
}
