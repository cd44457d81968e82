// What consolidation would do to a pool if its demand stayed as it is. `status` and `plan` print it.
import type { FleetState } from '../../fleet/context.ts';
import { mayHaveLowerPrice } from '../../hetzner/price-changes.ts';
import type { ClusterView } from '../cluster-view.ts';
import { PlanningContext, Reservations } from '../planning-context.ts';
import type { PoolSnapshot } from '../pool-snapshot.ts';
import type { Blocker, Deferral, DisruptionCommand, PoolNode } from '../types.ts';
import { findNodeBlocker } from '../validate.ts';
import { findConsolidationBlocker } from './availability.ts';
import { removeEmptyNodes } from './empty-nodes.ts';
import { toCommand } from './exchange.ts';
import { PoolModel } from './pool-model.ts';
import { sumMonthlyPrices } from './prices.ts';
import { ExchangeSearch, runToCompletion, type Pausable } from './search.ts';
import { findDemandChange } from './timing.ts';

export interface ForecastStep {
  readonly command: DisruptionCommand;
  readonly monthlySaving: number;
  readonly movedPodCount: number;
}

/** Amounts are net list prices. */
export interface ConsolidationForecast {
  /** In order. Their candidates all exist today. */
  readonly steps: readonly ForecastStep[];
  /** Once the running commands have ended. */
  readonly monthlyCost: number;
  readonly monthlyCostAtRest: number;
  /** False when the search has reached its work limit, so that more may be saved. */
  readonly isComplete: boolean;
  /** Why each of the other nodes stays. */
  readonly keptNodes: ReadonlyMap<PoolNode, Blocker>;
  /** Present while the pool's demand is changing, which delays the steps. */
  readonly wait?: Deferral;
}

/**
 * The commands until the pool is at rest, whether or not it has `underutilized`. It ignores all that
 * only delays one: `consolidateAfter`, `window`, `keepPaidHour` and backoffs. `pools` are all pools,
 * whose running commands have reserved capacity.
 */
export function forecastConsolidation(
  pool: PoolSnapshot,
  pools: readonly PoolSnapshot[],
  view: ClusterView,
  state: FleetState,
): ConsolidationForecast {
  const context = new PlanningContext(pool, view, state, new Reservations(pools, view, state));
  return runToCompletion(computeForecast(context));
}

export function* computeForecast(context: PlanningContext): Pausable<ConsolidationForecast> {
  const { state, view } = context;
  const wait = findDemandChange(context);
  yield;
  const initial = PoolModel.create(context);
  yield;
  const idle = context.listIdleNodes();
  const { removed, model } = removeEmptyNodes(
    idle.filter((node) => !findNodeBlocker(node, 'empty')),
    initial,
  );
  const keptNodes = new Map<PoolNode, Blocker>();
  const eligible = new Set<PoolNode>();
  for (const node of new Set(idle).difference(new Set(removed))) {
    const blocker = findConsolidationBlocker(node, view);
    if (blocker) keptNodes.set(node, blocker);
    else eligible.add(node);
    yield;
  }
  const search = new ExchangeSearch(model, eligible);
  const steps = (yield* search.findExchanges()).map(
    ({ monthlySaving, movedPodCount, ...exchange }) => ({
      command: toCommand('underutilized', exchange, context.poolSnapshot.pool),
      monthlySaving,
      movedPodCount,
    }),
  );
  const leaving = new Set(steps.flatMap(({ command }) => command.candidates));
  for (const node of eligible.difference(leaving))
    keptNodes.set(node, explainKeptNode(node, search));
  const sumPrices = (nodes: readonly PoolNode[]): number =>
    sumMonthlyPrices(
      nodes.map(({ machine }) => machine),
      state,
    );
  if (removed.length > 0) {
    const command = toCommand(
      'empty',
      { candidates: removed, offerings: [] },
      context.poolSnapshot.pool,
    );
    steps.unshift({ command, monthlySaving: sumPrices(removed), movedPodCount: 0 });
  }
  // The model counts no dead server.
  const monthlyCost = initial.monthlyCost + sumPrices(idle.filter(({ machine }) => machine.dead));
  const monthlyCostAtRest = steps.reduce((cost, step) => cost - step.monthlySaving, monthlyCost);
  return {
    steps,
    monthlyCost,
    monthlyCostAtRest,
    isComplete: !search.isAtWorkLimit,
    keptNodes,
    wait,
  };
}

function explainKeptNode(node: PoolNode, search: ExchangeSearch): Blocker {
  const { detail, action } = search.blockers.get(node) ?? {};
  if (detail) return { detail, action };
  if (search.isAtWorkLimit) return { detail: 'the search has reached its work limit' };
  if (!search.model.allowsSizeChange(-1)) return { detail: 'its pool is at its min' };
  return mayHaveLowerPrice(node.machine.server)
    ? { detail: 'it may have an older, lower price, and its pods fit on no other nodes' }
    : { detail: 'no cheaper servers hold its pods' };
}
