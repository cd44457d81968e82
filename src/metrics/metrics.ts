import type { EventEmitter } from 'node:events';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { FAILURE_CAUSES } from '../fleet/capacity/failure.ts';
import type { FleetEvents } from '../fleet/context.ts';
import { isRemoval } from '../fleet/state/replacement.ts';
import type { FleetReport } from '../fleet/status/report.ts';
import { SpendMeter } from './spend.ts';
import { STATE_GAUGES } from './state.ts';

const PREFIX = 'hcloud_pools_';
/** A server from a snapshot can take 15 minutes. */
const CREATE_BUCKETS = [10, 15, 20, 30, 45, 60, 120, 300, 600, 900];
/** The autoscaler gives up after 5 s. */
const RPC_BUCKETS = [0.0001, 0.001, 0.005, 0.025, 0.1, 0.5, 1, 2.5, 5];

interface Sources {
  /** Undefined before the first good listing. */
  readonly report: () => FleetReport | undefined;
  readonly events: EventEmitter<FleetEvents>;
  readonly usage: () => { requests: number; remaining: number | undefined };
}

interface Metrics {
  /** In Prometheus' text format. */
  readonly scrape: () => Promise<string>;
  readonly onCall: (method: string, statusName: string, seconds: number) => void;
  readonly onReload: (ok: boolean) => void;
}

/** Makes the options that all kinds of metric have in common. */
type Declare = (
  name: string,
  help: string,
  labelNames?: readonly string[],
) => { name: string; help: string; labelNames: readonly string[]; registers: Registry[] };

export function createMetrics(sources: Sources): Metrics {
  let scraped: FleetReport | undefined;
  const report = (): FleetReport | undefined => scraped;
  const registry = new Registry();
  const metric: Declare = (name, help, labelNames = []) => ({
    name: PREFIX + name,
    help,
    labelNames,
    registers: [registry],
  });

  addState(metric, report);
  addEvents(metric, report, sources.events);
  addSpend(metric, report);
  addSavings(metric, report, sources.events);
  addUsage(metric, sources.usage);
  const calls = new Histogram({
    ...metric('rpc_duration_seconds', 'Time to answer a gRPC call.', ['method', 'code']),
    buckets: RPC_BUCKETS,
  });
  return {
    scrape() {
      scraped = sources.report();
      return registry.metrics();
    },
    onCall: (method, code, seconds) => calls.observe({ method, code }, seconds),
    onReload: addReloads(metric),
  };
}

function addState(metric: Declare, report: Sources['report']): void {
  new Gauge({
    ...metric(
      'active',
      '1 while an autoscaler leads through this provider. At 0, the other gauges are stale.',
    ),
    collect() {
      this.set(Number(report()?.active ?? false));
    },
  });
  for (const { name, help, labels, samples } of STATE_GAUGES) {
    new Gauge({
      ...metric(name, help, labels),
      collect() {
        const state = report();
        clear(this);
        if (state) for (const [values, value] of samples(state)) this.labels(...values).set(value);
      },
    });
  }
}

function addEvents(metric: Declare, report: Sources['report'], events: Sources['events']): void {
  // Prometheus sees no increase in a series that is new, so each pool's begin at zero.
  const begun = new Set<string>();
  const begin = (pool: string): void => {
    if (begun.has(pool)) return;
    begun.add(pool);
    creates.zero({ pool });
    for (const cause of FAILURE_CAUSES) failures.inc({ pool, cause }, 0);
    replacements.inc({ pool }, 0);
  };
  const collect = (): void => report()?.pools.forEach(({ name }) => begin(name));

  const creates = new Histogram({
    ...metric('server_create_duration_seconds', 'From a scale-up until its server runs.', ['pool']),
    buckets: CREATE_BUCKETS,
    collect,
  });
  const failures = new Counter({
    ...metric('failures_total', 'Failures to create, join or delete a server.', ['pool', 'cause']),
    collect,
  });
  const replacements = new Counter({
    ...metric('replacements_total', 'Nodes that have been replaced.', ['pool']),
    collect,
  });
  events.on('replacement', ({ pool, progress }) => {
    const isDeleted = progress?.step === 'deleting' && !isRemoval(progress.reason);
    if (isDeleted || progress?.step === 'rebuilding') replacements.inc({ pool });
  });
  events.on('started', ({ pool, seconds }) => {
    begin(pool);
    creates.observe({ pool }, seconds);
  });
  events.on('failure', ({ pool, cause }) => failures.inc({ pool, cause }));
}

function addSpend(metric: Declare, report: Sources['report']): void {
  const meter = new SpendMeter();
  new Counter({
    ...metric('spend_total', "Net amount billed for the pool's servers, at list prices.", [
      'pool',
      'currency',
    ]),
    collect() {
      this.reset();
      const { currency = '' } = report() ?? {};
      for (const [pool, total] of meter.record(report(), Date.now()))
        this.inc({ pool, currency }, total);
    },
  });
}

function addSavings(metric: Declare, report: Sources['report'], events: Sources['events']): void {
  const found = new Map<string, number>();
  const made = new Map<string, number>();
  events.on('savingFound', ({ pool, monthlySaving }) => found.set(pool, monthlySaving));
  events.on('savingMade', ({ pool, monthlySaving }) =>
    made.set(pool, (made.get(pool) ?? 0) + monthlySaving),
  );
  const labels = ['pool', 'currency'];
  new Gauge({
    ...metric(
      'pool_possible_monthly_saving',
      'By how much consolidation could lower its monthly cost.',
      labels,
    ),
    collect() {
      this.reset();
      const { active, currency = '', pools = [] } = report() ?? {};
      for (const { name, consolidates } of pools) {
        const saving = found.get(name);
        if (active && consolidates && saving !== undefined)
          this.set({ pool: name, currency }, saving);
      }
    },
  });
  new Counter({
    ...metric(
      'monthly_savings_total',
      'By how much consolidation has lowered monthly costs.',
      labels,
    ),
    collect() {
      this.reset();
      const { currency = '', pools = [] } = report() ?? {};
      for (const { name } of pools) this.inc({ pool: name, currency }, made.get(name) ?? 0);
    },
  });
}

function addUsage(metric: Declare, usage: Sources['usage']): void {
  new Counter({
    ...metric('hetzner_requests_total', 'Requests sent to the Hetzner API.'),
    collect() {
      this.reset();
      this.inc(usage().requests);
    },
  });
  new Gauge({
    ...metric('hetzner_rate_limit_remaining', "Requests left in the project's rate limit."),
    collect() {
      const { remaining } = usage();
      if (remaining === undefined) clear(this);
      else this.set(remaining);
    },
  });
}

function addReloads(metric: Declare): Metrics['onReload'] {
  const reloads = new Counter(metric('config_reloads_total', 'Reloads of the config.', ['result']));
  for (const result of ['success', 'failure']) reloads.inc({ result }, 0);
  const lastWasGood = new Gauge(
    metric('config_last_reload_successful', '0 while a bad edit is being ignored.'),
  );
  lastWasGood.set(1);
  return (ok) => {
    reloads.inc({ result: ok ? 'success' : 'failure' });
    lastWasGood.set(Number(ok));
  };
}

/** Leaves no sample. `reset` alone would show an unknown value without labels as zero. */
function clear(gauge: Gauge): void {
  gauge.reset();
  gauge.remove({});
}
