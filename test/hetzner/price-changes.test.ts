import { expect, it } from 'vitest';
import { mayHaveLowerPrice } from '../../src/hetzner/price-changes.ts';

it.each([
  ['cx23', 'fsn1', '2026-06-14T12:00:00Z', true],
  ['cax11', 'nbg1', '2025-01-01T00:00:00Z', true],
  ['ccx13', 'hel1', '2026-06-14T12:00:00Z', true],
  ['cpx22', 'fsn1', '2026-06-15T23:59:59Z', true],
  ['cpx22', 'fsn1', '2026-06-16T00:00:00Z', false],
  // Ordered before a decrease, so it costs more than the list price.
  ['cpx22', 'hel1', '2026-10-01T00:00:00Z', false],
  ['cx23', 'hel1', '2027-01-01T00:00:00Z', false],
])('a %s in %s, ordered at %s, may have a lower price: %s', (type, location, time, expected) => {
  const server = {
    server_type: { name: type },
    location: { name: location },
    created: Date.parse(time),
  };
  expect(mayHaveLowerPrice(server)).toBe(expected);
});
