import type { PoolState } from '../../fleet/state/pool.ts';
import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import type { DisruptionCommand, PoolNode } from '../types.ts';

/** Servers to remove, and offerings to buy in their place. */
export interface Exchange {
  readonly candidates: readonly PoolNode[];
  readonly offerings: readonly ResolvedOffering[];
}

export function toCommand(
  reason: DisruptionCommand['reason'],
  { candidates, offerings }: Exchange,
  pool: PoolState,
): DisruptionCommand {
  const replacements = offerings.map((offering) => ({ kind: 'purchase', offering }) as const);
  return { reason, pool, candidates, replacements };
}

export function getExchangeKey({ candidates, offerings }: Exchange): string {
  const names = [
    ...candidates.map(({ node }) => node.name),
    ...offerings.map(({ groupId }) => groupId),
  ];
  return names.sort().join();
}
