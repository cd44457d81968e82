import { expect, it } from 'vitest';
import { Simulator } from '../src/simulator/simulator.ts';
import { computeLowerBound, listPricedTypes } from './support/lower-bound.ts';
import { DAEMON_REQUESTS, generateWorkloads } from './support/workloads.ts';

/** Tries every count of every type, with no pruning. */
function searchExhaustively([type, ...otherTypes], cpuMillis, memoryMiB) {
  if (cpuMillis <= 0 && memoryMiB <= 0) return 0;
  if (!type) return Infinity;
  const costWithType =
    type.monthlyCost +
    searchExhaustively(
      [type, ...otherTypes],
      cpuMillis - type.cpuMillis + DAEMON_REQUESTS.cpuMillis,
      memoryMiB - type.memoryMiB + DAEMON_REQUESTS.memoryMiB,
    );
  return Math.min(costWithType, searchExhaustively(otherTypes, cpuMillis, memoryMiB));
}

it.each([
  { stock: 'in stock', typePattern: /^c/ },
  { stock: 'sold out', typePattern: /^c[pc]x/ },
])('the lower bound equals an exhaustive search, with cx $stock', ({ typePattern }) => {
  const types = listPricedTypes(new Simulator().project).filter(({ name }) =>
    typePattern.test(name),
  );
  for (let seed = 1; seed <= 20; seed++) {
    const workloads = generateWorkloads(seed, 6);
    const sumRequests = (resource) =>
      workloads.reduce((total, workload) => total + workload.replicas * workload[resource], 0);
    const expected = searchExhaustively(types, sumRequests('cpuMillis'), sumRequests('memoryMiB'));
    expect(computeLowerBound(workloads, types), `seed ${seed}`).toBeCloseTo(expected, 6);
  }
});
