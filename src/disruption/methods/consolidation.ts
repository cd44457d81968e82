// The methods that lower a pool's bill. They differ in what they propose, and share every check.
import { listSavings } from '../../fleet/capacity/fallback.ts';
import { stockOf } from '../../fleet/capacity/stock.ts';
import type { FleetState } from '../../fleet/context.ts';
import type { ReplacementReason } from '../../fleet/state/replacement.ts';
import { mayHaveLowerPrice } from '../../hetzner/price-changes.ts';
import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import {
  findConsolidationBlocker,
  findOutageRisk,
  findRunningJob,
} from '../consolidation/availability.ts';
import { isEmpty, removeEmptyNodes } from '../consolidation/empty-nodes.ts';
import { toCommand, type Exchange } from '../consolidation/exchange.ts';
import { PoolModel } from '../consolidation/pool-model.ts';
import { ExchangeSearch, runToCompletion } from '../consolidation/search.ts';
import { findDemandChange, isPaidHourEnding } from '../consolidation/timing.ts';
import { canHoldPods } from '../offerings.ts';
import type { PlanningContext } from '../planning-context.ts';
import { simulateCommand } from '../simulate-command.ts';
import {
  blockOn,
  waitFor,
  type Deferral,
  type DisruptionCommand,
  type PoolNode,
} from '../types.ts';
import type { DisruptionMethod } from './method.ts';

/** For one command, whose requests are sent one after another. */
const MAX_EMPTY_NODE_COUNT = 20;

const SAVING_METHOD = {
  isVoluntary: true,
  needsPodsToConfirm: true,
  isForSaving: true,
  findDrainBlocker(candidate, view, { getRemoteDate }) {
    // A Job that has started since the plan is waited for, but not at the price of both sets of servers.
    const drainedFor = getRemoteDate() - (candidate.marks.drain?.evictAt ?? Infinity);
    const hasTimedOut = drainedFor > candidate.pool.plan.pool.replace.drainTimeout;
    return (
      findOutageRisk(candidate, view) ?? (hasTimedOut ? findRunningJob(candidate, view) : undefined)
    );
  },
} satisfies Partial<DisruptionMethod>;

function planExchange(
  reason: ReplacementReason,
  exchange: Exchange,
  context: PlanningContext,
): DisruptionCommand | Deferral {
  const change = findDemandChange(context);
  if (change) return change;
  const blocker = exchange.candidates
    .map((each) => findConsolidationBlocker(each, context.view))
    .find(Boolean);
  if (blocker) return blockOn(blocker);
  const model = PoolModel.create(context);
  if (!model.admitsExchange(exchange))
    return waitFor("until its pool's limits allow another server");
  const result = model.simulateExchange(exchange);
  if (!(result instanceof PoolModel)) return blockOn(result);
  const command = toCommand(reason, exchange, context.poolSnapshot.pool);
  return simulateCommand(command, context) ?? command;
}

/** It moves no pod, so it waits for no window. */
export const empty: DisruptionMethod = {
  ...SAVING_METHOD,
  reason: 'empty',
  isVoluntary: false,
  hidesDeferrals: true,
  isCandidate: ({ pool }) => pool.consolidates,
  findDrainBlocker: (candidate, view) =>
    isEmpty(candidate, view) ? undefined : { detail: 'its Node is no longer empty' },

  *computeCommands(candidates, context) {
    const { memory, poolSnapshot, view } = context;
    const dueMachines = memory && new Set(memory.get(poolSnapshot.pool.name)?.emptyMachines);
    const due = candidates.filter(
      (each) => (dueMachines?.has(each.machine) ?? true) && isEmpty(each, view),
    );
    if (due.length === 0) return;
    const { removed } = removeEmptyNodes(due, PoolModel.create(context));
    // A command is rolled back as a whole, so a node whose pods can hold up its drain goes alone.
    const { together = [], alone = [] } = Object.groupBy(removed, ({ machine, node }) =>
      machine.dead || view.getNodePods(node.name).every(({ isDaemon }) => isDaemon)
        ? 'together'
        : 'alone',
    );
    const batches = [together.slice(0, MAX_EMPTY_NODE_COUNT), ...alone.map((each) => [each])];
    for (const batch of batches.filter(({ length }) => length > 0))
      yield {
        command: toCommand('empty', { candidates: batch, offerings: [] }, poolSnapshot.pool),
      };
  },
};

export const underutilized: DisruptionMethod = {
  ...SAVING_METHOD,
  reason: 'underutilized',
  hidesDeferrals: true,
  isCandidate: ({ machine, pool }) => pool.consolidates && !machine.dead,

  *computeCommands(candidates, context) {
    const { budget, memory, poolSnapshot, view } = context;
    const searchExchanges = (): Exchange[] => {
      const eligible = candidates.filter((each) => !findConsolidationBlocker(each, view));
      return runToCompletion(
        new ExchangeSearch(PoolModel.create(context), eligible).findExchanges(budget.commandCount),
      );
    };
    const byMachine = new Map(candidates.map((each) => [each.machine, each]));
    for (const exchange of memory
      ? (memory.get(poolSnapshot.pool.name)?.exchanges ?? [])
      : searchExchanges()) {
      const current = exchange.candidates.flatMap(({ machine }) => byMachine.get(machine) ?? []);
      if (current.length < exchange.candidates.length) continue;
      const outcome = planExchange('underutilized', { ...exchange, candidates: current }, context);
      if (!('step' in outcome)) yield { command: outcome };
    }
  },
};

function listCheaperOfferings({ machine, pool }: PoolNode, state: FleetState): ResolvedOffering[] {
  return pool.plan.pool.replace.when.includes('fallback') && !mayHaveLowerPrice(machine.server)
    ? listSavings(machine, pool, state).map(({ offering }) => offering)
    : [];
}

/** The exchange of one server for the preferred and cheaper type that it was bought in place of. */
export const fallback: DisruptionMethod = {
  ...SAVING_METHOD,
  reason: 'fallback',
  isCandidate: (node, _, state) =>
    listCheaperOfferings(node, state).some((offering) => stockOf(offering, state) === 'available'),
  // Once the cheaper server is bought, a change of stock does not take the command back.
  isStillCandidate: (node, _, state) => listCheaperOfferings(node, state).length > 0,

  *computeCommands(candidates, context) {
    const { state } = context;
    for (const candidate of candidates) {
      const offering = listCheaperOfferings(candidate, state).find(
        (each) =>
          stockOf(each, state) === 'available' &&
          canHoldPods(each, candidate, ['movable', 'placeholder', 'completing'], context),
      );
      const outcome =
        offering &&
        (isPaidHourEnding(candidate, state)
          ? planExchange('fallback', { candidates: [candidate], offerings: [offering] }, context)
          : waitFor('for the end of its paid hour'));
      yield outcome && !('step' in outcome)
        ? { command: outcome }
        : { candidate, deferral: outcome };
    }
  },
};
