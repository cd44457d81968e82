// What a drain does with each pod, and in which order.
import { TEMPLATE_HASH_LABEL, type ClusterPod } from '../kubernetes/objects/pod.ts';
import type { Workload } from '../kubernetes/objects/workload.ts';
import { pickLabels, type Labels } from '../pools/labels.ts';
import { toleratesCordon } from '../scheduling/pod-info.ts';
import type { ClusterView } from './cluster-view.ts';

/** That of system-cluster-critical. */
const CRITICAL_PRIORITY = 2_000_000_000;
/** A pod's name is its `generateName`, cut to the first length, and a random suffix of the second. */
const [NAME_PREFIX_LENGTH, NAME_SUFFIX_LENGTH] = [58, 5];

/**
 * `daemon` is left alone. `completing` is waited for. `node-bound` is evicted last, and needs no
 * capacity elsewhere. `placeholder` is evicted and may stay pending. `movable` needs another node.
 */
export type PodRole = 'daemon' | 'completing' | 'node-bound' | 'placeholder' | 'movable';

export function getPodRole(pod: ClusterPod, view: ClusterView): PodRole {
  const { safeToEvict } = pod;
  if (pod.isDaemon) return 'daemon';
  if (pod.isPlaceholder) return 'placeholder';
  if (safeToEvict === 'on-completion' || (pod.runsToCompletion && safeToEvict !== 'true')) {
    // An operator's per-node pod may have restartPolicy Never too, and never ends.
    if (!isNodeBound(pod, view) || pod.controller?.kind === 'Job') return 'completing';
  }
  return isNodeBound(pod, view) ? 'node-bound' : 'movable';
}

/** A Deployment or StatefulSet whose template names the Node is not: it could not run anywhere else. */
function isNodeBound(pod: ClusterPod, view: ClusterView): boolean {
  return (
    pod.hasPresetNodeName &&
    pod.controller !== undefined &&
    view.getWorkload(view.getWorkloadKey(pod)) === undefined
  );
}

/** The Node's pods with this role, less those that are terminating. */
export function listPodsByRole(nodeName: string, role: PodRole, view: ClusterView): ClusterPod[] {
  return view
    .getNodePods(nodeName)
    .filter((pod) => !pod.isTerminating && getPodRole(pod, view) === role);
}

/** The provider's own pod, or a standby of the same ReplicaSet. */
export function isProviderPod(pod: ClusterPod, { ownPod }: ClusterView): boolean {
  if (!ownPod) return false;
  const prefix = pod.generateName?.slice(0, NAME_PREFIX_LENGTH);
  return pod.name === ownPod || prefix === ownPod.slice(0, -NAME_SUFFIX_LENGTH);
}

/** Ordinary pods go first, since they may need the critical ones to end, and the provider last. */
export function getEvictionStage(pod: ClusterPod, view: ClusterView): number {
  if (isProviderPod(pod, view)) return pod.name === view.ownPod ? 3 : 2;
  return Number(pod.priority >= CRITICAL_PRIORITY && !toleratesCordon(pod));
}

/**
 * The largest pods go first, while the free capacity is least fragmented. A pod that tolerates the
 * cordon goes before them, since the scheduler would put it back once the candidate is the emptiest.
 */
export function sortForEviction(pods: readonly ClusterPod[], view: ClusterView): ClusterPod[] {
  const getRequest = (pod: ClusterPod, name: string): number => pod.requests.get(name) ?? 0;
  return pods.toSorted(
    (a, b) =>
      getEvictionStage(a, view) - getEvictionStage(b, view) ||
      Number(toleratesCordon(b)) - Number(toleratesCordon(a)) ||
      getRequest(b, 'cpu') - getRequest(a, 'cpu') ||
      getRequest(b, 'memory') - getRequest(a, 'memory'),
  );
}

export function getDetachedLabels({ labels }: ClusterPod): Labels {
  return pickLabels(labels, (key) => key !== TEMPLATE_HASH_LABEL);
}

/** The pod's Deployment, if that may run one more pod beside this one. */
export function findSurgeDeployment(pod: ClusterPod, view: ClusterView): Workload | undefined {
  const deployment = view.getWorkload(view.getWorkloadKey(pod));
  if (!deployment?.maySurge || deployment.isOverQuota) return undefined;
  const hasExclusiveVolume = pod.claims.some(
    ({ key, isEphemeral }) => !isEphemeral && !view.getClaim(key)?.isShareable,
  );
  // Detaching takes the template hash off the pod, which must not take it out of its budget.
  const labels = getDetachedLabels(pod);
  const keepsBudget = view.findBudgets({ ...pod, labels }).length === view.findBudgets(pod).length;
  return !hasExclusiveVolume && keepsBudget ? deployment : undefined;
}
