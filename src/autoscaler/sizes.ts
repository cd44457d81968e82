import { distributeNodes, type LocationCounts } from '../pools/spread.ts';

interface GroupSize {
  readonly size: number;
  /** How many machines it could get now. */
  readonly room: number;
  /** Absent for the group of older shapes. */
  readonly location?: string;
}

/** The state of a pool with `spread: location`. */
interface Spread {
  readonly counts?: LocationCounts;
  /** How many nodes each location has beyond its share of `min`. */
  readonly surplus?: LocationCounts;
}

/**
 * Turns a pool's limits into its groups', since the autoscaler checks each group alone
 * (`verifyMinSize`, all versions). Each group shows all of the pool's headroom, and all of its
 * surplus over `min`, so that an idle node goes wherever it is. IncreaseSize and DeleteNodes refuse
 * what the groups would overdraw together. Tested in sizes.test.ts.
 */
export function groupLimits(
  groups: readonly GroupSize[],
  /** The pool's surplus or, below zero, its deficit. */
  balance: number,
  showsHeadroom: boolean,
  spread: Spread = {},
): { minSize: number; maxSize: number }[] {
  const refills = distributeDeficit(groups, Math.max(0, -balance), spread.counts);
  return groups.map((group) => {
    const { size, room, location = '' } = group;
    const surplus = Math.min(Math.max(0, balance), spread.surplus?.get(location) ?? Infinity);
    const minSize = Math.max(0, size - surplus) + (refills.get(group) ?? 0);
    return { minSize, maxSize: Math.max(minSize, size + (showsHeadroom ? room : 0)) };
  });
}

/**
 * `ScaleUpToNodeGroupMinSize` ignores maxSize, so a deficit goes only to groups that can fill it:
 * the first one or, with `counts`, the first one of each location.
 */
function distributeDeficit(
  groups: readonly GroupSize[],
  deficit: number,
  counts?: LocationCounts,
): Map<GroupSize, number> {
  const open = groups.filter(({ room }) => room > 0).slice(0, counts ? undefined : 1);
  const byLocation = new Map<string, GroupSize>();
  for (const group of open) byLocation.getOrInsert(group.location ?? '', group);
  // Any mix of this many is admitted. The next loop asks for the rest.
  const nodeCount = Math.min(deficit, ...byLocation.values().map(({ room }) => room));
  const added = distributeNodes(nodeCount, [...byLocation.keys()], counts ?? new Map());
  return new Map(
    byLocation.entries().map(([location, group]) => [group, added.get(location) ?? 0]),
  );
}
