import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { loadPlan } from '../../src/operations/load-plan.ts';
import { openAt } from '../../src/pools/window.ts';
import { HOUR, MINUTE } from '../../src/time/clock.ts';
import { tempDir } from '../support/cli.ts';

const DEFAULT_DURATIONS = { drainTimeout: 15 * MINUTE, consolidateAfter: 10 * MINUTE };

function load(pool, defaults = '') {
  const file = join(tempDir(), 'pools.yaml');
  const required =
    'max: 1, serverType: cx23, location: fsn1, image: x, bootstrap: k3s, userData: "#!/bin/sh"';
  writeFileSync(
    file,
    `cluster: prod\ndefaults: {${required}, ${defaults}}\npools:\n  web: {${pool}}\n`,
  );
  return loadPlan(file).config.pools[0];
}

describe('replace', () => {
  it('replaces nothing by default', () => {
    expect(load('').replace).toEqual({ when: [], surge: 1, ...DEFAULT_DURATIONS });
    expect(load('replace: null', 'replace: {when: outdated}').replace.when).toEqual([]);
  });

  it("takes the defaults' keys one by one", () => {
    const defaults =
      "replace: {when: [outdated], maxAge: 720h, window: {start: '0 2 * * 1-5', duration: 3h}}";
    expect(load('replace: {surge: 2, maxAge: null}', defaults).replace).toEqual({
      when: ['outdated'],
      surge: 2,
      ...DEFAULT_DURATIONS,
      window: { start: '0 2 * * 1-5', duration: 3 * HOUR, timeZone: 'UTC' },
    });
  });

  it('reads consolidateAfter, and refuses underutilized in a pool that scales all at once', () => {
    const keys = 'replace: {when: underutilized, consolidateAfter: 90s}';
    expect(load(keys).replace).toMatchObject({ when: ['underutilized'], consolidateAfter: 90_000 });
    expect(() => load(`${keys}, autoscaling: {zeroOrMaxNodeScaling: true}`)).toThrow(
      /zeroOrMaxNodeScaling forbids/,
    );
  });

  it.each([
    ['when: [drifted]', /Write any of outdated, unhealthy, fallback/],
    ['surge: 0', /from 1 to 100/],
    ['maxAge: 30d', /Write a duration/],
    ["window: {start: '0 2 * * *'}", /duration/],
    ["window: {start: '02:00', duration: 1h}", /as in cron/],
    ["window: {start: '0 0 2 * * *', duration: 1h}", /as in cron/],
    ["window: {start: '0 2 30 2 *', duration: 1h}", /never comes/],
    ["window: {start: '0 2 * * *', duration: 1h, timeZone: Berlin}", /"Berlin" is not a time zone/],
  ])('refuses %s', (keys, message) => {
    expect(() => load(`replace: {${keys}}`)).toThrow(message);
  });

  it('has a window that follows its time zone, past midnight too', () => {
    const window = { start: '0 23 * * 5', duration: 3 * HOUR, timeZone: 'Europe/Berlin' };
    const opening = (date) => new Date(openAt(window, Date.parse(date))).toISOString();
    expect(opening('2027-01-02T00:30:00Z')).toBe('2027-01-01T22:00:00.000Z');
    expect(opening('2027-01-02T01:00:01Z')).toBe('2027-01-08T22:00:00.000Z');
    expect(opening('2027-07-01T00:00:00Z')).toBe('2027-07-02T21:00:00.000Z');
  });
});

describe('nodeAnnotations', () => {
  it('keep any text, and add to the defaults', () => {
    const own = `nodeAnnotations: {example.com/disks: '[{"path": "/data"}]', b: null, c: 1.10}`;
    expect(load(own, 'nodeAnnotations: {a: "x, y=z", b: 2}').nodeAnnotations).toEqual({
      a: 'x, y=z',
      c: '1.10',
      'example.com/disks': '[{"path": "/data"}]',
    });
  });

  it.each([
    ['{hcloud-pools/replace: true}', /is reserved for hcloud-pools/],
    ['{"a b": c}', /As a key/],
    ['{disks: [{path: /data}]}', /quotes around JSON/],
    [`{a: ${'x'.repeat(140_000)}}`, /The limit is 131072/],
  ])('refuse what a Node cannot have (%#)', (map, message) => {
    expect(() => load(`nodeAnnotations: ${map}`)).toThrow(message);
  });
});
