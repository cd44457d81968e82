// Pure: what becomes of a replacement that no command needs.
import { canPromote } from '../fleet/capacity/admit.ts';
import type { Machine, ServerMachine } from '../fleet/state/machine.ts';
import { findCandidate } from '../fleet/state/replacements.ts';
import { findDrainBackoff, toBackoffWait } from './budget.ts';
import { findClusterOutage } from './outage-guard.ts';
import type { PlanningContext } from './planning-context.ts';
import { getPodRole, listPodsByRole } from './pod-roles.ts';
import { simulateCommand } from './simulate-command.ts';
import { blockOn, waitFor, type Deferral, type DisruptionCommand } from './types.ts';
import { findNodeBlocker, findWorkloadBlocker } from './validate.ts';

export type SurplusDecision =
  /** It has no Node, so there is nothing to drain. */
  | { readonly kind: 'discard'; readonly machine: Machine }
  /** It runs pods, and becomes an ordinary node of its pool. */
  | { readonly kind: 'promote'; readonly machine: ServerMachine }
  | { readonly kind: 'drain'; readonly command: DisruptionCommand }
  | { readonly kind: 'defer'; readonly deferral: Deferral };

/**
 * Whether a failed drain has left pods on the replacement that are not ready. They must move back
 * first, or the next candidate's pods take their capacity, and each retry costs a working node.
 */
export function hasFailedPods(
  machine: Machine,
  { poolSnapshot: { nodes }, state, view }: PlanningContext,
): boolean {
  const replaced = findCandidate(machine, state.store);
  const node = nodes.get(machine)?.node;
  if (!replaced || !node || !nodes.get(replaced)?.marks.backoff) return false;
  return listPodsByRole(node.name, 'movable', view).some((pod) => !pod.isReady);
}

export function decideSurplus(
  machine: Machine,
  context: PlanningContext,
  mayPromote = true,
): SurplusDecision {
  const { poolSnapshot, state, view } = context;
  const { pool } = poolSnapshot;
  const defer = (deferral: Deferral): SurplusDecision => ({ kind: 'defer', deferral });
  const replaced = findCandidate(machine, state.store);
  // The fleet deletes a server that stays without a Node, and this one then takes its place.
  if (replaced && !poolSnapshot.nodes.has(replaced)) {
    const detail = `${replaced.name}, which it replaces, has no Node and is protected from deletion`;
    return defer(
      replaced.server.protection.delete
        ? blockOn({ detail, action: "Disable the server's delete protection" })
        : waitFor(`until ${replaced.name} has a Node again, or is deleted`),
    );
  }
  const candidate = poolSnapshot.nodes.get(machine);
  if (!candidate) {
    const hasNode = machine.server && state.nodeOf(machine.server);
    return hasNode ? defer(waitFor('for its providerID')) : { kind: 'discard', machine };
  }

  const { node } = candidate;
  const isInUse = view
    .getNodePods(node.name)
    .some(
      (pod) =>
        ['movable', 'completing'].includes(getPodRole(pod, view)) &&
        !(pod.isTerminating && node.ready),
    );
  const isServing = isInUse && node.ready && !hasFailedPods(machine, context);
  if (mayPromote && isServing && canPromote(machine, pool, state)) {
    return { kind: 'promote', machine: candidate.machine };
  }
  if (isInUse && !node.ready) {
    if (!candidate.machine.dead)
      return defer(waitFor('until its Node is Ready, or is known to be dead'));
    const outage = findClusterOutage(state);
    if (outage) return defer(blockOn(outage));
  }
  const blocker =
    findNodeBlocker(candidate, 'surplus') ?? findWorkloadBlocker(candidate, 'surplus', view);
  const command: DisruptionCommand = {
    reason: 'surplus',
    pool,
    candidates: [candidate],
    replacements: [],
  };
  const deferral =
    (blocker && blockOn(blocker)) ??
    toBackoffWait(findDrainBackoff(candidate, 'surplus'), state.clock.now()) ??
    simulateCommand(command, context);
  return deferral ? defer(deferral) : { kind: 'drain', command };
}
