// The map form of `serverType`.
import { z } from 'zod';
import { ARCHITECTURES, CPU_TYPES, type ServerTypeRequirements } from '../pools/pool.ts';
import * as v from './values.ts';

const MAX_CORES = 10_000;
const MAX_EXCLUDED_TYPES = 200;

export const HETZNER_NAME = /^[A-Za-z0-9][A-Za-z0-9-]{0,30}$/;

const ARCHITECTURE_HINT = `Write ${ARCHITECTURES.join(' or ')}, or both in a list.`;
const architecture = z.enum(ARCHITECTURES, ARCHITECTURE_HINT);

const EXCLUDE_HINT = 'Write a list of server types, such as [cpx62].';
const typeName = v.text(EXCLUDE_HINT, HETZNER_NAME);

// Hetzner advertises whole gigabytes, so 8Gi, 8G and 8GB all mean its "8 GB".
const GIGABYTES_PER_UNIT: Record<string, number> = { Mi: 1 / 1024, Ti: 1024, T: 1000, TB: 1000 };
const SIZE_HINT = 'Write a size above zero with its unit, such as 8Gi.';
const advertisedSize = z
  .string(SIZE_HINT)
  .regex(/^\d{1,9}(\.\d+)?(Mi|[GT][iB]?)$/, SIZE_HINT)
  .transform((text) => parseFloat(text) * (GIGABYTES_PER_UNIT[text.replace(/[\d.]/g, '')] ?? 1))
  .refine((gigabytes) => gigabytes > 0, SIZE_HINT);
const cores = v.wholeNumber(1, MAX_CORES);

export const requirementsSchema = v.fields({
  architecture: z
    .union([architecture, z.array(architecture).min(1, ARCHITECTURE_HINT)], ARCHITECTURE_HINT)
    .nullish()
    .describe('One, or both in a list. Default: `amd64`.'),
  cpuType: z
    .enum(CPU_TYPES, `Write ${CPU_TYPES.join(' or ')}.`)
    .nullish()
    .describe('Default: either.'),
  minCores: cores.nullish().describe('The fewest cores.'),
  maxCores: cores.nullish().describe('The most cores.'),
  minMemory: advertisedSize.nullish().describe('The least advertised memory, such as `8Gi`.'),
  maxMemory: advertisedSize.nullish().describe('The most advertised memory.'),
  minDisk: advertisedSize.nullish().describe('The smallest advertised disk, such as `160Gi`.'),
  exclude: z
    .union([typeName, z.array(typeName).max(MAX_EXCLUDED_TYPES, EXCLUDE_HINT)], EXCLUDE_HINT)
    .nullish()
    .describe('Server types that the pool never buys. Any letter case.'),
});

/** `reportError` takes the key of the requirement at fault. */
export function readRequirements(
  written: z.output<typeof requirementsSchema>,
  reportError: (key: string, message: string) => void,
): ServerTypeRequirements {
  for (const [minKey, maxKey] of [
    ['minCores', 'maxCores'],
    ['minMemory', 'maxMemory'],
  ] as const) {
    if ((written[minKey] ?? 0) <= (written[maxKey] ?? Infinity)) continue;
    reportError(minKey, `It is above ${maxKey}. Lower ${minKey}, or raise ${maxKey}.`);
  }
  return {
    architecture: [...new Set([written.architecture ?? 'amd64'].flat())],
    cpuType: written.cpuType ?? undefined,
    minCores: written.minCores ?? undefined,
    maxCores: written.maxCores ?? undefined,
    minMemory: written.minMemory ?? undefined,
    maxMemory: written.maxMemory ?? undefined,
    minDisk: written.minDisk ?? undefined,
    exclude: [written.exclude ?? []].flat().map((name) => name.toLowerCase()),
  };
}
