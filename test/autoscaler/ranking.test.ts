import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { LONGEST_WAIT, rank } from '../../src/autoscaler/ranking.ts';
import { GIBIBYTE } from '../../src/pools/capacity.ts';

const pod = (uid, cores, gibibytes = 2 * cores) => ({
  uid,
  requests: { cpu: 1000 * cores, memory: gibibytes * GIBIBYTE },
});
const allocatable = pod('node', 8).requests;
const option = (name, hourlyPrice, nodeCount, pods) => ({
  allocatable,
  groupId: name,
  pool: { name, priority: 0, pick: 'first' },
  preference: 0,
  hourlyPrice,
  nodeCount,
  pods,
});
const idsOf = ({ best }) => best.map(({ groupId }) => groupId).sort();
const smallPods = (prefix) => Array.from({ length: 8 }, (_, i) => pod(`${prefix}${i}`, 0.5));

const PODS = [pod('a', 0, 0), pod('b', 0.1, 3), pod('c', 1.5, 1), pod('d', 3), pod('e', 7)];
const anyPool = fc.record({
  priority: fc.integer({ min: -1, max: 1 }),
  pick: fc.constantFrom('first', 'cheapest'),
  offerings: fc.array(
    fc.record({
      hourlyPrice: fc.option(fc.integer({ min: 1, max: 50 }), { nil: undefined }),
      nodeCount: fc.integer({ min: 1, max: 4 }),
      pods: fc.subarray(PODS, { minLength: 1 }),
    }),
    { minLength: 1, maxLength: 4 },
  ),
});
const anyCandidates = fc.array(anyPool, { minLength: 1, maxLength: 4 }).map((pools) =>
  pools.flatMap(({ offerings, ...pool }, index) =>
    offerings.map((offering, preference) => ({
      ...offering,
      allocatable,
      groupId: `${index}/${preference}`,
      pool: { ...pool, name: String(index) },
      preference,
    })),
  ),
);
const always = (check) => fc.assert(fc.property(anyCandidates, check), { seed: 13, numRuns: 500 });

test('something wins, from the highest priority, and at most one offering of a pool', () =>
  always((candidates) => {
    const { best } = rank(candidates);
    const top = Math.max(...candidates.map(({ pool }) => pool.priority));
    expect(new Set(best.map(({ pool }) => pool.priority))).toEqual(new Set([top]));
    expect(new Set(best.map(({ pool }) => pool.name)).size).toBe(best.length);
  }));

test('under pick: first, and with no prices at all, the order of preference holds', () =>
  always((candidates) => {
    const unpriced = candidates.map((candidate) => ({ ...candidate, hourlyPrice: undefined }));
    const byOrder = rank(candidates).best.filter(({ pool }) => pool.pick === 'first');
    for (const { preference } of [...byOrder, ...rank(unpriced).best]) expect(preference).toBe(0);
  }));

test('no winner costs more than an eligible option that places all of its pods', () =>
  always((candidates) => {
    const costOf = ({ hourlyPrice = Infinity, nodeCount }) => hourlyPrice * nodeCount;
    for (const winner of rank(candidates).best) {
      const rivals = candidates
        .filter(({ pool }) => pool.priority === winner.pool.priority)
        .filter(({ pool, preference }) =>
          pool.pick === 'first' ? preference === 0 : pool.name === winner.pool.name,
        )
        .filter(({ pods }) => winner.pods.every((each) => pods.includes(each)));
      expect(Math.min(...rivals.map(costOf))).toBe(costOf(winner));
    }
  }));

test('the order of options and of pods does not matter', () =>
  always((candidates) => {
    const reversed = candidates.map((each) => ({ ...each, pods: each.pods.toReversed() }));
    expect(idsOf(rank(reversed.toReversed()))).toEqual(idsOf(rank(candidates)));
  }));

test('pods that have all waited equally long are ranked as new ones are', () =>
  always((candidates) => {
    let ranking = rank(candidates);
    for (let i = 0; i < 2 * LONGEST_WAIT; i++) ranking = rank(candidates, ranking.waits);
    expect(idsOf(ranking)).toEqual(idsOf(rank(candidates)));
  }));

test('pods weigh what they request, not one each', () => {
  const options = [option('small', 2, 2, smallPods('s')), option('large', 7, 1, [pod('l', 8)])];
  expect(idsOf(rank(options))).toEqual(['large']);
});

test('a large pod drags no small ones to a dear type, and a stream of them does not starve it', () => {
  let waits = new Map();
  const choices = Array.from({ length: LONGEST_WAIT + 1 }, (_, loop) => {
    const small = smallPods(`loop${loop}-`);
    const both = [pod('large', 7), ...small];
    const ranking = rank([option('cheap', 1, 2, small), option('dear', 20, 2, both)], waits);
    waits = ranking.waits;
    return idsOf(ranking)[0];
  });
  expect(choices).toEqual([...Array(LONGEST_WAIT).fill('cheap'), 'dear']);
  expect(waits.size).toBe(9);
});

test('nor does a large pod that was chosen again and again, while its types were sold out', () => {
  const large = [pod('large', 7)];
  let waits = new Map();
  for (let i = 0; i < 2 * LONGEST_WAIT; i++)
    ({ waits } = rank([option('dear', 20, 1, large)], waits));
  const small = smallPods('s');
  const options = [option('cheap', 1, 2, small), option('dear', 20, 2, [...large, ...small])];
  expect(idsOf(rank(options, waits))).toEqual(['cheap']);
});

test('small pods that fit beside large ones get no servers of their own', () => {
  const small = smallPods('s');
  const both = [pod('a', 5), pod('b', 5), ...small];
  expect(idsOf(rank([option('cheap', 1, 2, small), option('dear', 20, 2, both)]))).toEqual([
    'dear',
  ]);
});

test('equal options are all left to the next expander', () => {
  const options = ['a', 'b'].map((name) => option(name, 1, 1, PODS));
  expect(idsOf(rank(options))).toEqual(['a', 'b']);
});
