// Summed resources, by which the search discards most commands without a simulation.
import type { NodeInfo } from '../../scheduling/node-info.ts';
import type { PodInfo } from '../../scheduling/pod-info.ts';

export interface Capacity {
  readonly cpu: number;
  readonly memory: number;
  readonly pods: number;
}

export const NO_CAPACITY: Capacity = { cpu: 0, memory: 0, pods: 0 };

/** `a + factor * b` */
export function addCapacity(a: Capacity, b: Capacity, factor = 1): Capacity {
  return {
    cpu: a.cpu + factor * b.cpu,
    memory: a.memory + factor * b.memory,
    pods: a.pods + factor * b.pods,
  };
}

export function sumCapacities(items: readonly Capacity[]): Capacity {
  return items.reduce((sum, item) => addCapacity(sum, item), NO_CAPACITY);
}

/** Applies `select`, such as `Math.max`, to each resource. */
export function combineCapacities(
  select: (a: number, b: number) => number,
  first: Capacity,
  others: readonly Capacity[],
): Capacity {
  return others.reduce(
    (a, b) => ({
      cpu: select(a.cpu, b.cpu),
      memory: select(a.memory, b.memory),
      pods: select(a.pods, b.pods),
    }),
    first,
  );
}

export function coversDemand(capacity: Capacity, demand: Capacity): boolean {
  return (
    capacity.cpu >= demand.cpu && capacity.memory >= demand.memory && capacity.pods >= demand.pods
  );
}

/** The larger of the shares of CPU and of memory. */
export function getDominantShare(part: Capacity, total: Capacity): number {
  return Math.max(part.cpu / (total.cpu || 1), part.memory / (total.memory || 1));
}

export function getPodDemand({ requests }: PodInfo): Capacity {
  return { cpu: requests.get('cpu') ?? 0, memory: requests.get('memory') ?? 0, pods: 1 };
}

export function getFreeCapacity({ node, pods, requested }: NodeInfo): Capacity {
  if (node.cordoned) return NO_CAPACITY;
  const { cpu = 0, memory = 0, pods: maxPods = 0 } = node.allocatable;
  return {
    cpu: cpu - (requested.get('cpu') ?? 0),
    memory: memory - (requested.get('memory') ?? 0),
    pods: maxPods - pods.length,
  };
}
