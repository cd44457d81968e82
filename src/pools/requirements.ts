// `serverType` as requirements. All sizes are the advertised ones.
import type { Hardware } from './capacity.ts';
import type { ServerTypeRequirements } from './pool.ts';

const NEAREST_TYPE_COUNT = 3;

const BOUNDS = [
  { key: 'minCores', size: 'cores', unit: '', isMinimum: true },
  { key: 'maxCores', size: 'cores', unit: '', isMinimum: false },
  { key: 'minMemory', size: 'memoryGb', unit: 'Gi', isMinimum: true },
  { key: 'maxMemory', size: 'memoryGb', unit: 'Gi', isMinimum: false },
  { key: 'minDisk', size: 'diskGb', unit: 'Gi', isMinimum: true },
] as const;

interface Mismatch {
  readonly key: keyof ServerTypeRequirements;
  /** 1 for a wrong kind. For a size, 1 for each factor of two. */
  readonly distance: number;
}

function listMismatches(type: Hardware, requirements: ServerTypeRequirements): Mismatch[] {
  const { architecture, cpuType = type.cpuType, exclude } = requirements;
  const mismatches: Mismatch[] = [];
  if (!architecture.includes(type.architecture))
    mismatches.push({ key: 'architecture', distance: 1 });
  if (cpuType !== type.cpuType) mismatches.push({ key: 'cpuType', distance: 1 });
  if (exclude.includes(type.name)) mismatches.push({ key: 'exclude', distance: 1 });
  for (const { key, size, isMinimum } of BOUNDS) {
    const bound = requirements[key];
    if (bound === undefined || (isMinimum ? type[size] >= bound : type[size] <= bound)) continue;
    mismatches.push({ key, distance: Math.abs(Math.log2(type[size] / bound)) });
  }
  return mismatches;
}

export function meetsRequirements(type: Hardware, requirements: ServerTypeRequirements): boolean {
  return listMismatches(type, requirements).length === 0;
}

export function isAtLeastAsLarge(type: Hardware, other: Hardware): boolean {
  return (
    type.cores >= other.cores && type.memoryGb >= other.memoryGb && type.diskGb >= other.diskGb
  );
}

/** As they would be written in a config, without the braces. */
export function formatRequirements(requirements: ServerTypeRequirements): string {
  const { architecture, cpuType, exclude } = requirements;
  const formatList = (items: readonly string[]): string =>
    items.length === 1 ? items.join() : `[${items.join(', ')}]`;
  return [
    `architecture: ${formatList(architecture)}`,
    ...(cpuType ? [`cpuType: ${cpuType}`] : []),
    ...BOUNDS.flatMap(({ key, unit }) =>
      requirements[key] === undefined ? [] : `${key}: ${requirements[key]}${unit}`,
    ),
    ...(exclude.length > 0 ? [`exclude: ${formatList(exclude)}`] : []),
  ].join(', ');
}

/** The error for requirements that none of `soldTypes`, the types sold in `locations`, meets. */
export function describeNoMatch(
  requirements: ServerTypeRequirements,
  locations: readonly string[],
  soldTypes: readonly Hardware[],
): string {
  const nearestTypes = soldTypes
    .map((type) => {
      const mismatches = listMismatches(type, requirements);
      return { type, mismatches, distance: mismatches.reduce((sum, m) => sum + m.distance, 0) };
    })
    .sort((a, b) => a.distance - b.distance)
    .slice(0, NEAREST_TYPE_COUNT)
    .map(({ type: { name, cores, memoryGb, diskGb }, mismatches }) => {
      const keys = mismatches.map(({ key }) => key).join(' and ');
      return `${name} (${cores} cores, ${memoryGb} GB memory, ${diskGb} GB disk; fails ${keys})`;
    });
  const problem = `no server type in ${locations.join(' or ')} meets serverType {${formatRequirements(requirements)}}`;
  return nearestTypes.length > 0 ? `${problem}. Nearest: ${nearestTypes.join(', ')}` : problem;
}
