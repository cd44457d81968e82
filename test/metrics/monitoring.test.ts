import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { ALERTS, aReplica, DASHBOARD_QUERIES, troubledReport } from './harness.ts';

const replica = aReplica(troubledReport(), 100);
replica.haveABadMinute();
const SERIES = Object.keys(await replica.samples());

const matches = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const metricsIn = (text) => matches(text, /(hcloud_pools_\w+)/g);
const selectedLabelsIn = (text) => matches(text, /(\w+)(?:=|!=|=~|!~)"/g);
const seriesOf = (metric) => SERIES.filter((series) => metricsIn(series)[0] === metric);

const QUERIES = [
  ...ALERTS.map(({ expr, annotations }) => ({ expr, text: Object.values(annotations).join() })),
  ...DASHBOARD_QUERIES.map(({ expr, legendFormat }) => ({ expr, text: legendFormat })),
];

describe.each(QUERIES)('$expr', ({ expr, text }) => {
  it('names only metrics and labels of the real output', () => {
    const metrics = metricsIn(expr);
    expect(metrics).not.toEqual([]);
    expect(metrics.filter((metric) => seriesOf(metric).length === 0)).toEqual([]);

    const known = ['job', 'instance', ...metrics.flatMap(seriesOf).flatMap(selectedLabelsIn)];
    const used = [
      ...selectedLabelsIn(expr),
      ...matches(expr, /\b(?:by|on) \((.*?)\)/g).flatMap((list) => list.split(', ')),
      ...matches(text, /(?:\{\{|\$labels\.)(\w+)/g),
    ];
    expect(used.filter((label) => !known.includes(label))).toEqual([]);
  });
});

it('the manual lists every metric and every alert', async () => {
  const manual = readFileSync(new URL('../../docs/reference/metrics.md', import.meta.url), 'utf8');
  const rows = matches(manual, /^\| `(\w+)`/gm);
  const metrics = matches(await replica.scrape(), /^# TYPE (\w+)/gm);
  expect(rows.toSorted()).toEqual([...metrics, ...ALERTS.map(({ alert }) => alert)].toSorted());
});
