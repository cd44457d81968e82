// What `status` adds to its report when it can list pods: the saving in each pool, and what keeps each node.
import type { ClusterView } from '../disruption/cluster-view.ts';
import {
  forecastConsolidation,
  type ConsolidationForecast,
} from '../disruption/consolidation/forecast.ts';
import { canHoldPods } from '../disruption/offerings.ts';
import { readPoolSnapshot, type PoolSnapshot } from '../disruption/pool-snapshot.ts';
import { listSavings } from '../fleet/capacity/fallback.ts';
import type { FleetState } from '../fleet/context.ts';
import type { Offering } from '../pools/offerings.ts';

/** Amounts are net list prices. The steps are executed only in a pool that has `underutilized`. */
interface ConsolidationReport {
  readonly monthlySaving: number;
  readonly monthlyCostAtRest: number;
  /** False when the search has reached its work limit, so that more may be saved. */
  readonly isComplete: boolean;
  /** What delays the steps. It follows the word "waits". */
  readonly wait?: string;
  readonly steps: readonly {
    readonly removed: readonly string[];
    readonly bought: readonly Omit<Offering, 'groupId'>[];
    readonly monthlySaving: number;
    readonly movedPodCount: number;
  }[];
  readonly keptServers: readonly {
    readonly name: string;
    readonly detail: string;
    readonly action?: string;
  }[];
}

export interface PoolSavings {
  readonly consolidation: ConsolidationReport;
  /** As in the fleet's report, without the servers whose pods need their size. */
  readonly fallbackExtraCost: number;
}

/** By pool name. */
export function reportSavings(view: ClusterView, state: FleetState): Map<string, PoolSavings> {
  const source = {
    state,
    owner: state.store.owner.cluster,
    getNode: (name: string) => view.nodes.get(name),
  };
  const pools = state.pools.all().map((pool) => readPoolSnapshot(pool, source));
  return new Map(
    pools.map((snapshot) => [
      snapshot.pool.name,
      {
        consolidation: toReport(forecastConsolidation(snapshot, pools, view, state)),
        fallbackExtraCost: sumFallbackCosts(snapshot, view, state),
      },
    ]),
  );
}

function toReport(forecast: ConsolidationForecast): ConsolidationReport {
  const { monthlyCost, monthlyCostAtRest, isComplete } = forecast;
  return {
    monthlySaving: monthlyCost - monthlyCostAtRest,
    monthlyCostAtRest,
    isComplete,
    wait: forecast.wait?.detail,
    steps: forecast.steps.map(({ command, monthlySaving, movedPodCount }) => ({
      removed: command.candidates.map(({ machine }) => machine.name),
      bought: command.replacements.map((source) => {
        const { serverType, location } =
          source.kind === 'purchase' ? source.offering : source.machine.spec;
        return { serverType, location };
      }),
      monthlySaving,
      movedPodCount,
    })),
    keptServers: Array.from(forecast.keptNodes, ([{ machine }, { detail, action }]) => ({
      name: machine.name,
      detail,
      action,
    })),
  };
}

function sumFallbackCosts(
  { pool, nodes }: PoolSnapshot,
  view: ClusterView,
  state: FleetState,
): number {
  return nodes.values().reduce((sum, node) => {
    const saving = listSavings(node.machine, pool, state).find(({ offering }) =>
      canHoldPods(offering, node, ['movable', 'placeholder', 'completing'], { view, state }),
    );
    return sum + (saving?.amount ?? 0);
  }, 0);
}
