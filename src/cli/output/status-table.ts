import { aggregate, textOf, type Condition } from '../../fleet/status/condition.ts';
import type { PoolReport, ServerReport } from '../../fleet/status/report.ts';
import { LOWER_PRICE_NOTE } from '../../hetzner/price-changes.ts';
import type { PoolSavings } from '../../operations/savings.ts';
import { MINUTE } from '../../time/clock.ts';
import type { FleetSnapshot } from '../read-fleet.ts';
import { formatSavings } from './savings.ts';
import { formatTable } from './table.ts';
import { formatCount, formatDuration } from './units.ts';

export type StatusReport = Omit<FleetSnapshot['report'], 'pools'> & {
  readonly pools: readonly (PoolReport & Partial<PoolSavings>)[];
  /** The names of the pools' servers that have no Node. Absent if Nodes were not listed. */
  readonly nodelessServers?: readonly string[];
};

const MAX_OVERVIEW_SERVERS = 10;
const SEVERITY_WORDS = { error: 'problem', warning: 'warning', info: 'note' };
const SHOWN_IN_TABLES = ['NoStockAnnounced', 'AtMax'];

const formatMoney = (amount: number | undefined): string => amount?.toFixed(4) ?? '-';

/** What needs attention comes first. `isDetailed` adds the offerings and the healthy servers. */
export function formatStatus(report: StatusReport, isDetailed: boolean): string {
  const { cluster, currency, pools, strayServers, listedAt, publishedAt } = report;
  const ours = [...pools.flatMap((pool) => pool.servers), ...strayServers];
  const total = ours.reduce((sum, { hourlyCost = 0 }) => sum + hourlyCost, 0);
  const olderCount = ours.filter(({ mayHaveLowerPrice }) => mayHaveLowerPrice).length;
  const perHour = `${currency}/HOUR`;
  const serverRows = listServerRows(report, isDetailed);
  const shownRows = isDetailed ? serverRows : serverRows.slice(0, MAX_OVERVIEW_SERVERS);
  const omittedCount = serverRows.length - shownRows.length;
  return [
    [...listConditionLines(report, 'error'), ...listConditionLines(report, 'warning')].join('\n'),
    isDetailed
      ? ''
      : `Cluster ${cluster}: ${formatCount(ours.length, 'server')}, ${formatMoney(total)} ${currency} an hour (net)`,
    formatSection(
      ['POOL', 'MIN', 'MAX', 'SIZE', 'OUTDATED', perHour, 'IN STOCK'],
      pools.map(formatPoolRow),
    ),
    formatSection(
      ['NODE GROUP', 'TYPE', 'LOCATION', 'STOCK', 'SIZE', `${perHour} EACH`],
      isDetailed ? pools.flatMap(listOfferingRows) : [],
    ),
    formatSection(['POOL', 'LOCATION', 'FREE PRIMARY IPS'], pools.flatMap(listAddressRows)),
    formatSection(
      ['SERVER', 'ID', 'POOL', 'TYPE', 'LOCATION', 'ADDRESS', 'STATUS', 'AGE', perHour, 'NOTE'],
      shownRows,
    ) + (omittedCount > 0 ? `\nand ${omittedCount} more` : ''),
    [
      ...listConditionLines(report, 'info'),
      ...pools.flatMap((pool) =>
        listCostNotes(pool, currency).map((note) => `note: pool ${pool.name}: ${note}`),
      ),
      ...pools.flatMap((pool) => {
        const [summary, ...steps] = pool.consolidation
          ? formatSavings(pool, pool.consolidation, currency)
          : [];
        return summary === undefined ? [] : [summary, ...(isDetailed ? steps : [])];
      }),
      ...(olderCount > 0
        ? [`note: ${olderCount} of the servers, marked *, ${LOWER_PRICE_NOTE}`]
        : []),
      ...(publishedAt
        ? [`The provider last reported ${formatDuration(listedAt - publishedAt)} ago.`]
        : []),
      ...(isDetailed ? [] : [`"hcloud-pools status POOL" lists a pool's servers and offerings.`]),
    ].join('\n'),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function listConditionLines(
  { conditions, listedAt: now }: StatusReport,
  severity: Condition['severity'],
): string[] {
  return aggregate(conditions)
    .filter((each) => each.severity === severity && !SHOWN_IN_TABLES.includes(each.reason))
    .map((condition) => {
      const { pool, since, retryAt = 0 } = condition;
      const subject = pool ? `pool ${pool}: ` : '';
      const times = [
        ...(since === undefined ? [] : [`for ${formatDuration(now - since)}`]),
        ...(retryAt > now ? [`next try in ${formatDuration(retryAt - now + MINUTE - 1)}`] : []),
      ];
      return `${SEVERITY_WORDS[severity]}: ${subject}${textOf(condition)}${times.length > 0 ? ` (${times.join(', ')})` : ''}`;
    });
}

function listCostNotes(pool: PoolReport, currency: string): string[] {
  const { fallbackExtraCost, monthlyCost, maxMonthlyCost } = pool;
  return [
    fallbackExtraCost > 0 &&
      `fallback servers cost up to ${formatMoney(fallbackExtraCost)} ${currency} an hour extra`,
    maxMonthlyCost !== undefined &&
      `it costs ${monthlyCost.toFixed(2)} ${currency} a month, and its maxMonthlyCost is ${maxMonthlyCost}`,
  ].filter((note) => note !== false);
}

function formatSection(heading: string[], rows: string[][]): string {
  return rows.length > 0 ? formatTable([heading, ...rows]) : '';
}

function formatPoolRow({
  name,
  min,
  max,
  targetSize,
  servers,
  hourlyCost,
  offerings,
}: PoolReport): string[] {
  const outdatedCount = servers.filter((server) => server.outdated).length;
  const sold = offerings.filter(({ stock }) => stock !== 'not-sold');
  const availableCount = sold.filter(({ stock }) => stock === 'available').length;
  return [
    name,
    ...[min, max, targetSize, outdatedCount].map(String),
    formatMoney(hourlyCost),
    `${availableCount}/${sold.length}`,
  ];
}

function listOfferingRows({ offerings }: PoolReport): string[][] {
  const shown = offerings.filter(({ isRedundant, targetSize }) => !isRedundant || targetSize > 0);
  return shown.map(({ groupId, serverType, location, stock, targetSize, hourlyPrice }) => [
    groupId,
    serverType,
    location,
    stock,
    String(targetSize),
    formatMoney(hourlyPrice),
  ]);
}

function listAddressRows({ name, offerings }: PoolReport): string[][] {
  const byLocation = new Map(offerings.map((each) => [each.location, each.freePrimaryIPs]));
  return [...byLocation].flatMap(([location, free]) =>
    free === undefined ? [] : [[name, location, String(free)]],
  );
}

function listServerRows(report: StatusReport, isDetailed: boolean): string[][] {
  const { pools, conditions, strayServers, foreignServers, unadoptedServers, listedAt } = report;
  const conditionsByServer = Map.groupBy(conditions, ({ server }) => server);
  const needsAttention = ({ name }: ServerReport): boolean =>
    conditionsByServer.get(name)?.some(({ severity }) => severity !== 'info') ?? false;
  const nodelessServers = new Set(report.nodelessServers);
  const keptNotes = new Map(
    pools
      .flatMap(({ consolidation }) => (isDetailed && consolidation?.keptServers) || [])
      .map(({ name, detail }) => [name, [`not consolidated: ${detail}`]]),
  );
  // Hetzner calls a dead node's server `running`, so its row names its conditions too.
  const describeMember = ({ name, outdated }: ServerReport): string =>
    [
      ...(nodelessServers.has(name) ? ['not joined'] : []),
      ...(outdated ? [`outdated: ${outdated}`] : []),
      ...(conditionsByServer.get(name) ?? []).map(({ reason }) => reason),
      ...(keptNotes.get(name) ?? []),
    ].join(', ');
  const describeStray = (server: ServerReport): string =>
    conditions.some(({ reason, pool }) => reason === 'PoolInvalid' && pool === server.pool)
      ? 'its pool has a config error; see check'
      : 'stray: its pool is not in the config; see purge';
  const formatRow = (server: ServerReport, note: string): string[] => [
    server.name,
    String(server.id),
    server.pool,
    server.serverType,
    server.location,
    server.addresses[0] ?? '-',
    server.status,
    formatDuration(listedAt - server.createdAt),
    `${formatMoney(server.hourlyCost)}${server.mayHaveLowerPrice ? '*' : ''}`,
    note,
  ];
  return [
    ...pools
      .flatMap(({ servers }) => servers)
      .filter((server) => isDetailed || needsAttention(server))
      .map((server) => formatRow(server, describeMember(server))),
    ...strayServers.map((server) => formatRow(server, describeStray(server))),
    ...foreignServers.map((server) => formatRow(server, "not ours: it has another cluster's UID")),
    ...unadoptedServers.map((server) =>
      formatRow(server, "not ours: the in-tree provider's; see adopt"),
    ),
  ];
}
