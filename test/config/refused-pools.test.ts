import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.ts';
import { configWith, load, problemsOf, write } from './support.ts';

const checkUserData = (_, pool) => (String(pool.userData) === 'bad' ? 'Unusable.' : undefined);
const loadStrictly = (file) => loadConfig(file, { checkUserData });
const loadValid = (file) => loadConfig(file, { checkUserData, skipInvalidPools: true });
const GOOD = '  good: { max: 20 }\n';

test.each([
  'min: 5\nmax: 3',
  'maks: 3',
  'max: many',
  'max: 1\nmax: 2',
  'labels: {"a b": c}',
  'serverType: null',
  'userDataFile: absent.yaml',
  'userData: bad',
  'placementGroup: g\nmax: 11',
  'just text',
])('a pool with %j is left out, for the reason that check gives', (keys) => {
  const file = write(configWith(keys) + GOOD);
  const { config, refusedPools } = loadValid(file);
  expect(config).toEqual(load(configWith('').replace('  p:\n', GOOD)));
  expect(refusedPools.map(({ name }) => name)).toEqual(['p']);
  expect(() => loadStrictly(file)).toThrow(new Error(refusedPools[0].messages.join('\n')));
});

test('a default that is wrong for some pools leaves out those', () => {
  const { config, refusedPools } = loadValid(write(`${configWith('', 'min: 11')}  q:\n${GOOD}`));
  expect(config.pools.map(({ name }) => name)).toEqual(['good']);
  const messages = [expect.stringContaining('defaults.min: 11 is above max')];
  expect(refusedPools).toEqual([
    { name: 'p', messages },
    { name: 'q', messages },
  ]);
});

test('a missing user-data file is among the files, so that its arrival can be seen', () => {
  const file = write(configWith('userDataFile: absent.yaml') + GOOD);
  expect(loadValid(file).files).toContain(join(dirname(file), 'absent.yaml'));
});

test.each([
  ['a syntax error', configWith('labels: [a') + GOOD],
  ['no cluster', configWith('').replace('cluster: prod', '') + GOOD],
  ['an unknown top-level key', `poolz: 1\n${configWith('min: 11')}${GOOD}`],
  ['an unknown key in the defaults', configWith('', 'lables: [a]') + GOOD],
  ['a default of the wrong form', configWith('min: 1', 'min: few') + GOOD],
  ['a problem in every pool', `${configWith('min: 11')}  q: { maks: 1 }\n`],
])('with %s, the whole file is still refused', (_, yaml) => {
  const problems = problemsOf(yaml, {}, loadValid);
  expect(problems).not.toEqual([]);
  expect(problems).toEqual(problemsOf(yaml));
});

test('a valid config refuses no pool, even if it has none', () => {
  for (const yaml of [configWith(''), 'cluster: prod\npools: {}']) {
    expect(loadValid(write(yaml)).refusedPools).toEqual([]);
  }
});
