import { beforeAll, expect, it } from 'vitest';
import { Catalog } from '../../src/hetzner/catalog.ts';
import { podPrice, serverPrice } from '../../src/hetzner/prices.ts';
import { HOUR, MINUTE, systemClock } from '../../src/time/clock.ts';

const price = (price_hourly, price_monthly) => [{ location: 'fsn1', price_hourly, price_monthly }];
const small = { serverType: 'small', location: 'fsn1', ipv4: true };
const catalog = new Catalog(
  {
    serverTypes: async () => [
      { name: 'small', cores: 2, memory: 4, prices: price(0.01, 6) },
      { name: 'dear', cores: 2, memory: 4, prices: price(0.05, 30) },
    ],
    pricing: async () => ({ primary_ips: [{ type: 'ipv4', prices: price(0.001, 0.5) }] }),
  },
  systemClock,
);
beforeAll(() => catalog.update([]));

it.each([
  ['a started hour', MINUTE, 0.011],
  ['an hour', HOUR, 0.011],
  ['a second started hour', HOUR + MINUTE, 0.022],
  ['up to the monthly cap', 700 * HOUR, 6.5],
  ['each month apart', 731 * HOUR, 6.511],
])('bills %s', (_, duration, expected) => {
  expect(serverPrice(catalog, small, duration)).toBeCloseTo(expected, 6);
});

it('leaves out the address of a server without one, and has no price for what is not sold', () => {
  expect(serverPrice(catalog, { ...small, ipv4: false })).toBe(0.01);
  expect(serverPrice(catalog, { ...small, location: 'ash' })).toBeUndefined();
});

it('prices a pod as its share of the cheapest type', () => {
  expect(podPrice(catalog, { cpu: 1000, memory: 2 * 1024 ** 3 }, HOUR)).toBeCloseTo(0.005, 6);
});
