// The lowest monthly cost at which servers can cover a sum of requests. It ignores how pods pack.
import { memoryParser as parseQuantity } from 'k8s-resource-parser';
import { resourcesOf } from './real-node.ts';
import { DAEMON_REQUESTS, type Requests, type Workload } from './workloads.ts';

/** A server type at one location, with its Node's allocatable. */
export interface PricedType extends Requests {
  readonly name: string;
  readonly monthlyCost: number;
}

const IPV4_MONTHLY_PRICE = 0.5;

/** The net list price of a simulated server, with its primary IPv4. */
export const getMonthlyCost = ({ type, location }): number =>
  type.offerings.find((offering) => offering.location.name === location.name).monthlyPrice +
  IPV4_MONTHLY_PRICE;

/** The x86 types that the simulated `project` has in stock at `locationName`. */
export function listPricedTypes(project, locationName = 'fsn1') {
  return project.serverTypes.flatMap((type) => {
    const offering = type.offerings.find(({ location }) => location.name === locationName);
    const isInStock = offering?.remaining > 0 && offering.retiresAt === undefined;
    if (type.architecture !== 'x86' || !isInStock) return [];
    const { cpu, memory } = resourcesOf({ type }, {}).allocatable;
    return {
      name: type.name,
      isDedicated: type.isDedicated,
      monthlyCost: getMonthlyCost({ type, location: offering.location }),
      cpuMillis: Math.round(parseQuantity(cpu) * 1000),
      memoryMiB: parseQuantity(memory) / 2 ** 20,
    };
  });
}

/**
 * The monthly cost of the cheapest set of servers whose summed allocatable, less `daemonRequests`
 * on each, covers the summed requests of `workloads`. It is exact, by branch and bound.
 */
export function computeLowerBound(
  workloads: readonly Workload[],
  pricedTypes: readonly PricedType[],
  daemonRequests = DAEMON_REQUESTS,
): number {
  const sumRequests = (resource: keyof Requests) =>
    workloads.reduce((total, workload) => total + workload.replicas * workload[resource], 0);
  const [totalCpu, totalMemory] = [sumRequests('cpuMillis'), sumRequests('memoryMiB')];
  const getRelaxedCost = ({ cost, cpu, memory }) =>
    cost * Math.max(totalCpu / cpu, totalMemory / memory);
  // The most economical type comes first, so that the first solution prunes most branches.
  const types = pricedTypes
    .map(({ monthlyCost, cpuMillis, memoryMiB }) => ({
      cost: monthlyCost,
      cpu: cpuMillis - daemonRequests.cpuMillis,
      memory: memoryMiB - daemonRequests.memoryMiB,
    }))
    .filter(({ cpu, memory }) => cpu > 0 && memory > 0)
    .toSorted((a, b) => getRelaxedCost(a) - getRelaxedCost(b));
  // The lowest unit prices among the types from each index on.
  const unitPrices = types.map((_, index) => ({
    cpu: Math.min(...types.slice(index).map(({ cost, cpu }) => cost / cpu)),
    memory: Math.min(...types.slice(index).map(({ cost, memory }) => cost / memory)),
  }));

  let lowestCost = Infinity;
  const searchCounts = (index: number, cost: number, cpu: number, memory: number): void => {
    if (cpu <= 0 && memory <= 0) return void (lowestCost = Math.min(lowestCost, cost));
    if (index === types.length) return;
    const [type, prices] = [types[index], unitPrices[index]];
    if (cost + Math.max(cpu * prices.cpu, memory * prices.memory) >= lowestCost) return;
    const maxCount = Math.ceil(Math.max(cpu / type.cpu, memory / type.memory));
    for (let count = maxCount; count >= 0; count--) {
      const remaining = [cpu - count * type.cpu, memory - count * type.memory] as const;
      searchCounts(index + 1, cost + count * type.cost, ...remaining);
    }
  };
  searchCounts(0, 0, totalCpu, totalMemory);
  return lowestCost;
}
