import { memoryParser } from 'k8s-resource-parser';
import type { EffectiveSettings } from './kubelet.ts';
import type { Architecture, CpuType, KubeletSettings } from './pool.ts';
import { findCapacityConflict, getPodLimits } from './resource-policy.ts';

/** A server type, as advertised. */
export interface Hardware {
  readonly name: string;
  readonly architecture: Architecture;
  readonly cpuType?: CpuType;
  readonly cores: number;
  readonly memoryGb: number;
  readonly diskGb: number;
}

const RESOURCE_NAMES = ['cpu', 'memory', 'ephemeral-storage', 'pods'] as const;
type ResourceName = (typeof RESOURCE_NAMES)[number];

/** CPU in millicores, memory and storage in bytes. */
export type Resources = Readonly<Record<ResourceName, number>>;

export const GIBIBYTE = 1024 ** 3;
const DISK_BYTES_PER_GB = 1.024e9;
const FILE_SYSTEM_SHARE = 0.95;

export function mapResources(amount: (name: ResourceName) => number): Resources {
  return Object.fromEntries(RESOURCE_NAMES.map((name) => [name, amount(name)])) as Resources;
}

// The parser is slow, and most Nodes have the same figures.
const parsed = new Map<string, number>();
const MOST_PARSED = 1000;

function parseQuantity(text: string): number {
  if (parsed.size >= MOST_PARSED) parsed.clear();
  const amount = parsed.get(text) ?? memoryParser(text);
  parsed.set(text, amount);
  return amount;
}

/** Reads a Kubernetes resource list, such as a Node's allocatable or a container's requests. */
export function parseResources(quantities: Readonly<Partial<Record<string, string>>>): Resources {
  return mapResources((name) => {
    const text = quantities[name];
    return text ? Math.round(parseQuantity(text) * (name === 'cpu' ? 1000 : 1)) : 0;
  });
}

export function formatResources(resources: Resources): Record<ResourceName, string> {
  return {
    cpu: resources.cpu % 1000 === 0 ? String(resources.cpu / 1000) : `${resources.cpu}m`,
    memory: `${Math.floor(resources.memory / 1024)}Ki`,
    'ephemeral-storage': `${Math.floor(resources['ephemeral-storage'] / 1024)}Ki`,
    pods: String(resources.pods),
  };
}

/**
 * The share of the advertised memory that the kernel reports. Each is 0.5% to 2% under the lowest
 * MemTotal that SpareCores measured on real servers (sc-inspector-data, CC BY-SA 4.0).
 */
function usableMemoryShare(memoryGb: number): number {
  if (memoryGb < 2) return 0.88;
  if (memoryGb < 8) return 0.92;
  return memoryGb < 16 ? 0.935 : 0.945;
}

export function capacityOf(hardware: Hardware, kubelet: Required<KubeletSettings>): Resources {
  return {
    cpu: hardware.cores * 1000,
    memory: Math.floor(hardware.memoryGb * GIBIBYTE * usableMemoryShare(hardware.memoryGb)),
    'ephemeral-storage': Math.floor(hardware.diskGb * DISK_BYTES_PER_GB * FILE_SYSTEM_SHARE),
    pods: kubelet.maxPods,
  };
}

const EVICTION_SIGNALS: Partial<Record<ResourceName, string>> = {
  memory: 'memory.available',
  'ephemeral-storage': 'nodefs.available',
};

export function allocatableOf(capacity: Resources, kubelet: EffectiveSettings): Resources {
  const { policy = {} } = kubelet;
  // The kubelet would not start, so no pod may count on such a server.
  if (findCapacityConflict(policy, capacity)) return mapResources(() => 0);
  const limits: Partial<Resources> = getPodLimits(policy, capacity);
  const kube = parseResources(kubelet.kubeReserved);
  const system = parseResources(kubelet.systemReserved);
  return mapResources((name) => {
    const threshold = kubelet.evictionHard[EVICTION_SIGNALS[name] ?? ''];
    const eviction = threshold ? evictionAmount(threshold, capacity[name]) : 0;
    const unreserved = limits[name] ?? capacity[name] - kube[name] - system[name];
    return Math.max(0, unreserved - Math.ceil(eviction));
  });
}

function evictionAmount(threshold: string, capacity: number): number {
  // The kubelet reads 100% as "this signal is off".
  if (threshold === '100%') return 0;
  return threshold.endsWith('%')
    ? (capacity * Number.parseFloat(threshold)) / 100
    : parseQuantity(threshold);
}
