import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  countLocations,
  distributeNodes,
  getMinimumShare,
  measureImbalance,
} from '../../src/pools/spread.ts';

const LOCATIONS = ['fsn1', 'nbg1', 'hel1'];
const listNodeLocations = (counts) => counts.flatMap((n, index) => Array(n).fill(LOCATIONS[index]));
const toCounts = (counts) => countLocations(LOCATIONS, listNodeLocations(counts));
const anyCounts = fc.array(fc.nat(12), { minLength: 3, maxLength: 3 });

describe('measureImbalance', () => {
  it.each([
    { counts: [0, 0, 0], expected: 0 },
    { counts: [1, 2, 1], expected: 0 },
    { counts: [2, 0, 1], expected: 1 },
    { counts: [0, 3, 0], expected: 2 },
    { counts: [5, 5, 0], expected: 3 },
  ])('is $expected for $counts', ({ counts, expected }) => {
    expect(measureImbalance(LOCATIONS, listNodeLocations(counts))).toBe(expected);
  });

  it('is 0 exactly when all counts are within 1 of each other', async () => {
    await fc.assert(
      fc.property(anyCounts, (counts) => {
        const isEven = Math.max(...counts) - Math.min(...counts) <= 1;
        expect(measureImbalance(LOCATIONS, listNodeLocations(counts)) === 0).toBe(isEven);
      }),
    );
  });

  it('ignores a node outside the locations', () => {
    expect(measureImbalance(LOCATIONS, ['ash', 'ash', 'fsn1'])).toBe(0);
  });
});

it('distributeNodes fills the emptiest locations first', () => {
  const added = distributeNodes(6, LOCATIONS, toCounts([4, 0, 1]));
  expect(Object.fromEntries(added)).toEqual({ fsn1: 0, nbg1: 4, hel1: 2 });
});

it.each([
  { min: 3, counts: [2, 2, 2], expected: 1 },
  { min: 2, counts: [2, 2, 2], expected: 0 },
  { min: 4, counts: [5, 0, 3], expected: 2 },
  { min: 9, counts: [2, 1, 1], expected: 2 },
])('getMinimumShare is $expected for min $min and $counts', ({ min, counts, expected }) => {
  expect(getMinimumShare(min, toCounts(counts))).toBe(expected);
});
