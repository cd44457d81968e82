// The controller's memory of each pool that consolidates: what has lasted for `consolidateAfter`.
// A new process starts without it, and so waits the whole of `consolidateAfter` again.
import type { FleetState } from '../../fleet/context.ts';
import { DURATIONS } from '../../fleet/durations.ts';
import type { Fleet } from '../../fleet/fleet.ts';
import type { Machine, MachineSpec } from '../../fleet/state/machine.ts';
import type { Clock } from '../../time/clock.ts';
import { findDrainBackoff, findWindowWait, toBackoffWait } from '../budget.ts';
import type { ClusterView } from '../cluster-view.ts';
import { PlanningContext, Reservations } from '../planning-context.ts';
import type { PoolSnapshot } from '../pool-snapshot.ts';
import { findConsolidationBlocker } from './availability.ts';
import {
  NO_CAPACITY,
  addCapacity,
  combineCapacities,
  getPodDemand,
  sumCapacities,
  type Capacity,
} from './capacity.ts';
import { isEmpty } from './empty-nodes.ts';
import { computeForecast } from './forecast.ts';
import { PoolModel, isOfOffering, needsCapacity } from './pool-model.ts';
import { ExchangeSearch, type Pausable } from './search.ts';
import { findDemandChange, isKeptForPaidHour } from './timing.ts';
import type { Exchange } from './exchange.ts';
import type { ConsolidationMemory, DueWork } from './types.ts';

/** Searches take at most one part in this many of the time. */
const IDLE_TIME_RATIO = 20;

interface PoolHistory {
  observedAt: number;
  nextSearchAt: number;
  /** Since when every search has found a saving. */
  savingSince?: number;
  emptySince: Map<Machine, number>;
  machines: ReadonlySet<Machine>;
  /** These two reach back for `consolidateAfter`. */
  demands: { readonly at: number; readonly demand: Capacity }[];
  removals: { readonly at: number; readonly spec: MachineSpec }[];
}

export class ConsolidationMonitor {
  readonly #histories = new Map<string, PoolHistory>();
  readonly #state: FleetState;
  readonly #events: Fleet['events'];

  constructor({ state, events }: Fleet) {
    this.#state = state;
    this.#events = events;
  }

  /** Records the pools' state, and returns the work that is due in this round. */
  async observe(pools: readonly PoolSnapshot[], view: ClusterView): Promise<ConsolidationMemory> {
    const state = this.#state;
    const reservations = new Reservations(pools, view, state);
    const memory = new Map<string, DueWork>();
    for (const snapshot of pools.filter(({ pool }) => pool.consolidates)) {
      const context = new PlanningContext(snapshot, view, state, reservations);
      const history = this.#record(context);
      const emptyMachines = listDueEmptyMachines(history, context);
      const exchanges = await this.#search(history, context);
      if (emptyMachines.length + exchanges.length > 0)
        memory.set(snapshot.pool.name, { emptyMachines, exchanges });
    }
    return memory;
  }

  #record({ poolSnapshot, view }: PlanningContext): PoolHistory {
    const { pool, nodes, commands } = poolSnapshot;
    const now = this.#state.clock.monotonic();
    const earlier = this.#histories.get(pool.name);
    const machines = new Set(nodes.keys());
    // Nothing is known to have lasted through a gap, as while another process was the leader.
    const history: PoolHistory =
      earlier && now - earlier.observedAt < DURATIONS.observationGap
        ? earlier
        : {
            observedAt: now,
            nextSearchAt: now,
            emptySince: new Map(),
            machines,
            demands: [],
            removals: [],
          };
    this.#histories.set(pool.name, history);
    const isRecent = ({ at }: { at: number }): boolean =>
      now - at < pool.plan.pool.replace.consolidateAfter;
    const removed = Array.from(history.machines.difference(machines), ({ spec }) => ({
      at: now,
      spec,
    }));
    history.removals = [...history.removals.filter(isRecent), ...removed];
    history.demands = history.demands.filter(isRecent);
    // A drain runs some pods twice.
    if (commands.length === 0) {
      const pods = nodes.values().flatMap(({ node }) => view.getNodePods(node.name));
      const demands = pods.filter((pod) => needsCapacity(pod, view)).map(getPodDemand);
      history.demands.push({ at: now, demand: sumCapacities(demands.toArray()) });
    }
    const empty = nodes.values().filter((node) => isEmpty(node, view));
    history.emptySince = new Map(
      empty.map(({ machine }) => [machine, history.emptySince.get(machine) ?? now]),
    );
    return Object.assign(history, { observedAt: now, machines });
  }

  async #search(history: PoolHistory, context: PlanningContext): Promise<Exchange[]> {
    const { clock } = this.#state;
    const { pool, commands, unassigned } = context.poolSnapshot;
    const { consolidateAfter } = pool.plan.pool.replace;
    const startedAt = clock.monotonic();
    const isBusy = commands.length + unassigned.length > 0;
    if (isBusy || startedAt < history.nextSearchAt || findDemandChange(context)) return [];

    const { steps, monthlyCost, monthlyCostAtRest } = await runWithPauses(
      computeForecast(context),
      clock,
    );
    this.#events.emit('savingFound', {
      pool: pool.name,
      monthlySaving: monthlyCost - monthlyCostAtRest,
    });
    const hasSaving = steps.some(({ command }) => command.reason === 'underutilized');
    history.savingSince = hasSaving ? (history.savingSince ?? startedAt) : undefined;
    const hasLasted = startedAt - (history.savingSince ?? Infinity) >= consolidateAfter;
    const exchanges = hasLasted
      ? await runWithPauses(findDueExchanges(history, context), clock)
      : [];
    const interval = Math.min(DURATIONS.consolidationSearch, consolidateAfter / 2);
    history.nextSearchAt =
      startedAt + Math.max(interval, (clock.monotonic() - startedAt) * IDLE_TIME_RATIO);
    return exchanges;
  }
}

function listDueEmptyMachines(
  { emptySince }: PoolHistory,
  { poolSnapshot, state }: PlanningContext,
): Machine[] {
  const { replace, autoscaling } = poolSnapshot.pool.plan.pool;
  const now = state.clock.monotonic();
  return [...emptySince].flatMap(([machine, since]) => {
    const node = poolSnapshot.nodes.get(machine);
    if (!node) return [];
    const { dead } = node.machine;
    // A command that was rolled back has already waited for the candidates that it drained.
    const wasDrained = toBackoffWait(findDrainBackoff(node, 'underutilized'), state.clock.now());
    const hasLasted = wasDrained !== undefined || now - since >= replace.consolidateAfter;
    const isDue = dead
      ? state.getRemoteDate() - dead.since >=
        (autoscaling.scaleDownUnreadyTime ?? DURATIONS.deadNodeRetention)
      : hasLasted && !isKeptForPaidHour(node, state, true);
    return isDue ? machine : [];
  });
}

/** The exchanges that would also have been possible at the peak of the recent demand. */
function* findDueExchanges(
  { demands, removals }: PoolHistory,
  context: PlanningContext,
): Pausable<Exchange[]> {
  const { poolSnapshot, state, view } = context;
  const { pool } = poolSnapshot;
  const { consolidateAfter, surge } = pool.plan.pool.replace;
  const date = state.clock.now();
  const isNew = ({ createdAt }: { createdAt: number }): boolean =>
    state.clock.monotonic() - createdAt < consolidateAfter;
  const idle = context.listIdleNodes();
  const isGrowing = idle.some(({ machine }) => machine.replaces === undefined && isNew(machine));
  if (isGrowing || findWindowWait(pool, date)) return [];
  const eligible = idle.filter(
    (node) =>
      !isNew(node.machine) &&
      !isKeptForPaidHour(node, state) &&
      !toBackoffWait(findDrainBackoff(node, 'underutilized'), date) &&
      !findConsolidationBlocker(node, view),
  );
  yield;
  const samples = demands.map(({ demand }) => demand);
  const peak = combineCapacities(Math.max, NO_CAPACITY, samples);
  const reserve = addCapacity(peak, samples.at(-1) ?? NO_CAPACITY, -1);
  const exchanges = yield* new ExchangeSearch(
    PoolModel.create(context),
    eligible,
    reserve,
  ).findExchanges(surge);
  const removedSpecs = removals.map(({ spec }) => spec);
  return exchanges.filter(({ candidates, offerings }) => {
    removedSpecs.push(...candidates.map(({ machine }) => machine.spec));
    return !offerings.some((offering) => removedSpecs.some((spec) => isOfOffering(spec, offering)));
  });
}

/** Lets the event loop answer gRPC calls in between. */
async function runWithPauses<T>(computation: Pausable<T>, clock: Clock): Promise<T> {
  for (let resumedAt = clock.monotonic(); ;) {
    const { done, value } = computation.next();
    if (done) return value;
    if (clock.monotonic() - resumedAt < DURATIONS.searchSlice) continue;
    await clock.sleep(1);
    resumedAt = clock.monotonic();
  }
}
