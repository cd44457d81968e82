import {
  ACTIONS,
  type Action,
  type Change,
  type ChangePlan,
  type MonthlyCosts,
  type PlannedServer,
  type PoolChanges,
} from '../../operations/plan/types.ts';
import { MINUTE } from '../../time/clock.ts';
import { formatCount, formatDuration } from './units.ts';

const MAX_NAMES = 10;
const MAX_OUTAGES = 20;

const ACTION_TEXTS: Record<Action, { symbol: string; total: string }> = {
  update: { symbol: '~', total: 'to update in place' },
  replace: { symbol: '-/+', total: 'to replace' },
  rebuild: { symbol: '-/+', total: 'to rebuild' },
  consolidate: { symbol: '-/+', total: 'to consolidate' },
  remove: { symbol: '-', total: 'to remove' },
  buy: { symbol: '+', total: 'to buy' },
  'buy-temporary': { symbol: '+/-', total: 'to buy temporarily' },
  strand: { symbol: '!', total: 'stranded' },
  blocked: { symbol: '!', total: 'blocked' },
  keep: { symbol: '=', total: 'outdated and kept' },
};

export function formatPlan({
  cluster,
  currency,
  pools,
  monthlyCost,
  omissions,
}: ChangePlan): string {
  const changed = pools.filter(({ changes }) => changes.length > 0);
  const byAction = Map.groupBy(
    changed.flatMap(({ changes }) => changes),
    ({ action }) => action,
  );
  const totals = ACTIONS.flatMap((action) => {
    const changes = byAction.get(action);
    return changes ? `${countServers(changes)} ${ACTION_TEXTS[action].total}` : [];
  });
  const summary = [
    `Plan for cluster ${cluster}: ${totals.join(', ') || 'no server changes'}.`,
    `Net cost: ${formatCosts(monthlyCost, currency)}.`,
    ...omissions.map((omission) => `note: ${omission}`),
  ];
  return [...changed.map((pool) => formatPool(pool, currency)), summary.join('\n')].join('\n\n');
}

function formatPool(pool: PoolChanges, currency: string): string {
  const { name, changes, outages, awaitedPodCount, duration, serverCount, monthlyCost } = pool;
  const { before, after } = serverCount;
  const size = `${before === after ? '' : `${before} -> `}${formatCount(after, 'server')}`;
  const groups = Map.groupBy(changes, ({ action, keys, reason, blocker }) =>
    JSON.stringify([action, keys, reason, blocker]),
  );
  const omittedCount = outages.length - MAX_OUTAGES;
  const jobs =
    awaitedPodCount > 0
      ? `, plus the wait for ${formatCount(awaitedPodCount, 'pod')} to finish`
      : '';
  return [
    `Pool ${name}: ${size}, ${formatCosts(monthlyCost, currency)}`,
    ...groups.values().flatMap(formatGroup),
    ...outages
      .slice(0, MAX_OUTAGES)
      .map(({ workload, cause }) => `    ! outage of ${workload}: ${cause}`),
    ...(omittedCount > 0
      ? [`    ! outage of ${omittedCount} more workloads; --json lists all`]
      : []),
    ...(duration ? [`      Takes about ${formatDuration(duration + MINUTE / 2)}${jobs}.`] : []),
  ].join('\n');
}

/** `changes` differ only in their servers. */
function formatGroup(changes: readonly Change[]): string[] {
  const [first] = changes;
  if (!first) return [];
  const { action, keys, reason, blocker } = first;
  const servers = changes.flatMap((change) => change.servers);
  const newServers = changes.flatMap((change) => change.newServers);
  const types = [...new Set([servers, newServers].map(formatTypes))].filter(Boolean).join(' -> ');
  const cause = [reason, keys.join(', ')].filter(Boolean).join(': ');
  const names = servers.flatMap(({ name }) => name ?? []);
  const more = names.length > MAX_NAMES ? ` and ${names.length - MAX_NAMES} more` : '';
  const details = [
    names.slice(0, MAX_NAMES).join(', ') + more,
    [blocker?.detail, blocker?.action].filter(Boolean).join('. '),
  ];
  return [
    `  ${ACTION_TEXTS[action].symbol.padStart(3)} ${action} ${types} (${cause})`,
    ...details.filter(Boolean).map((line) => `        ${line}`),
  ];
}

function formatTypes(servers: readonly PlannedServer[]): string {
  const groups = Map.groupBy(servers, ({ serverType, location }) => `${serverType} in ${location}`);
  return Array.from(groups, ([type, { length }]) => `${length} ${type}`)
    .sort()
    .join(', ');
}

function countServers(changes: readonly Change[]): number {
  return changes.reduce(
    (sum, { servers, newServers }) => sum + (servers.length || newServers.length),
    0,
  );
}

function formatCosts({ before, after }: MonthlyCosts, currency: string): string {
  const amount = `${after.toFixed(2)} ${currency} a month`;
  if (before === after) return amount;
  return `${before.toFixed(2)} -> ${amount} (${after > before ? '+' : ''}${(after - before).toFixed(2)})`;
}
