import { distributeNodes } from '../pools/spread.ts';
import { costOfWork, isCoveredBy, type Candidate } from './candidate.ts';

/** By a pod's UID: in how many rankings that had new pods it has been pending. */
export type Waits = ReadonlyMap<string, number>;

export interface Ranking {
  /** Several are equally good, and the autoscaler's next expander chooses among them. */
  readonly best: readonly Candidate[];
  readonly reason: string;
  /** For the next ranking. */
  readonly waits: Waits;
}

/**
 * In rankings. The autoscaler makes one scale-up a loop, so a stream of pods that fit a better group
 * would keep another pod waiting for ever. Serving it at once would take the stream to its group.
 */
export const LONGEST_WAIT = 5;

function lowest<T>(items: readonly T[], scoreOf: (item: T) => number): T[] {
  const scores = items.map(scoreOf);
  const least = scores.reduce((a, b) => Math.min(a, b), Infinity);
  return items.filter((_, index) => scores[index] === least);
}

/** Those that place one of the pods that have waited the longest, once that is too long. */
function mostOverdue(candidates: readonly Candidate[], waits: Waits): Candidate[] {
  return lowest(
    candidates,
    ({ pods }) =>
      -pods.reduce((most, { uid }) => Math.max(most, waits.get(uid) ?? 0), LONGEST_WAIT - 1),
  );
}

function cheapest(candidates: readonly Candidate[]): Candidate[] {
  const worthwhile = candidates.filter(
    (one) => !candidates.some((other) => isCoveredBy(one, other)),
  );
  return lowest(worthwhile, costOfWork);
}

function choiceOfEachPool(candidates: readonly Candidate[]): Candidate[] {
  return [...new Set(candidates.map(({ pool }) => pool.name))].flatMap((name) => {
    const own = lowest(
      candidates.filter(({ pool }) => pool.name === name),
      ({ locationNodeCount = 0 }) => locationNodeCount,
    );
    const eligible = own[0]?.pool.pick === 'cheapest' ? cheapest(own) : own;
    return lowest(eligible, ({ preference }) => preference);
  });
}

/**
 * How many of its nodes `chosen` buys under `spread`. The autoscaler scales up one group a loop, so
 * the rest are left to the other locations in which some of its pods fit.
 */
export function getLocationShare(chosen: Candidate, candidates: readonly Candidate[]): number {
  const uids = new Set(chosen.pods.map(({ uid }) => uid));
  const alternatives = candidates.filter(
    ({ pool, pods }) => pool.name === chosen.pool.name && pods.some(({ uid }) => uids.has(uid)),
  );
  const counts = new Map(
    [chosen, ...alternatives].map((each) => [each.location, each.locationNodeCount ?? 0]),
  );
  const shares = distributeNodes(chosen.nodeCount, [...counts.keys()], counts);
  return Math.max(1, shares.get(chosen.location) ?? 0);
}

/** Each rule chooses among what the rules before it have left. */
const RULES: [string, (candidates: readonly Candidate[], waits: Waits) => Candidate[]][] = [
  ['it places a pod that has waited too long', mostOverdue],
  ['its pool has the highest priority', (all) => lowest(all, ({ pool }) => -pool.priority)],
  ["it is its pool's pick", choiceOfEachPool],
  ['it costs the least for what its pods request', cheapest],
];

/** Chooses the scale-up to make. `best` is empty only if `candidates` is. */
export function rank(candidates: readonly Candidate[], waits: Waits = new Map()): Ranking {
  let best = candidates;
  const reasons: string[] = [];
  for (const [reason, choose] of RULES) {
    const left = choose(best, waits);
    if (left.length < best.length) reasons.push(reason);
    best = left;
  }
  const uids = candidates.flatMap(({ pods }) => pods.map(({ uid }) => uid));
  // Retries after a stock-out keep nobody waiting, and must not make the next pods follow this one.
  const waited = uids.every((uid) => waits.has(uid)) ? 0 : 1;
  const next = new Map(uids.map((uid) => [uid, (waits.get(uid) ?? 0) + waited]));
  return { best, reason: reasons.join(', and ') || 'no other option is better', waits: next };
}
