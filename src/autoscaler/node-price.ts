import type { FleetState } from '../fleet/context.ts';
import { FleetError } from '../fleet/errors.ts';
import type { NodeRef } from '../fleet/sync/node-index.ts';
import { purchaseOf, serverPrice } from '../hetzner/prices.ts';
import { INSTANCE_TYPE_LABEL, POOL_LABEL, REGION_LABEL, type Labels } from '../pools/labels.ts';
import { machineFor } from './instance-id.ts';

/**
 * The autoscaler's price expander renames templates (`priceBased.BestOptions`, all versions), so a
 * Node is priced by its labels where it has them. Tested in autoscaler-fit.test.ts.
 */
export function nodePrice(
  { name, providerID, labels }: NodeRef & { readonly labels: Labels },
  duration: number,
  { catalog, pools, store }: FleetState,
): number {
  const server = machineFor(providerID, store)?.server;
  const ipv4 = pools.get(labels[POOL_LABEL] ?? '')?.plan.pool.publicIPv4 ?? true;
  const [serverType, location] = [labels[INSTANCE_TYPE_LABEL], labels[REGION_LABEL]];
  const purchase =
    serverType && location ? { serverType, location, ipv4 } : server && purchaseOf(server);
  const price = purchase && serverPrice(catalog, purchase, duration);
  if (price !== undefined) return price;
  throw new FleetError('notFound', `Hetzner has no price for node "${name}"`);
}
