import type { Pool } from './pool.ts';
import { PUBLISHED_TYPES, type ListedType } from './published-types.ts';
import { meetsRequirements } from './requirements.ts';

/** One server type in one location. The autoscaler sees each as a node group. */
export interface Offering {
  readonly groupId: string;
  readonly serverType: string;
  readonly location: string;
}

/**
 * Most preferred first: the first type in every location, then the second type. A pool by
 * requirement has those of `types` that meet its requirements, in that order.
 */
export function offeringsOf(
  pool: Pool,
  types: readonly ListedType[] = PUBLISHED_TYPES,
): Offering[] {
  const { requirements } = pool;
  const single = pool.serverTypes.length === 1 && pool.locations.length === 1;
  const listOfferings = (serverType: string, soldIn = pool.locations): Offering[] =>
    pool.locations
      .filter((location) => soldIn.includes(location))
      .map((location) => ({
        groupId: single ? pool.name : `${pool.name}/${serverType}/${location}`,
        serverType,
        location,
      }));
  if (!requirements) return pool.serverTypes.flatMap((name) => listOfferings(name));
  const matching = types.filter((type) => meetsRequirements(type, requirements));
  return [...new Map(matching.map((type) => [type.name, type])).values()].flatMap(
    ({ name, locations }) => listOfferings(name, locations),
  );
}

/** The group of a pool's servers of an older shape. It only shrinks. */
export function outdatedGroupId(pool: string): string {
  return `${pool}/outdated`;
}

export function poolOfGroup(groupId: string): string {
  return groupId.replace(/\/.*/s, '');
}
