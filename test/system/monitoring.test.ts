import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { HOUR, MINUTE } from '../../src/time/clock.ts';
import {
  ALERTS,
  ALERTS_FILE,
  aReplica,
  aPool,
  aServer,
  DASHBOARD_PANELS,
  DASHBOARD_QUERIES,
  healthyReport,
  troubledReport,
} from '../metrics/harness.ts';
import { tempDir } from '../support/cli.ts';
import { hasPrograms } from '../support/programs.ts';

const MINUTES = 45;

function promtool(args, input = '') {
  const { status, stdout, stderr } = spawnSync('promtool', args, { input, encoding: 'utf8' });
  expect(status, stdout + stderr).toBe(0);
}

/** A replica's real output as promtool's input, with `eachMinute` repeated for the whole time. */
async function historyOf(instance, replica, eachMinute = () => {}) {
  const scrapes = [];
  for (let minute = 0; minute <= MINUTES; minute++) {
    eachMinute(minute);
    scrapes.push(await replica.samples());
  }
  return [...new Set(scrapes.flatMap(Object.keys))].map((series) => {
    const [, name, labels = ''] = /^(\w+)(?:\{(.*)\})?$/.exec(series);
    return {
      series: `${name}{job="pools",instance="${instance}",${labels}}`,
      values: scrapes.map((samples) => samples[series] ?? '_').join(' '),
    };
  });
}

const healthyLeader = () => historyOf('leader', aReplica(healthyReport(), 3600));
const staleStandby = () => historyOf('standby', aReplica(troubledReport({ active: false }), 100));
function troubledLeader() {
  const replica = aReplica(troubledReport(), 100);
  return historyOf('leader', replica, replica.haveABadMinute);
}

/** Has promtool compare each `[query, samples]` with what Prometheus gives at the end. */
async function expectResults(histories, expectations) {
  const file = join(tempDir(), 'test.json');
  const test = {
    interval: '1m',
    input_series: (await Promise.all(histories)).flat(),
    promql_expr_test: expectations.map(([expr, samples]) => ({
      expr,
      eval_time: `${MINUTES}m`,
      exp_samples: samples,
    })),
  };
  writeFileSync(file, JSON.stringify({ rule_files: [ALERTS_FILE], tests: [test] }));
  promtool(['test', 'rules', file]);
}

const expectFiring = (histories, names) =>
  expectResults(histories, [
    [
      'count by (alertname) (ALERTS{alertstate="firing"})',
      names.map((name) => ({ labels: `{alertname="${name}"}`, value: 1 })),
    ],
  ]);

describe.runIf(hasPrograms('promtool'))('under real Prometheus', () => {
  const [DOWN, NOT_READY, NO_AUTOSCALER, ...OTHERS] = ALERTS.map(({ alert }) => alert);

  it('the metrics and the rules pass the linter', async () => {
    const replica = aReplica(troubledReport(), 100);
    replica.haveABadMinute();
    promtool(['check', 'metrics'], await replica.scrape());
    promtool(['check', 'rules', ALERTS_FILE]);
  });

  it("a healthy leader raises no alert, whatever a standby's stale state says", () =>
    expectFiring([healthyLeader(), staleStandby()], []));

  it('a troubled leader raises each alert about its fleet, once', () =>
    expectFiring([troubledLeader(), staleStandby()], OTHERS));

  it('a provider that is gone, not ready or not called raises that alert alone', async () => {
    await expectFiring([], [DOWN]);
    await expectFiring([healthyLeader(), historyOf('new', aReplica(undefined))], [NOT_READY]);
    await expectFiring([staleStandby()], [NO_AUTOSCALER]);
  });

  const expandIntervals = ({ expr }) =>
    expr.replaceAll('$__rate_interval', '5m').replaceAll('$__range', '40m');
  const queries = DASHBOARD_QUERIES.map(expandIntervals);
  const forJob = (expr, job) => expr.replaceAll('$job', job);

  it('every query of the dashboard has data', () =>
    expectResults(
      [troubledLeader()],
      // The known history below checks those that cover the chosen period.
      queries
        .filter((expr) => !expr.includes('[40m]'))
        .map((expr) => [`count(${forJob(expr, 'pools')}) > bool 0`, [{ value: 1 }]]),
    ));

  it('the dashboard shows the spend, savings, conditions and roll of a known history', async () => {
    const start = Date.UTC(2027, 0, 10);
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => vi.useRealTimers());
    // Each begins another hour at minute 10.
    const createdAt = start + 10 * MINUTE - 3 * HOUR;
    const steps = ['draining', 'waiting', 'waiting', undefined];
    const web = steps.map((step, id) =>
      aServer({ id, createdAt, hourlyCost: 1, monthlyCost: 624, replacement: step && { step } }),
    );
    const db = [aServer({ id: 9, pool: 'db', createdAt, hourlyCost: 5, monthlyCost: 3120 })];
    const report = healthyReport({
      pools: [aPool({ servers: web }), aPool({ name: 'db', servers: db, consolidates: false })],
      conditions: [{ reason: 'NoNode', severity: 'error', pool: 'db', server: 'db-1' }],
    });
    // The second replica takes over at minute 25.
    const histories = [];
    for (const [instance, leadsAt] of [
      ['first', (minute) => minute < 25],
      ['second', (minute) => minute >= 25],
    ]) {
      const replica = aReplica(report);
      const history = await historyOf(instance, replica, (minute) => {
        vi.setSystemTime(start + minute * MINUTE);
        const bought = aServer({
          id: 10,
          pool: 'db',
          createdAt: start + 29 * MINUTE,
          hourlyCost: 2,
          monthlyCost: 1248,
        });
        const pools = report.pools.with(1, {
          ...report.pools[1],
          servers: minute < 30 ? db : [...db, bought],
        });
        replica.state.report = { ...report, pools, active: leadsAt(minute) };
        replica.events.emit('savingFound', { pool: 'web', monthlySaving: 12 });
        if (leadsAt(minute) && minute % 20 === 0 && minute > 0)
          replica.events.emit('savingMade', { pool: 'web', monthlySaving: 3 });
      });
      histories.push(history);
    }

    const expectPanel = (title, valuesByLabels) => {
      const [target] = DASHBOARD_PANELS.find((panel) => panel.title === title).targets;
      const samples = Object.entries(valuesByLabels).map(([labels, value]) => ({
        labels: `{${labels}}`,
        value,
      }));
      // `increase` extrapolates to the ends of its range.
      const precision = target.expr.includes('increase') ? 1 : 0.25;
      return [`round(${forJob(expandIntervals(target), 'pools')}, ${precision})`, samples];
    };
    const [inWeb, inDb] = ['pool="web",currency="EUR"', 'pool="db",currency="EUR"'];
    await expectResults(histories, [
      expectPanel('Spend in this period', { 'currency="EUR"': 11 }),
      expectPanel('Spend by pool in this period', { [inWeb]: 4, [inDb]: 7 }),
      expectPanel('Monthly saving made by consolidation in this period', { [inWeb]: 6 }),
      expectPanel('Monthly saving that consolidation could still make', { [inWeb]: 12 }),
      expectPanel('Conditions', { 'severity="error",reason="NoNode",pool="db",server="db-1"': 1 }),
      expectPanel('Roll progress', { 'pool="web"': 0.25 }),
      expectPanel('Servers to replace, by step', {
        'pool="web",step="draining"': 1,
        'pool="web",step="waiting"': 2,
      }),
    ]);
  });

  it('a standby changes nothing on the dashboard', async () => {
    const leader = await healthyLeader();
    const alone = leader.map((input) => ({
      ...input,
      series: input.series.replace('job="pools"', 'job="alone"'),
    }));
    // The last comparison leaves out NaN, which equals nothing.
    const differences = (expr) => {
      const [one, two] = [forJob(expr, 'alone'), forJob(expr, 'pools')];
      return `((${two}) unless (${one}) == (${two})) >= 0`;
    };
    await expectResults(
      [alone, leader, staleStandby()],
      queries.map((expr) => [differences(expr), []]),
    );
  });
});
