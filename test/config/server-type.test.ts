import { describe, expect, it } from 'vitest';
import { loadConfig } from '../../src/config/load.ts';
import { priorityConfigMap } from '../../src/config/priorities.ts';
import { offeringsOf } from '../../src/pools/offerings.ts';
import { writeConfig } from '../support/cli.ts';

const DEFAULTS = '{max: 3, location: fsn1, image: debian-13, bootstrap: custom, userData: x}';
const loadPool = (keys) =>
  loadConfig(writeConfig(`cluster: c\ndefaults: ${DEFAULTS}\npools:\n  web: {${keys}}\n`)).config
    .pools[0];

describe('serverType by requirement', () => {
  it.each([
    ['{minCores: 32}', ['ccx53', 'ccx63']],
    ['{maxCores: 1}', ['cpx02', 'cpx12']],
    ['{architecture: arm64, minMemory: 16Gi}', ['cax31', 'cax41']],
    [
      '{architecture: [amd64, arm64], minMemory: 4GB, maxMemory: 4096Mi}',
      ['cx23', 'cax11', 'cpx22'],
    ],
    ['{cpuType: dedicated, maxCores: 4}', ['ccx13', 'ccx23']],
    ['{cpuType: shared, minDisk: 480G, exclude: CPX62}', ['cpx52']],
  ])('%s matches %j in the built-in table', (requirements, expected) => {
    const offerings = offeringsOf(loadPool(`serverType: ${requirements}`));
    expect(offerings.map(({ serverType }) => serverType)).toEqual(expected);
  });

  it('makes cheapest the default pick', () => {
    const picks = ['serverType: {}', 'serverType: {}, pick: first', 'serverType: cx23'].map(
      (keys) => loadPool(keys).pick,
    );
    expect(picks).toEqual(['cheapest', 'first', 'first']);
  });

  it('has one pattern in the priority ConfigMap, which matches a type that is yet to come', () => {
    expect(priorityConfigMap([loadPool('serverType: {}')], 'a')).toMatch(/1000:\n +- \^web\/\n$/);
  });
});

it.each([
  ['serverType: {minMemory: 8}', /serverType\.minMemory: Write a size above zero with its unit/],
  ['serverType: {maxMemory: 0Gi}', /serverType\.maxMemory: Write a size above zero/],
  ['serverType: {minCore: 2}', /serverType\.minCore: Unknown key\. Did you mean minCores\?/],
  ['serverType: {architecture: x86}', /serverType\.architecture: Write amd64 or arm64/],
  ['serverType: {minCores: 8, maxCores: 4}', /serverType\.minCores: It is above maxCores/],
  ['serverType: {architecture: arm64}, image: {amd64: a}', /has arm64\. Name an image for it/],
  ['serverType: [cx23, {minCores: 2}]', /serverType.*Write a server type such as cx23/],
  ['serverType: cx23, maxMonthlyCost: 400 EUR', /maxMonthlyCost: Write an amount above zero/],
  ['serverType: cx23, maxMonthlyCost: 0', /maxMonthlyCost: Write an amount above zero/],
  ['serverType: cx23, spread: true', /spread: Write location/],
])('refuses %s', (keys, expected) => {
  expect(() => loadPool(keys)).toThrow(expected);
});
