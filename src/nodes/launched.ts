import type { ManagedServer } from '../fleet/managed-server.ts';
import { POOL_LABEL, kubeletMaySet, labelPairs, pickLabels } from '../pools/labels.ts';
import { STARTUP_TAINT, formatTaint, taintIdentity, type Taint } from '../pools/taints.ts';
import { checkedMark, readMarks } from './marks.ts';
import type { ClusterNode, NodeEvent, NodePatch } from '../kubernetes/node.ts';

/**
 * Gives a Node what its server was launched with, and lifts our startup taint. That happens once,
 * as a kubelet registers once: a later difference is somebody's decision. Only the pool's label
 * comes back, since drains and the autoscaler's own affinity select by it.
 */
export function launchPatch(
  node: ClusterNode,
  { launched }: ManagedServer,
): NodePatch & { readonly repair?: NodeEvent } {
  const kept = node.taints.filter(({ key }) => key !== STARTUP_TAINT.key);
  const isStarting = kept.length < node.taints.length;
  if (readMarks(node.annotations).checked && !isStarting) {
    return {
      labels: pickLabels(launched.labels, (key) => key === POOL_LABEL && !node.labels[key]),
    };
  }

  const { unsent = { labels: {}, taints: [] } } = launched;
  const wasSent = (taint: Taint): boolean =>
    !unsent.taints.some((each) => taintIdentity(each) === taintIdentity(taint));
  const taints = new Map(kept.map((each) => [taintIdentity(each), each]));
  const missingTaints = launched.taints.filter((taint) => {
    const present = taints.get(taintIdentity(taint));
    return !present || (present.value ?? '') !== taint.value;
  });
  for (const taint of missingTaints) {
    // A repair must not evict the pods that are already there. NoSchedule keeps further ones off.
    const evicts = taint.effect === 'NoExecute' && wasSent(taint);
    const added = evicts ? { ...taint, effect: 'NoSchedule' } : taint;
    const identity = taintIdentity(added);
    if (!evicts || !taints.has(identity)) taints.set(identity, added);
  }
  const lostLabels = pickLabels(
    launched.labels,
    (key, value) =>
      kubeletMaySet(key) && !Object.hasOwn(unsent.labels, key) && node.labels[key] !== value,
  );
  return {
    labels: launched.labels,
    annotations: checkedMark(),
    taints: isStarting || missingTaints.length > 0 ? [...taints.values()] : undefined,
    repair: repairEvent(labelPairs(lostLabels), missingTaints.filter(wasSent)),
  };
}

function repairEvent(labels: readonly string[], taints: readonly Taint[]): NodeEvent | undefined {
  const missing = [
    ...labels.map((label) => `label ${label}`),
    ...taints.map((taint) => `taint ${formatTaint(taint)}`),
  ];
  if (missing.length === 0) return undefined;
  const caveat = taints.some(({ effect }) => effect === 'NoExecute')
    ? ' NoExecute would evict running pods, so NoSchedule was added instead: annotate this Node with hcloud-pools/replace=true to replace it.'
    : '';
  return {
    reason: 'Repaired',
    message:
      `Added what the Node registered without: ${missing.join(', ')}.${caveat}` +
      " The server's boot hook may have failed; see its boot log.",
  };
}
