import { PatchStrategy, setHeaderOptions } from '@kubernetes/client-node';
import type { ApiServer } from './api-server.ts';
import type { PodClient, PodReference } from './contract.ts';
import { isGoneOrChanged, type KubernetesError } from './errors.ts';
import { FIELD_MANAGER } from './node.ts';
import { DETACHED_LABEL, TEMPLATE_HASH_LABEL } from './objects/pod.ts';
import { PODS, UNFINISHED_PODS } from './objects/resources.ts';
import { listItems } from './resource.ts';

/** Returns the message of an error response. Rethrows when the API server gave no response. */
function getRefusalMessage(error: unknown): string {
  const { status, message } = error as KubernetesError;
  if (status === undefined) throw error;
  return message;
}

export function createPodClient(server: ApiServer): PodClient {
  /** Also resolves when the pod is gone, or when another pod has its name. */
  async function patchMetadata(pod: PodReference, metadata: object): Promise<void> {
    const { name, namespace, uid } = pod;
    const body = { metadata: { uid, ...metadata } };
    try {
      await server.request((api, options) =>
        api.patchNamespacedPod(
          { name, namespace, body, fieldManager: FIELD_MANAGER },
          // Merges ownerReferences by uid, so the ReplicaSet controller's concurrent edit is kept.
          setHeaderOptions('Content-Type', PatchStrategy.StrategicMergePatch, options),
        ),
      );
    } catch (error) {
      const { status, message } = error as KubernetesError;
      const hasOtherUid = status === 422 && message.includes('metadata.uid');
      if (status !== 404 && !hasOtherUid) throw error;
    }
  }

  return {
    listNodePods: (nodeName) =>
      listItems(server, {
        ...PODS,
        selectors: { fieldSelector: `${UNFINISHED_PODS},spec.nodeName=${nodeName}` },
      }),

    // Includes finished pods, whose label must also be restored.
    listDetachedPods: (signal) =>
      listItems(server, { ...PODS, selectors: { labelSelector: DETACHED_LABEL } }, signal),

    async evictPod({ name, namespace, uid }) {
      const body = {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { name, namespace },
        // A StatefulSet gives the pod's successor, on another Node, the same name.
        deleteOptions: { preconditions: { uid } },
      };
      try {
        await server.request((api, options) =>
          api.createNamespacedPodEviction({ name, namespace, body }, options),
        );
        return undefined;
      } catch (error) {
        // A budget answers 429, two budgets on one pod 500, and an admission webhook any status.
        return isGoneOrChanged(error) ? undefined : getRefusalMessage(error);
      }
    },

    async detachPod(pod, { name, uid }) {
      const templateHash = pod.labels[TEMPLATE_HASH_LABEL] ?? pod.detached?.templateHash;
      if (templateHash === undefined) return `the pod has no label ${TEMPLATE_HASH_LABEL}`;
      return patchMetadata(pod, {
        labels: { [TEMPLATE_HASH_LABEL]: null, [DETACHED_LABEL]: templateHash },
        // With an owner, the pod is deleted with its Deployment and is not pruned by a GitOps tool.
        ownerReferences: [{ apiVersion: 'apps/v1', kind: 'Deployment', name, uid }],
      }).then(() => undefined, getRefusalMessage);
    },

    async reattachPod(pod) {
      // `pod` may come from a cache that has not yet seen the detachment.
      const [livePod] = await listItems(server, {
        ...PODS,
        path: `/api/v1/namespaces/${pod.namespace}/pods`,
        selectors: { fieldSelector: `metadata.name=${pod.name}` },
      });
      if (!livePod?.detached) return;
      const { templateHash, deploymentUid } = livePod.detached;
      await patchMetadata(pod, {
        labels: { [TEMPLATE_HASH_LABEL]: templateHash, [DETACHED_LABEL]: null },
        ownerReferences: deploymentUid && [{ $patch: 'delete', uid: deploymentUid }],
      });
    },
  };
}
