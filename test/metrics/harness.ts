import { EventEmitter } from 'node:events';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import { createMetrics } from '../../src/metrics/metrics.ts';

const monitoringFile = (name) =>
  fileURLToPath(new URL(`../../deploy/monitoring/${name}`, import.meta.url));

export const ALERTS_FILE = monitoringFile('alerts.yaml');
export const ALERTS = parse(readFileSync(ALERTS_FILE, 'utf8')).groups.flatMap(({ rules }) => rules);
export const DASHBOARD_PANELS = JSON.parse(
  readFileSync(monitoringFile('dashboard.json'), 'utf8'),
).panels;
export const DASHBOARD_QUERIES = DASHBOARD_PANELS.flatMap(({ targets = [] }) => targets);

export const aServer = (overrides = {}) => ({
  pool: 'web',
  status: 'running',
  createdAt: 0,
  ...overrides,
});
const offerings = (stock) => [{ serverType: 'cx23', location: 'fsn1', stock }];
export const aPool = (overrides = {}) => ({
  name: 'web',
  min: 1,
  max: 3,
  targetSize: 2,
  hourlyCost: 0.5,
  fallbackExtraCost: 0,
  consolidates: true,
  problems: [],
  warnings: [],
  offerings: offerings('available'),
  servers: [aServer(), aServer()],
  ...overrides,
});

export const healthyReport = (overrides = {}) => ({
  active: true,
  currency: 'EUR',
  listedAt: Date.now(),
  // A pool of fixed size, and one that is switched off, are at their max and are fine.
  pools: [
    aPool(),
    aPool({ name: 'fixed', min: 2, max: 2 }),
    aPool({ name: 'off', min: 0, max: 0 }),
  ],
  conditions: [],
  strayServers: [],
  foreignServers: [],
  unadoptedServers: [],
  ...overrides,
});

/** Everything that a report can hold against a fleet. */
export const troubledReport = (overrides = {}) =>
  healthyReport({
    listedAt: Date.now() - 3_600_000,
    pools: [
      aPool({
        targetSize: 3,
        servers: [
          aServer({ outdated: 'image', replacement: { step: 'blocked' } }),
          aServer({
            outdated: 'image',
            problem: { kind: 'never-joined', message: 'a long story' },
          }),
          aServer({ status: 'starting' }),
        ],
      }),
      aPool({
        name: 'db',
        targetSize: 0,
        hourlyCost: 0,
        problems: ['no such image'],
        warnings: ['retires soon', 'a full network'],
        offerings: offerings('sold-out'),
        servers: [],
      }),
    ],
    conditions: [
      { reason: 'NodeNotReady', severity: 'error', pool: 'web', server: 'web-1' },
      { reason: 'DisownedServers', severity: 'warning' },
    ],
    strayServers: [aServer()],
    foreignServers: [aServer(), aServer()],
    unadoptedServers: [aServer(), aServer(), aServer()],
    ...overrides,
  });

/** Real metrics over a `state` that the test can change. */
export function aReplica(report, remaining = undefined) {
  const state = { report, usage: { requests: 7, remaining }, reportsMade: 0 };
  const events = new EventEmitter();
  const metrics = createMetrics({
    report() {
      state.reportsMade++;
      return state.report;
    },
    events,
    usage: () => state.usage,
  });
  return {
    ...metrics,
    state,
    events,
    /** One of everything that is counted. */
    haveABadMinute() {
      events.emit('started', { pool: 'web', seconds: 17 });
      events.emit('failure', { pool: 'db', cause: 'quota' });
      events.emit('savingFound', { pool: 'web', monthlySaving: 6 });
      metrics.onCall('Refresh', 'INTERNAL', 0.002);
      metrics.onReload(false);
    },
    /** Series → value. */
    async samples() {
      const samples = (await metrics.scrape()).matchAll(/^(\w.*) (\S+)$/gm);
      return Object.fromEntries([...samples].map(([, series, value]) => [series, Number(value)]));
    },
  };
}
