import type { Offering } from '../../pools/offerings.ts';

export interface Findings {
  /** Each of them keeps the pod from growing the pool. */
  readonly reasons: readonly string[];
  /** Each of them might. */
  readonly doubts: readonly string[];
}

/** Best first. */
export const VERDICTS = ['yes', 'maybe', 'no'] as const;

export interface PoolVerdict {
  readonly pool: string;
  /** That of its best offering. */
  readonly verdict: (typeof VERDICTS)[number];
  /** Each begins with the offerings that it concerns, unless it concerns them all. */
  readonly reasons: readonly string[];
}

export interface OfferingFindings extends Findings {
  readonly offering: Offering;
}

/** Of several findings for one offering, such as one for each architecture, the best counts. */
export function computePoolVerdict(
  pool: string,
  findings: readonly OfferingFindings[],
  warnings: readonly string[] = [],
): PoolVerdict {
  const best = new Map<Offering, OfferingFindings>();
  for (const each of findings) {
    const fewest = best.get(each.offering)?.reasons.length ?? Infinity;
    if (each.reasons.length < fewest) best.set(each.offering, each);
  }
  const open = [...best.values()].filter(({ reasons }) => reasons.length === 0);
  const isCertain = open.some(({ doubts }) => doubts.length === 0);

  const concerned = new Map<string, Offering[]>();
  if (open.length < best.size && open.length > 0) {
    concerned.set(
      'the pod fits',
      open.filter(({ doubts }) => doubts.length === 0).map(({ offering }) => offering),
    );
  }
  for (const { offering, reasons, doubts } of best.values()) {
    for (const reason of new Set(reasons.length > 0 ? reasons : doubts)) {
      concerned.getOrInsert(reason, []).push(offering);
    }
  }
  const reasons = [...concerned]
    .filter(([, offerings]) => offerings.length > 0)
    .map(([reason, offerings]) =>
      offerings.length === best.size
        ? reason
        : `${formatOfferingNames(offerings, [...best.keys()])}: ${reason}`,
    );
  if (best.size === 0) reasons.push('no server type meets its serverType');
  return {
    pool,
    verdict: isCertain ? 'yes' : open.length > 0 ? 'maybe' : 'no',
    reasons: [...reasons, ...warnings.map((warning) => `warning: ${warning}`)],
  };
}

/** By server type or by location, where that is exact. */
function formatOfferingNames(some: readonly Offering[], all: readonly Offering[]): string {
  for (const key of ['serverType', 'location'] as const) {
    const names = new Set(some.map((offering) => offering[key]));
    const named = all.filter((offering) => names.has(offering[key]));
    if (named.length === some.length) return [...names].join(', ');
  }
  return some.map(({ serverType, location }) => `${serverType}/${location}`).join(', ');
}
