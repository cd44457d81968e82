// What the model autoscaler would conclude from the pods.
import { POOL_LABEL } from './pod.ts';
import { readSchedulerNode, sortQueue } from './scheduler.ts';

/** How many Nodes like `template`, a Node object, the pending pods would take. */
export function countNodesForPendingPods(cluster, template) {
  const pool = template.metadata.labels[POOL_LABEL];
  const queue = sortQueue(cluster.pending().filter((pod) => pod.pool === pool));
  if (queue.length === 0) return 0;
  const placement = cluster.createPlacement();
  let nodeCount = 0;
  for (const pod of queue) {
    if (placement.schedule(pod)) continue;
    const node = readSchedulerNode(template);
    node.labels = { ...node.labels, 'kubernetes.io/hostname': `upcoming-${nodeCount}` };
    placement.podsByNode.set(node, []);
    if (placement.schedule(pod)) nodeCount++;
    else placement.podsByNode.delete(node);
  }
  return nodeCount;
}
