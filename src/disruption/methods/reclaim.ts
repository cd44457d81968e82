// Dead nodes are kept for their disks until they keep their pool from growing.
import { getRemainingCapacity } from '../../fleet/capacity/admit.ts';
import { isAlive } from '../../fleet/capacity/minimum.ts';
import { openOfferings } from '../../fleet/capacity/stock.ts';
import { isBooting } from '../../fleet/state/machine.ts';
import { countOnce } from '../../fleet/state/replacements.ts';
import { schedulePendingPods } from '../../scheduling/simulate.ts';
import { findSimultaneousOutage } from '../outage-guard.ts';
import { findRepeatedRebuild, shouldRebuild } from '../plan-rebuild.ts';
import type { PlanningContext } from '../planning-context.ts';
import { addNewNode } from '../simulated-nodes.ts';
import { blockOn, waitFor, type PoolNode } from '../types.ts';
import { findWorkloadBlocker } from '../validate.ts';
import type { DisruptionMethod } from './method.ts';

export const reclaim: DisruptionMethod = {
  reason: 'blocks-growth',
  isVoluntary: false,
  needsPodsToConfirm: true,
  isCandidate: ({ machine, pool }, _, { store }) =>
    machine.dead !== undefined && pool.plan.pool.max > 0 && getRemainingCapacity(pool, store) <= 0,

  *computeCommands(candidates, context) {
    const { poolSnapshot, state, view } = context;
    const { pool } = poolSnapshot;
    const now = state.clock.monotonic();
    const isChanging =
      poolSnapshot.commands.length > 0 ||
      state.store
        .ofPool(pool.name)
        .values()
        .some((machine) => machine.phase.name === 'deleting' || isBooting(machine, now));
    const [model] = candidates;
    const isNeeded = model !== undefined && needsAnotherNode(model, context);
    let isBusy = isChanging;
    for (const candidate of candidates) {
      if (!isNeeded) {
        yield { candidate };
        continue;
      }
      const blocker =
        findSimultaneousOutage(candidate, poolSnapshot, state) ??
        findWorkloadBlocker(candidate, 'blocks-growth', view);
      if (blocker) yield { candidate, deferral: blockOn(blocker) };
      else if (isBusy)
        yield {
          candidate,
          deferral: waitFor('until its pool has no server booting or being deleted'),
        };
      else {
        const reason = 'blocks-growth';
        const isRebuild = shouldRebuild(reason, candidate, context);
        const deferral = isRebuild && findRepeatedRebuild(reason, candidate);
        isBusy = !deferral;
        yield deferral
          ? { candidate, deferral }
          : { command: { reason, pool, candidates: [candidate], replacements: [], isRebuild } };
      }
    }
  },
};

/** Whether the pool is below its `min`, or has a pending pod that a new node would take. */
function needsAnotherNode(model: PoolNode, context: PlanningContext): boolean {
  const { state, view } = context;
  const { pool } = model;
  const offerings = openOfferings(pool, state);
  if (offerings.length === 0 || pool.resolved.problems.length > 0) return false;
  if (countOnce(pool.name, state.store, isAlive) < pool.plan.pool.min) return true;
  if (view.getNodePods('').length === 0) return false;
  return offerings.some((offering) => {
    const snapshot = context.forkSnapshot();
    addNewNode(snapshot, { name: context.nameNewNode(), pool, offering, model }, view, state);
    return schedulePendingPods(snapshot).size > 0;
  });
}
