// What forbids disrupting a node, as far as that can be known before anything is bought or cordoned.
import { addressAtRisk } from '../fleet/lifecycle/primary-ips.ts';
import type { ReplacementReason } from '../fleet/state/replacement.ts';
import { SCALE_DOWN_DISABLED } from '../kubernetes/node.ts';
import { SAFE_TO_EVICT, type ClusterPod } from '../kubernetes/objects/pod.ts';
import { isPinned } from '../nodes/hold.ts';
import { REPLACE } from '../nodes/marks.ts';
import { pickLabels } from '../pools/labels.ts';
import { formatPodName } from '../scheduling/pod-info.ts';
import { matchesNodeSelector } from '../scheduling/storage.ts';
import type { ClusterView } from './cluster-view.ts';
import { getPodRole, isProviderPod } from './pod-roles.ts';
import type { Blocker, PoolNode } from './types.ts';

export const OVERRIDE = `To replace it anyway, annotate its Node with ${REPLACE}=true`;

/** What the server and its Node say against deleting them. It needs no pods. */
export function findNodeBlocker(
  { machine, node, pool }: PoolNode,
  reason: ReplacementReason,
): Blocker | undefined {
  if (machine.server.protection.delete) {
    return {
      detail: 'its server is protected from deletion',
      action: "Disable the server's delete protection",
    };
  }
  const addressLoss = addressAtRisk(machine, pool);
  if (addressLoss) return { detail: addressLoss };
  if (isPinned(node)) {
    return { detail: `its Node has ${SCALE_DOWN_DISABLED}`, action: 'Remove that annotation' };
  }
  if (machine.server.status === 'off' && reason !== 'requested') {
    return { detail: 'a person has powered it off', action: OVERRIDE };
  }
  return undefined;
}

/** What the node's pods and volumes say against draining it. */
export function findWorkloadBlocker(
  candidate: PoolNode,
  reason: ReplacementReason,
  view: ClusterView,
): Blocker | undefined {
  for (const pod of view.getNodePods(candidate.node.name)) {
    const blocker = candidate.machine.dead
      ? findDeadPodBlocker(pod, reason, view)
      : findPodBlocker(pod, view);
    if (blocker) return blocker;
  }
  return findVolumeBlocker(candidate, view);
}

function findPodBlocker(pod: ClusterPod, view: ClusterView): Blocker | undefined {
  const role = getPodRole(pod, view);
  if (pod.isTerminating || role === 'daemon' || role === 'completing') return undefined;
  const subject = `the pod ${formatPodName(pod)}`;
  const budgets = view.findBudgets(pod).map(({ name }) => name);
  if (budgets.length > 1) {
    return {
      detail: `${subject} is selected by ${budgets.length} PodDisruptionBudgets (${budgets.join(', ')}), so Kubernetes refuses to evict it`,
      action: 'Make one budget select it',
    };
  }
  if (isProviderPod(pod, view)) return undefined;
  const action = 'Move or delete that pod';
  if (pod.safeToEvict === 'false')
    return { detail: `${subject} has ${SAFE_TO_EVICT}: "false"`, action };
  if (!pod.controller && !pod.detached && !pod.runsToCompletion) {
    return { detail: `${subject} has no controller`, action };
  }
  if (role !== 'movable' || !pod.hasPresetNodeName || !pod.controller) return undefined;
  return {
    detail: `${subject} can run nowhere else, since its template has nodeName: ${pod.nodeName}`,
    action: 'Remove nodeName from the template',
  };
}

/** Pods on a dead Node have stopped, but a budget on a Node-bound pod guards the data on its disk. */
function findDeadPodBlocker(
  pod: ClusterPod,
  reason: ReplacementReason,
  view: ClusterView,
): Blocker | undefined {
  if (reason === 'requested' || getPodRole(pod, view) !== 'node-bound') return undefined;
  const [budget] = view.findBudgets(pod);
  return (
    budget && {
      detail: `the pod ${formatPodName(pod)} is bound to its Node under the PodDisruptionBudget ${budget.name}, so its disk may hold the last copy of data`,
      action: OVERRIDE,
    }
  );
}

/** Also for a volume that no pod uses just now, since its data would go with the server. */
function findVolumeBlocker({ node }: PoolNode, view: ClusterView): Blocker | undefined {
  // Storage drivers name a Node in labels of their own, such as openebs.io/nodename.
  const names = [node.name, node.labels['kubernetes.io/hostname']];
  const otherNode = {
    name: '',
    labels: pickLabels(node.labels, (_, value) => !names.includes(value)),
  };
  const pods = view.getNodePods(node.name);
  const claimKeys = new Set(
    pods.flatMap((pod) => (pod.isDaemon ? [] : pod.claims.map(({ key }) => key))),
  );
  const tied = view.objects.volumes.find(({ nodeSelector, isLocal, claimKey, isRetained }) => {
    if (!claimKey) return false;
    // A generic ephemeral volume is deleted with its pod, a moment after its claim.
    if (view.getClaim(claimKey)?.isOwnedByPod ?? !isRetained) return false;
    if (!nodeSelector) return isLocal && claimKeys.has(claimKey);
    if (!matchesNodeSelector(nodeSelector, node)) return false;
    return isLocal || !matchesNodeSelector(nodeSelector, otherNode);
  });
  return (
    tied && {
      detail: `the PersistentVolume ${tied.name} (claim ${tied.claimKey ?? ''}) is tied to its Node`,
      action: 'Move the data, and delete that volume',
    }
  );
}
