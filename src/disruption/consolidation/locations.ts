// In which locations the server types of an exchange are bought.
import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import { countLocations, distributeNodes } from '../../pools/spread.ts';
import type { PoolNode } from '../types.ts';
import type { PoolModel } from './pool-model.ts';
import { getOfferingPrice } from './prices.ts';

/** Whether the pool's limits allow any `purchaseCount` of `offerings` in place of `candidates`. */
export function allowsPurchaseCount(
  candidates: readonly PoolNode[],
  purchaseCount: number,
  offerings: readonly ResolvedOffering[],
  model: PoolModel,
): boolean {
  if (!model.allowsSizeChange(purchaseCount - candidates.length)) return false;
  if (!model.context.poolSnapshot.pool.plan.pool.spread) return true;
  const locations = [...new Set(offerings.map(({ location }) => location))];
  const counts = countLocations(locations, model.listStayingLocations(candidates));
  const added = [...distributeNodes(purchaseCount, locations, counts)];
  return model.keepsSpread(
    candidates,
    added.flatMap(([location, length]) => Array.from({ length }, () => location)),
  );
}

/**
 * The admitted ways to buy `serverTypes` from `offerings`: at the lowest price, and then in the
 * candidates' locations, which their volumes may need. With `spread`, the emptiest location comes first.
 */
export function listPlacements(
  serverTypes: readonly string[],
  candidates: readonly PoolNode[],
  offerings: readonly ResolvedOffering[],
  model: PoolModel,
): ResolvedOffering[][] {
  const { pool } = model.context.poolSnapshot;
  const vacated = [...new Set(candidates.map(({ machine }) => machine.spec.location))];
  const placeTypes = (prefersVacated: boolean): ResolvedOffering[] => {
    const locations = pool.plan.pool.spread ? model.listStayingLocations(candidates) : undefined;
    return serverTypes.flatMap((serverType, index) => {
      const countNodes = ({ location }: ResolvedOffering): number =>
        locations?.filter((each) => each === location).length ?? 0;
      const isElsewhere = ({ location }: ResolvedOffering): number =>
        Number(location !== vacated[index % vacated.length]);
      const [offering] = offerings
        .filter((each) => each.serverType === serverType)
        .sort(
          (a, b) =>
            (prefersVacated ? isElsewhere(a) - isElsewhere(b) : countNodes(a) - countNodes(b)) ||
            getOfferingPrice(a) - getOfferingPrice(b) ||
            isElsewhere(a) - isElsewhere(b),
        );
      if (offering) locations?.push(offering.location);
      return offering ?? [];
    });
  };
  return [placeTypes(false), placeTypes(true)].filter((placed) =>
    model.admitsExchange({ candidates, offerings: placed }),
  );
}
