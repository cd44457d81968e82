import { expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.ts';
import { writeConfig } from '../support/cli.ts';

const load = (keys) =>
  loadConfig(
    writeConfig(`cluster: prod
defaults: { image: a, location: fsn1, serverType: cx23, bootstrap: k3s, userData: x, max: 1 }
pools: { egress: { network: k8s, ${keys} } }`),
  ).config.pools[0];

test('primaryIPs takes one label selector', () => {
  expect(load('primaryIPs: "use in (a, b),!old"').primaryIPs).toBe('use in (a, b),!old');
});

test.each([
  ['primaryIPs: ""', 'Write one label selector'],
  ['primaryIPs: { use: egress }', 'Write one label selector'],
  ['primaryIPs: use, publicIPv4: false', 'publicIPv4 is false'],
])('%s is refused', (keys, cause) => {
  expect(() => load(keys)).toThrow(new RegExp(`primaryIPs.*${cause}`));
});
