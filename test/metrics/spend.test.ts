import { expect, it } from 'vitest';
import { SpendMeter } from '../../src/metrics/spend.ts';
import { HOUR, MINUTE } from '../../src/time/clock.ts';
import { aPool, aServer, healthyReport } from './harness.ts';

const JANUARY = Date.UTC(2027, 0);
const FEBRUARY = Date.UTC(2027, 1);
const buildReport = (createdAt, overrides) =>
  healthyReport({
    pools: [aPool({ servers: [aServer({ id: 1, createdAt, hourlyCost: 1, monthlyCost: 624 })] })],
    ...overrides,
  });

it('counts each started hour, up to the monthly price in each calendar month', () => {
  const meter = new SpendMeter();
  const report = buildReport(JANUARY - 100 * HOUR);
  const totals = new Map();
  for (let now = JANUARY; now <= FEBRUARY + 2 * HOUR; now += 30 * MINUTE)
    totals.set(now, meter.record(report, now).get('web'));
  expect(totals.get(JANUARY + 90 * MINUTE)).toBe(2);
  expect(totals.get(FEBRUARY - HOUR)).toBe(624);
  expect(totals.get(FEBRUARY + 2 * HOUR)).toBe(626);
});

it("counts a new server's first hour, and not an adopted server's past", () => {
  const getTotal = (ageMs) => {
    const meter = new SpendMeter();
    const now = JANUARY + 200 * HOUR;
    meter.record(healthyReport({ pools: [] }), now - MINUTE);
    return meter.record(buildReport(now - ageMs), now).get('web');
  };
  expect({ bought: getTotal(5 * MINUTE), adopted: getTotal(50.5 * HOUR) }).toEqual({
    bought: 1,
    adopted: 0,
  });
});

it('counts no time as a standby', () => {
  const meter = new SpendMeter();
  const readTotal = (hour, active) =>
    meter.record(buildReport(JANUARY, { active }), JANUARY + hour * HOUR).get('web');
  expect([
    readTotal(0, true),
    readTotal(2, true),
    readTotal(5, false),
    readTotal(9, true),
    readTotal(10, true),
  ]).toEqual([0, 2, 2, 2, 3]);
});
