const MAX_CACHE_SIZE = 10_000;

/**
 * Memoizes `convert` by the JSON of its input, so that the replicas of a workload share one result.
 * Equal inputs may still give distinct results, since a full cache is cleared.
 */
export function createInterner<I, O>(convert: (input: I) => O): (input: I) => O {
  const cache = new Map<string, O>();
  return (input) => {
    if (cache.size >= MAX_CACHE_SIZE) cache.clear();
    return cache.getOrInsertComputed(JSON.stringify(input), () => convert(input));
  };
}
