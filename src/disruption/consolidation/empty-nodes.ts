// The nodes that go without moving a pod. In a pool that consolidates, the autoscaler removes none.
import { mayHaveLowerPrice } from '../../hetzner/price-changes.ts';
import type { ClusterPod } from '../../kubernetes/objects/pod.ts';
import type { ClusterView } from '../cluster-view.ts';
import { findOutage } from '../outage-guard.ts';
import { getPodRole } from '../pod-roles.ts';
import type { PoolNode } from '../types.ts';
import { findWorkloadBlocker } from '../validate.ts';
import { PoolModel } from './pool-model.ts';
import { getMonthlyPrice } from './prices.ts';

/** The pods of a dead Node have stopped. */
export function isEmpty(
  { machine, node }: PoolNode,
  view: ClusterView,
  pods: readonly ClusterPod[] = view.getNodePods(node.name),
): boolean {
  if (machine.dead) return !node.ready;
  return (
    node.ready &&
    pods.every(
      (pod) => pod.isTerminating || ['daemon', 'node-bound'].includes(getPodRole(pod, view)),
    )
  );
}

/** Those of the empty `nodes` that `min` and the pending pods do not need, and the pool without them. */
export function removeEmptyNodes(
  nodes: readonly PoolNode[],
  initial: PoolModel,
): { removed: PoolNode[]; model: PoolModel } {
  const { poolSnapshot, state, view } = initial.context;
  const { min } = poolSnapshot.pool.plan.pool;
  const hasOlderPrice = ({ machine }: PoolNode): number =>
    Number(mayHaveLowerPrice(machine.server));
  const sorted = nodes.toSorted(
    (a, b) =>
      hasOlderPrice(a) - hasOlderPrice(b) ||
      getMonthlyPrice(b.machine, state) - getMonthlyPrice(a.machine, state),
  );
  const removed: PoolNode[] = [];
  let model = initial;
  for (const candidate of sorted) {
    const exchange = { candidates: [candidate], offerings: [] };
    const pods = model.snapshot.getNode(candidate.node.name)?.pods;
    if (!isEmpty(candidate, view, pods) || findWorkloadBlocker(candidate, 'empty', view)) continue;
    if (candidate.machine.dead) {
      // As under the autoscaler, a pool at its `min` keeps a dead node for its disk.
      const isAboveMin = min === 0 || initial.servers.length > min;
      if (isAboveMin && !findOutage(candidate, poolSnapshot, state)) removed.push(candidate);
      continue;
    }
    const result = model.admitsExchange(exchange) && model.simulateExchange(exchange);
    if (!(result instanceof PoolModel)) continue;
    removed.push(candidate);
    model = result;
  }
  return { removed, model };
}
