import { describe, expect, it } from 'vitest';
import { formatStatus } from '../../src/cli/output/status-table.ts';
import { planDisruptions } from '../../src/disruption/planner.ts';
import { createMetrics } from '../../src/metrics/metrics.ts';
import { reportSavings } from '../../src/operations/savings.ts';
import { MINUTE } from '../../src/time/clock.ts';
import { startConsolidatingPool, startPoolWithPods } from './consolidation-scenario.ts';
import { setStock } from './scenario.ts';

async function readStatus(rig) {
  const { view } = await rig.readCluster();
  const savings = reportSavings(view, rig.fleet.state);
  const report = rig.fleet.report();
  const pools = report.pools.map((pool) => ({ ...pool, ...savings.get(pool.name) }));
  return { pool: pools[0], text: formatStatus({ ...report, pools }, true) };
}

describe('the possible saving', () => {
  it('is shown for a pool that has not asked for it, with what keeps the other nodes', async () => {
    const rig = await startPoolWithPods(['cx23', 'cx23'], {}, { replace: { when: [] } });
    const { text } = await readStatus(rig);
    expect(text).toMatch(
      /^note: pool workers: replace.when: \[underutilized\] would save 2.99 EUR a month\n {2}1\. remove workers-\d+, workers-\d+; buy cx33 in fsn1 \(moves 2 pods, saves 2.99\)$/m,
    );
    rig.addStatefulSet({ name: 'db', cpu: 100 });
    await rig.runFor(MINUTE);
    expect((await readStatus(rig)).text).toMatch(
      /not consolidated: moving the pod default\/db-0 would leave/,
    );
  });

  it('is planned at once by a planner without memory', async () => {
    const rig = await startPoolWithPods(['cx23', 'cx23']);
    const { pool, view } = await rig.readCluster();
    const { commands, deferrals } = planDisruptions([pool], view, rig.fleet.state);
    expect(commands).toMatchObject([
      { reason: 'underutilized', replacements: [{ offering: { serverType: 'cx33' } }] },
    ]);
    expect(deferrals.size).toBe(0);
  });

  it('is a metric, and is counted once it has been made', async () => {
    const rig = await startPoolWithPods(['cx23', 'cx23']);
    const { fleet } = rig;
    const metrics = createMetrics({
      report: () => fleet.report(),
      events: fleet.events,
      usage: () => ({ requests: 0 }),
    });
    const readSavings = async () => {
      const text = await metrics.scrape();
      const readSample = (name) =>
        Number(new RegExp(`^hcloud_pools_${name}\\{.*\\} (.*)$`, 'm').exec(text)[1]).toFixed(2);
      return {
        possible: readSample('pool_possible_monthly_saving'),
        made: readSample('monthly_savings_total'),
      };
    };
    await rig.runFor(2 * MINUTE);
    expect(await readSavings()).toEqual({ possible: '2.99', made: '0.00' });
    await rig.runUntilRest();
    expect(await readSavings()).toEqual({ possible: '0.00', made: '2.99' });
  });
});

it.each([
  [1500, 0.0048],
  [3000, 0],
])(
  'counts a fallback server with a pod of %i millicores as %f an hour extra',
  async (cpu, expectedCost) => {
    const keys = { serverTypes: ['cx23', 'cx33'], pick: 'first', replace: { when: [] } };
    const rig = await startConsolidatingPool(keys, (simulator) =>
      setStock(simulator, 'cx23', 'fsn1', 0),
    );
    await rig.buyServers('cx33');
    rig.addDeployment({ name: 'web', cpu });
    expect((await readStatus(rig)).pool.fallbackExtraCost).toBeCloseTo(expectedCost, 4);
  },
);

it('warns that a pool cannot shrink while pods cannot be watched', async () => {
  const rig = await startPoolWithPods(['cx23']);
  rig.kubernetes.breakWatches('pods is forbidden');
  await rig.runFor(MINUTE);
  expect(rig.fleet.report().conditions).toContainEqual(
    expect.objectContaining({
      reason: 'ReplacementBlocked',
      message: expect.stringContaining('cannot shrink'),
    }),
  );
});
