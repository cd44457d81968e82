// Reads the WorkloadResourceConfig and CPUPartitionConfig documents of Talos 1.15.
import { z } from 'zod';
import { MAP_FLAGS } from '../pools/kubelet.ts';
import type { KubeletSettings } from '../pools/pool.ts';
import type { MemoryLimit, ResourcePolicy } from '../pools/resource-policy.ts';
import { UserDataError, parseAs } from './error.ts';

const MEBIBYTE = 1024 ** 2;
const DEFAULT_RESERVED_BYTES = 384 * MEBIBYTE;
const MAX_CPU_INDEX = 9999;

/** As Go's `humanize` reads a size: `2GiB`, `2Gi`, `2 gb`, `1,024M` or a number of bytes. */
const BYTE_SIZE = /^(\d[\d,]*\.?\d*|\.\d+)\s*(?:([kmgtpe])(i)?)?b?$/i;

function parseByteSize(text: string): number {
  const [, amount = '', prefix = ' ', isBinary] = BYTE_SIZE.exec(text) ?? [];
  const unit = (isBinary ? 1024 : 1000) ** ' kmgtpe'.indexOf(prefix.toLowerCase());
  return Math.floor(Number(amount.replaceAll(',', '')) * unit);
}

/** Expands a list such as `0-1,4`. */
function parseCpuList(text: string): Set<number> {
  const indexes = new Set<number>();
  for (const range of new Set(text.split(','))) {
    const [first = 0, last = first] = range.split('-').map(Number);
    for (let index = first; index <= Math.min(last, MAX_CPU_INDEX); index++) indexes.add(index);
  }
  return indexes;
}

const scalar = z.coerce.string().trim();
const byteSize = scalar.regex(BYTE_SIZE, 'expected a size such as 2GiB').transform(parseByteSize);
const percentage = scalar.regex(/^([1-9]\d?|100)%$/).transform((text) => Number.parseInt(text));
const memoryLimit = z.union(
  [byteSize.transform((bytes) => ({ bytes })), percentage.transform((percent) => ({ percent }))],
  'expected a size such as 2GiB, or a whole percentage',
);
const workloadSchema = z.object({
  reserved: z.object({ memory: byteSize.nullish() }).nullish(),
  kubepods: z.object({ memory: z.object({ limit: memoryLimit }) }).nullish(),
});

const cpuList = scalar
  .max(1000)
  .regex(/^\d+(-\d+)?(\s*,\s*\d+(-\d+)?)*$/, 'expected a CPU list such as 0-1,4')
  .transform(parseCpuList);
const cpuRoot = z.object({ cpus: cpuList }).nullish();
const partitionSchema = z.object({
  init: cpuRoot,
  system: cpuRoot,
  podruntime: cpuRoot,
  kubepods: cpuRoot,
  taloscontainers: cpuRoot,
  virtualMachines: cpuRoot,
});

/** `hasSystemReservedFlag`: the kubelet's flag replaces the map that Talos fills in. */
export function readMemoryPolicy(
  document: unknown,
  hasSystemReservedFlag: boolean,
): ResourcePolicy['memory'] {
  const what = "the Talos config's WorkloadResourceConfig";
  const { reserved, kubepods } = parseAs(workloadSchema, document, what);
  const reservedBytes = reserved?.memory ?? DEFAULT_RESERVED_BYTES;
  if (kubepods) {
    const { limit } = kubepods.memory;
    const podLimit: MemoryLimit = 'percent' in limit ? { ...limit, reservedBytes } : limit;
    return { podLimit };
  }
  if (hasSystemReservedFlag) return {};
  const mebibytes = reservedBytes / MEBIBYTE;
  return { systemReserved: Number.isInteger(mebibytes) ? `${mebibytes}Mi` : `${reservedBytes}` };
}

export function readCpuPolicy(document: unknown): ResourcePolicy['cpu'] {
  const roots = parseAs(partitionSchema, document, "the Talos config's CPUPartitionConfig");
  const indexes = Object.values(roots).flatMap((root) => [...(root?.cpus ?? [])]);
  const podCores = roots.kubepods?.cpus.size;
  // Every listed CPU must exist, and one must stay outside `kubepods`.
  return { podCores, minCores: Math.max(podCores ?? 0, ...indexes) + 1 };
}

/** The names of the memory reservations, which Talos refuses beside a memory limit. */
export function listMemoryReservations(settings: KubeletSettings): string[] {
  return MAP_FLAGS.filter(([name]) => 'memory' in settings[name]).map(([name]) => `${name}.memory`);
}

/** `conflicts` names the settings that Talos refuses beside `kubepods.memory.limit`. */
export function refuseLimitConflicts(policy: ResourcePolicy, conflicts: readonly string[]): void {
  if (!policy.memory?.podLimit || conflicts.length === 0) return;
  throw new UserDataError(
    `Talos refuses WorkloadResourceConfig's \`kubepods.memory.limit\` together with ${conflicts.join(' and ')}, so no server would join: remove one of them`,
  );
}
