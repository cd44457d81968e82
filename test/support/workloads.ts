// Deployments for the consolidation benchmarks, as plain data.
import { createRandom } from '../simulation/random.ts';

export interface Requests {
  readonly cpuMillis: number;
  readonly memoryMiB: number;
}

/** A Deployment, with the requests of one of its pods. */
export interface Workload extends Requests {
  readonly name: string;
  readonly replicas: number;
}

/** The requests of the DaemonSet that runs on every Node. */
export const DAEMON_REQUESTS: Requests = { cpuMillis: 150, memoryMiB: 300 };

/** A value's frequency in a list is its weight. Every pod fits a server of 4 cores and 8 GB. */
const REPLICA_COUNTS = [1, 1, 1, 1, 2, 2, 2, 3, 3, 5];
const CPU_MILLIS = [10, 25, 50, 50, 100, 100, 100, 200, 250, 250, 500, 500, 1000, 2000];
const MEMORY_MIB = [64, 128, 128, 256, 256, 512, 512, 512, 768, 1024, 1024, 1536, 2048, 4096];

/** The same `seed` gives the same Deployments on every machine. */
export function generateWorkloads(seed: number, workloadCount = 100): Workload[] {
  const { pick } = createRandom(seed);
  return Array.from({ length: workloadCount }, (_, index) => ({
    name: `app-${index}`,
    replicas: pick(REPLICA_COUNTS),
    cpuMillis: pick(CPU_MILLIS),
    memoryMiB: pick(MEMORY_MIB),
  }));
}

/** Keeps the order. The waves' lengths differ by at most one. */
export function splitIntoWaves(workloads: readonly Workload[], waveCount: number): Workload[][] {
  const getWaveIndex = (_, index: number) => Math.floor((index * waveCount) / workloads.length);
  return [...Map.groupBy(workloads, getWaveIndex).values()];
}

/** The shrink phase deletes every second Deployment. */
export const splitForShrink = (workloads: readonly Workload[]) => ({
  kept: workloads.filter((_, index) => index % 2 === 0),
  deleted: workloads.filter((_, index) => index % 2 === 1),
});
