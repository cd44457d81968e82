// Which offering a replacement is bought from.
import { RESERVE_MORE, admit, type Admission } from '../fleet/capacity/admit.ts';
import { remedyFor } from '../fleet/capacity/failure.ts';
import { countNodesByLocation } from '../fleet/capacity/spread.ts';
import { openOfferings } from '../fleet/capacity/stock.ts';
import type { FleetState } from '../fleet/context.ts';
import type { Machine } from '../fleet/state/machine.ts';
import { serverPrice } from '../hetzner/prices.ts';
import type { ResolvedOffering } from '../hetzner/resolve-pool.ts';
import type { ClusterPod } from '../kubernetes/objects/pod.ts';
import type { LocationCounts } from '../pools/spread.ts';
import { createSuccessor } from '../scheduling/pod-info.ts';
import { checkFit } from '../scheduling/simulate.ts';
import { ClusterSnapshot } from '../scheduling/snapshot.ts';
import { dateOf } from '../time/clock.ts';
import type { PlanningContext } from './planning-context.ts';
import { getPodRole, type PodRole } from './pod-roles.ts';
import { addNewNode } from './simulated-nodes.ts';
import { blockOn, waitFor, type Deferral, type PoolNode } from './types.ts';

const INTER_POD_FAILURES = [
  'pod-affinity',
  'pod-anti-affinity',
  'existing-anti-affinity',
  'topology-spread',
];

const NO_STOCK: Admission = {
  room: 0,
  reason: 'Hetzner announces no stock',
  remedy: remedyFor('sold_out'),
};

/**
 * The pool's types in its order of preference or of price, each first in the candidate's own location.
 * With `spread`, the locations that would have the fewest nodes come first.
 */
export function listOfferings(candidate: PoolNode, context: PlanningContext): ResolvedOffering[] {
  const { machine, pool } = candidate;
  const { state } = context;
  const { pick, publicIPv4: ipv4 } = pool.plan.pool;
  const isLocal = ({ location }: ResolvedOffering): number =>
    Number(location === machine.spec.location);
  const getPrice = (offering: ResolvedOffering | undefined): number =>
    (offering && serverPrice(state.catalog, { ...offering, ipv4 })) ?? Number.MAX_VALUE;
  const byType = Map.groupBy(
    pool.resolved.offerings.filter(({ fault }) => !fault),
    ({ serverType }) => serverType,
  );
  const types = Array.from(byType.values(), (each) => each.sort((a, b) => isLocal(b) - isLocal(a)));
  if (pick === 'cheapest') types.sort((a, b) => getPrice(a[0]) - getPrice(b[0]));
  // Nothing simulates a dead node's pods, so its own location stays first for their volumes.
  const counts = machine.dead ? undefined : countOtherNodes(candidate, context);
  const getCount = ({ location }: ResolvedOffering): number => counts?.get(location) ?? 0;
  return types.flat().sort((a, b) => getCount(a) - getCount(b));
}

/** By location, once the commands that are under way or planned have ended. */
function countOtherNodes(
  { machine, pool }: PoolNode,
  { planned, state }: PlanningContext,
): LocationCounts | undefined {
  const leaving = new Set<Machine>(
    planned.flatMap(({ candidates }) => candidates.map((each) => each.machine)),
  ).add(machine);
  const staying = countNodesByLocation(pool, state, (each) => leaving.has(each));
  if (!staying) return undefined;
  const counts = new Map(staying);
  for (const source of planned.flatMap(({ replacements }) => replacements)) {
    const { location } = source.kind === 'purchase' ? source.offering : source.machine.spec;
    counts.set(location, (counts.get(location) ?? 0) + 1);
  }
  return counts;
}

export function canBuy(
  offering: ResolvedOffering,
  { machine, pool }: PoolNode,
  context: PlanningContext,
): boolean {
  const { state, plannedPurchaseCount } = context;
  return (
    openOfferings(pool, state).includes(offering) &&
    admit(pool, offering, state, machine).room > plannedPurchaseCount
  );
}

/** Why `canBuy` says no. */
export function describeRefusal(
  offering: ResolvedOffering,
  candidate: PoolNode,
  { state, poolSnapshot, planned, plannedPurchaseCount }: PlanningContext,
): Deferral {
  const { machine, pool } = candidate;
  const admission = admit(pool, offering, state, machine);
  const { reason, remedy, failure } = admission.room > plannedPurchaseCount ? NO_STOCK : admission;
  const detail = `${offering.serverType} cannot be bought in ${offering.location}: ${reason}`;
  const isCapacityComing =
    poolSnapshot.commands.length + planned.length > 0 ||
    state.store
      .ofPool(pool.name)
      .values()
      .some(({ phase }) => phase.name === 'deleting') ||
    (remedy === RESERVE_MORE && isAddressComing(candidate, offering.location, state));
  if (isCapacityComing && !failure) return waitFor(`while ${detail}`);
  return blockOn({
    detail,
    action: remedy,
    retryAt: failure && dateOf(state.clock, failure.until),
  });
}

/** Hetzner frees an address a little after its server has gone. */
function isAddressComing({ pool }: PoolNode, where: string, { store }: FleetState): boolean {
  return (pool.resolved.addresses?.usable ?? []).some(
    ({ assignee_id, location }) =>
      location.name === where && store.formerServer(assignee_id ?? undefined),
  );
}

/**
 * Whether one node of the offering holds the candidate's pods of these roles by itself. It is quick,
 * since it leaves the rest of the cluster, and so the constraints between pods, to `simulateCommand`.
 */
export function canHoldPods(
  offering: ResolvedOffering,
  candidate: PoolNode,
  roles: readonly PodRole[],
  { view, state }: Pick<PlanningContext, 'view' | 'state'>,
): boolean {
  const { machine, node, pool } = candidate;
  const snapshot = ClusterSnapshot.create<ClusterPod>({ ...view.objects, nodes: [], pods: [] });
  const name = 'new-node';
  if (!addNewNode(snapshot, { name, pool, offering, model: candidate }, view, state)) return false;
  // On a dead Node pods terminate for ever, and their successors may wait for its replacement.
  const pods = view.getNodePods(node.name).filter((pod) => !pod.isTerminating || machine.dead);
  return pods
    .filter((pod) => roles.includes(getPodRole(pod, view)))
    .every((pod) => {
      const successor = createSuccessor(pod);
      const failures = checkFit(snapshot, successor, name);
      snapshot.addPod(successor, name);
      return failures.every(({ kind }) => INTER_POD_FAILURES.includes(kind));
    });
}
