// Which offerings of a pool by requirement could never be the right purchase.
import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import { isAtLeastAsLarge } from '../../pools/requirements.ts';
import { matchesNodeSelector, type Selector } from '../../scheduling/node-selector.ts';
import type { FleetState } from '../context.ts';
import { buildNodeTemplate } from '../node-template.ts';
import type { PoolState } from '../state/pool.ts';

/** Whether `offering` holds all that `other` holds, in the same place, for no more money. */
function canSubstitute(offering: ResolvedOffering, other: ResolvedOffering): boolean {
  const [type, otherType] = [offering.hardware, other.hardware];
  return (
    offering.location === other.location &&
    type !== undefined &&
    type.architecture === otherType?.architecture &&
    isAtLeastAsLarge(type, otherType) &&
    (offering.monthlyPrice ?? Infinity) <= (other.monthlyPrice ?? Infinity)
  );
}

/**
 * The offerings that are not sold, and those for which one of `buyable` can substitute. A pool that
 * lists its types has none. `podSelectors` has the node selectors of each pending pod that names a
 * server type: for such a pod, only an offering that it selects can substitute.
 */
export function findRedundantOfferings(
  pool: PoolState,
  buyable: readonly ResolvedOffering[],
  state: FleetState,
  podSelectors: readonly (readonly Selector[])[] = [],
): Set<ResolvedOffering> {
  if (!pool.plan.pool.requirements) return new Set();
  const { offerings } = pool.resolved;
  const redundant = new Set(offerings);
  const isSelected = (offering: ResolvedOffering, selectors: readonly Selector[]): boolean =>
    selectors.every((selector) => {
      const template = buildNodeTemplate(pool, offering, state);
      return template && matchesNodeSelector(selector, template);
    });

  for (const selectors of [[], ...podSelectors]) {
    const selected = offerings.filter(
      (each) => each.fault?.kind !== 'not-sold' && isSelected(each, selectors),
    );
    const substitutes = selected.filter((each) => buyable.includes(each));
    for (const offering of selected) {
      // Of two equal offerings, the first buyable one stays.
      const first = substitutes.find(
        (each) => canSubstitute(each, offering) && canSubstitute(offering, each),
      );
      const isDominated = substitutes.some(
        (each) => canSubstitute(each, offering) && !canSubstitute(offering, each),
      );
      if (!isDominated && (first ?? offering) === offering) redundant.delete(offering);
    }
  }
  return redundant;
}
