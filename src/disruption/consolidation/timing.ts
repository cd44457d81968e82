// When a pool, or one of its nodes, is not to be consolidated yet.
import type { FleetState } from '../../fleet/context.ts';
import { DURATIONS } from '../../fleet/durations.ts';
import { isBooting } from '../../fleet/state/machine.ts';
import { SCALE_DOWN_DISABLED } from '../../kubernetes/node.ts';
import type { ClusterPod } from '../../kubernetes/objects/pod.ts';
import { prepareFitCheck } from '../../scheduling/framework.ts';
import { formatPodName } from '../../scheduling/pod-info.ts';
import { ClusterSnapshot } from '../../scheduling/snapshot.ts';
import { HOUR } from '../../time/clock.ts';
import type { PlanningContext } from '../planning-context.ts';
import { addNewNode } from '../simulated-nodes.ts';
import { waitFor, type Deferral, type PoolNode } from '../types.ts';

/** Present while the pool's demand is changing. */
export function findDemandChange(context: PlanningContext): Deferral | undefined {
  const { poolSnapshot, state, view } = context;
  const now = state.clock.monotonic();
  const booting = state.store
    .ofPool(poolSnapshot.pool.name)
    .values()
    .find((machine) => machine.replaces === undefined && isBooting(machine, now));
  if (booting) return waitFor(`for ${booting.name} to join`);
  const pending = findPendingPod(context);
  if (pending) return waitFor(`for the pending pod ${formatPodName(pending)}`);
  const rollingKey = poolSnapshot.nodes
    .values()
    .flatMap(({ node }) => view.getNodePods(node.name))
    .map((pod) => view.getWorkloadKey(pod))
    .find((key) => view.getWorkload(key)?.isRollingOut);
  return rollingKey ? waitFor(`for the rollout of ${rollingKey} to finish`) : undefined;
}

/** One that a new node of the pool could run. Any other may stay pending for ever. */
function findPendingPod({ poolSnapshot, state, view }: PlanningContext): ClusterPod | undefined {
  const { pool, nodes } = poolSnapshot;
  const pending = view.getNodePods('').filter((pod) => !pod.isTerminating);
  const [model] = nodes.values();
  if (!model || pending.length === 0) return undefined;
  const snapshot = ClusterSnapshot.create<ClusterPod>({ ...view.objects, nodes: [], pods: [] });
  for (const offering of pool.resolved.offerings.filter(({ fault }) => !fault))
    addNewNode(snapshot, { name: offering.groupId, pool, offering, model }, view, state);
  return pending.find((pod) => {
    const check = prepareFitCheck(snapshot, pod);
    return snapshot.listNodes().some((info) => check(info).length === 0);
  });
}

/** Whether a command that begins now ends shortly before the server's next billed hour. */
export function isPaidHourEnding(
  { machine, pool }: PoolNode,
  { clock }: FleetState,
  isEmpty = false,
): boolean {
  const remaining = HOUR - ((clock.monotonic() - machine.createdAt) % HOUR);
  if (isEmpty) return remaining <= DURATIONS.paidHourLatest;
  // A window under an hour may never meet the end of a paid hour.
  if ((pool.plan.pool.replace.window?.duration ?? HOUR) < HOUR) return true;
  return remaining <= DURATIONS.paidHourEarliest && remaining > DURATIONS.paidHourLatest;
}

/** Whether `keepPaidHour` keeps the node for now. A person can end that on the Node. */
export function isKeptForPaidHour(poolNode: PoolNode, state: FleetState, isEmpty = false): boolean {
  const { node, marks, pool } = poolNode;
  const annotation = node.annotations[SCALE_DOWN_DISABLED];
  const isReleased =
    annotation === 'false' || (marks.hold !== undefined && annotation === undefined);
  return pool.plan.pool.keepPaidHour && !isReleased && !isPaidHourEnding(poolNode, state, isEmpty);
}
