// What Talos' WorkloadResourceConfig and CPUPartitionConfig documents do to a kubelet's allocatable.

/** An amount, or a percentage of the memory that is left after `reservedBytes`. */
export type MemoryLimit =
  { readonly bytes: number } | { readonly percent: number; readonly reservedBytes: number };

export interface ResourcePolicy {
  /** Present with a WorkloadResourceConfig. Talos then fills in `systemReserved.memory` itself. */
  readonly memory?: {
    /** What it fills in, unless there is a `podLimit` or a flag replaces the whole map. */
    readonly systemReserved?: string;
    readonly podLimit?: MemoryLimit;
  };
  readonly cpu?: {
    /** The number of CPUs in `kubepods.cpus`. It replaces every CPU reservation. */
    readonly podCores?: number;
    /** With fewer cores, Talos does not start the kubelet. */
    readonly minCores: number;
  };
}

/** In millicores and bytes. */
interface Capacity {
  readonly cpu: number;
  readonly memory: number;
}

/** What pods get before the eviction threshold, for each resource that the policy limits. */
export function getPodLimits(
  { cpu, memory }: ResourcePolicy,
  capacity: Capacity,
): Partial<Capacity> {
  return {
    cpu: cpu?.podCores && cpu.podCores * 1000,
    memory: memory?.podLimit && resolveMemoryLimit(memory.podLimit, capacity.memory),
  };
}

function resolveMemoryLimit(limit: MemoryLimit, capacityBytes: number): number {
  if ('bytes' in limit) return limit.bytes;
  return Math.floor(((capacityBytes - limit.reservedBytes) * limit.percent) / 100);
}

/** Why Talos would not start the kubelet on a server with this capacity, if so. */
export function findCapacityConflict(
  policy: ResourcePolicy,
  capacity: Capacity,
): string | undefined {
  if (policy.cpu && policy.cpu.minCores * 1000 > capacity.cpu) {
    return `CPUPartitionConfig needs at least ${policy.cpu.minCores} cores`;
  }
  if ((getPodLimits(policy, capacity).memory ?? 0) > capacity.memory) {
    return "WorkloadResourceConfig's kubepods.memory.limit is above the server's memory";
  }
  return undefined;
}
