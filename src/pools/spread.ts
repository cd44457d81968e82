// The arithmetic of `spread: location`.

/** A pool's node count in each location, empty locations included. */
export type LocationCounts = ReadonlyMap<string, number>;

/**
 * How uneven a pool is: the fewest nodes that must change location for all counts to be within 1
 * of each other. `nodeLocations` has one entry for each node. Entries outside `locations` are ignored.
 */
export function measureImbalance(
  locations: readonly string[],
  nodeLocations: Iterable<string>,
): number {
  const counts = [...countLocations(locations, nodeLocations).values()].sort((a, b) => b - a);
  const total = counts.reduce((sum, count) => sum + count, 0);
  const getEvenCount = (index: number): number => Math.ceil((total - index) / counts.length);
  return counts.reduce((sum, count, index) => sum + Math.max(0, count - getEvenCount(index)), 0);
}

export function countLocations(
  locations: readonly string[],
  nodeLocations: Iterable<string>,
): LocationCounts {
  const counts = new Map(locations.map((location) => [location, 0]));
  for (const location of nodeLocations) {
    const count = counts.get(location);
    if (count !== undefined) counts.set(location, count + 1);
  }
  return counts;
}

/** How many of `nodeCount` new nodes each of `locations` gets. On a tie, the earlier one is first. */
export function distributeNodes(
  nodeCount: number,
  locations: readonly string[],
  counts: LocationCounts,
): LocationCounts {
  const added = new Map(locations.map((location) => [location, 0]));
  const getTotal = (location: string): number =>
    (counts.get(location) ?? 0) + (added.get(location) ?? 0);
  for (let index = 0; index < nodeCount && locations.length > 0; index++) {
    const emptiest = locations.reduce((a, b) => (getTotal(b) < getTotal(a) ? b : a));
    added.set(emptiest, (added.get(emptiest) ?? 0) + 1);
  }
  return added;
}

/**
 * The share of `min` that each location keeps in a scale-down. What a location lacks for its share
 * raises the share of the others.
 */
export function getMinimumShare(min: number, counts: LocationCounts): number {
  const ascending = [...counts.values()].sort((a, b) => a - b);
  let remaining = min;
  for (const [index, count] of ascending.entries()) {
    const share = Math.floor(remaining / (ascending.length - index));
    if (count > share) return share;
    remaining -= count;
  }
  return ascending.at(-1) ?? 0;
}
