import type { Logger } from 'pino';
import { countNodesByLocation } from '../fleet/capacity/spread.ts';
import type { FleetState } from '../fleet/context.ts';
import { DURATIONS } from '../fleet/durations.ts';
import { buildNodeTemplate } from '../fleet/node-template.ts';
import type { PoolState } from '../fleet/state/pool.ts';
import { serverPrice } from '../hetzner/prices.ts';
import { GIBIBYTE } from '../pools/capacity.ts';
import { poolOfGroup } from '../pools/offerings.ts';
import type { Candidate, ExpansionOption } from './candidate.ts';
import { getLocationShare, rank, type Waits } from './ranking.ts';

type ExpanderState = Pick<
  FleetState,
  'pools' | 'store' | 'catalog' | 'clock' | 'listDeclaredFeatures'
>;

/** Tells the autoscaler which of its possible scale-ups to make. It changes nothing in the fleet. */
export class Expander {
  #waits?: Waits;
  private readonly state: ExpanderState;
  private readonly scaleUpLimits: Map<string, number>;
  private readonly log: Logger;

  /** `scaleUpLimits` gets, by group id, the most nodes that a chosen group of a spread pool buys. */
  constructor(state: ExpanderState, scaleUpLimits: Map<string, number>, log: Logger) {
    this.scaleUpLimits = scaleUpLimits;
    this.state = state;
    this.log = log;
  }

  /** The ids of the best groups. */
  bestOptions(options: readonly ExpansionOption[]): string[] {
    const candidates = options.flatMap((option) => this.#candidateOf(option) ?? []);
    // An empty reply would rule out every option (`grpcclientstrategy.BestOptions`, 1.36 and 1.37).
    // Tested in expander.test.ts.
    if (candidates.length === 0) return options.map(({ groupId }) => groupId);

    const { best, reason, waits } = rank(candidates, this.#waits);
    this.#waits = waits;
    for (const chosen of best) {
      const { spread, autoscaling } = this.state.pools.get(chosen.pool.name)?.plan.pool ?? {};
      if (!spread || autoscaling?.zeroOrMaxNodeScaling) continue;
      this.scaleUpLimits.set(chosen.groupId, getLocationShare(chosen, candidates));
    }
    const choice = best.map(describe).join(' or ');
    this.log.info({ options: options.length }, `Chose ${choice}: ${reason}`);
    return best.map(({ groupId }) => groupId);
  }

  #candidateOf(option: ExpansionOption): Candidate | undefined {
    const pool = this.state.pools.get(poolOfGroup(option.groupId));
    const offering = pool?.resolved.offerings.find(({ groupId }) => groupId === option.groupId);
    const template = pool && offering && buildNodeTemplate(pool, offering, this.state);
    if (!template) return undefined;
    const { plan, resolved } = pool;
    return {
      ...option,
      pool: plan.pool,
      location: offering.location,
      locationNodeCount: countNodesByLocation(pool, this.state)?.get(offering.location),
      preference: resolved.offerings.indexOf(offering),
      allocatable: template.allocatable,
      expectedGrowth: pool.consolidates ? estimateGrowth(pool, this.state) : undefined,
      hourlyPrice: serverPrice(this.state.catalog, { ...offering, ipv4: plan.pool.publicIPv4 }),
    };
  }
}

/**
 * A pool that has just grown is likely to grow further, and one large server then saves merging
 * several small ones. Only consolidation takes back capacity that stays unused.
 */
function estimateGrowth(
  { name }: PoolState,
  { store, clock }: ExpanderState,
): Candidate['expectedGrowth'] {
  const growth = { cpu: 0, memory: 0 };
  for (const machine of store.ofPool(name)) {
    if (!machine.server || machine.replaces !== undefined) continue;
    if (clock.monotonic() - machine.createdAt > DURATIONS.recentGrowth) continue;
    growth.cpu += machine.server.server_type.cores * 1000;
    growth.memory += machine.server.server_type.memory * GIBIBYTE;
  }
  return growth;
}

function describe({ groupId, nodeCount, pods, hourlyPrice }: Candidate): string {
  const cost =
    hourlyPrice === undefined ? 'no price' : `${(hourlyPrice * nodeCount).toFixed(4)} an hour`;
  return `${nodeCount} of ${groupId} (${cost}) for ${pods.length} pod${pods.length === 1 ? '' : 's'}`;
}
