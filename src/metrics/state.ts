import { STOCKS } from '../fleet/capacity/stock.ts';
import { OUTDATED_REASONS } from '../fleet/state/outdated.ts';
import { REPLACEMENT_STEPS } from '../fleet/state/replacement.ts';
import {
  PROBLEM_KINDS,
  type FleetReport,
  type PoolReport,
  type ServerReport,
} from '../fleet/status/report.ts';
import { SECOND } from '../time/clock.ts';

/** Label values, in the order of the gauge's `labels`, and the value. */
type Sample = [labels: string[], value: number];

/** A gauge that is read from the fleet's report at each scrape. */
interface StateGauge {
  readonly name: string;
  readonly help: string;
  readonly labels: readonly string[];
  readonly samples: (report: FleetReport) => Sample[];
}

const total = (name: string, help: string, value: (report: FleetReport) => number): StateGauge => ({
  name,
  help,
  labels: [],
  samples: (report) => [[[], value(report)]],
});

const perPool = (name: string, help: string, value: (pool: PoolReport) => number): StateGauge => ({
  name,
  help,
  labels: ['pool'],
  samples: ({ pools }) => pools.map((pool) => [[pool.name], value(pool)]),
});

/** Counts each pool's servers by `valueOf`. The `always` values are there even at zero. */
const serversBy = (
  label: string,
  always: readonly string[],
  valueOf: (server: ServerReport) => string | undefined,
): Pick<StateGauge, 'labels' | 'samples'> => ({
  labels: ['pool', label],
  samples: ({ pools }) =>
    pools.flatMap((pool) => {
      const counts = new Map(always.map((value) => [value, 0]));
      for (const value of pool.servers.map(valueOf)) {
        if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
      }
      return [...counts].map(([value, count]): Sample => [[pool.name, value], count]);
    }),
});

export const STATE_GAUGES: readonly StateGauge[] = [
  perPool('pool_min_size', "The pool's min.", (pool) => pool.min),
  perPool('pool_max_size', "The pool's max.", (pool) => pool.max),
  perPool(
    'pool_target_size',
    'Servers and launches on their way, less those being deleted.',
    (pool) => pool.targetSize,
  ),
  {
    name: 'pool_servers',
    help: "Servers, by Hetzner's status.",
    ...serversBy('status', ['running'], (server) => server.status),
  },
  perPool('pool_problems', 'Reasons why the pool cannot grow.', (pool) => pool.problems.length),
  perPool(
    'pool_warnings',
    'Warnings about the pool, such as a server type that is due to be retired.',
    (pool) => pool.warnings.length,
  ),
  {
    name: 'pool_hourly_cost',
    help: "Net cost of an hour of the pool's servers, with their IPv4 addresses.",
    labels: ['pool', 'currency'],
    samples: ({ pools, currency }) => pools.map((pool) => [[pool.name, currency], pool.hourlyCost]),
  },
  {
    name: 'pool_fallback_extra_hourly_cost',
    help: 'The most of that cost which the server types that the pool prefers would save.',
    labels: ['pool', 'currency'],
    samples: ({ pools, currency }) =>
      pools.map((pool) => [[pool.name, currency], pool.fallbackExtraCost]),
  },
  {
    name: 'offering_stock',
    help: "1 for the offering's present state of stock, 0 for the others.",
    labels: ['pool', 'server_type', 'location', 'stock'],
    samples: ({ pools }) =>
      pools.flatMap(({ name, offerings }) =>
        offerings.flatMap(({ serverType, location, stock }) =>
          STOCKS.map((state): Sample => [
            [name, serverType, location, state],
            Number(state === stock),
          ]),
        ),
      ),
  },
  {
    name: 'outdated_servers',
    help: 'Servers that were launched from an older declaration.',
    ...serversBy('reason', OUTDATED_REASONS, (server) => server.outdated),
  },
  {
    name: 'problem_servers',
    help: "Servers that need a person's attention.",
    ...serversBy('kind', [...PROBLEM_KINDS.values()], (server) => server.problem?.kind),
  },
  {
    name: 'replacing_servers',
    help: 'Servers that are to be replaced, by how far that has got.',
    ...serversBy('step', REPLACEMENT_STEPS, (server) => server.replacement?.step),
  },
  {
    name: 'condition',
    help: '1 for each condition that holds.',
    labels: ['reason', 'severity', 'pool', 'server'],
    samples: ({ conditions }) =>
      conditions.map(({ reason, severity, pool = '', server = '' }) => [
        [reason, severity, pool, server],
        1,
      ]),
  },
  total(
    'stray_servers',
    'Servers of this cluster whose pool is not in the config.',
    (report) => report.strayServers.length,
  ),
  total(
    'foreign_servers',
    "Servers with this cluster's name and another cluster's UID.",
    (report) => report.foreignServers.length,
  ),
  total(
    'unadopted_servers',
    "The in-tree provider's servers that match a pool.",
    (report) => report.unadoptedServers.length,
  ),
  total(
    'listing_age_seconds',
    'Time since the last good listing of servers began.',
    (report) => (Date.now() - report.listedAt) / SECOND,
  ),
];
