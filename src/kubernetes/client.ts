import { PatchStrategy, setHeaderOptions } from '@kubernetes/client-node';
import { systemClock } from '../time/clock.ts';
import { ApiServer } from './api-server.ts';
import { TOKEN_NAMESPACE, secretNameOf, secretOf } from './bootstrap-token.ts';
import type { Kubernetes } from './contract.ts';
import { KubernetesError, isGoneOrChanged } from './errors.ts';
import { startInformer } from './informer.ts';
import { FIELD_MANAGER, mergePatchOf, readNode, type ClusterNode } from './node.ts';
import { listObjects, watchObjects } from './objects/cache.ts';
import { PENDING_SELECTORS } from './objects/resources.ts';
import { createPodClient } from './pod-client.ts';
import { listItems, type Resource } from './resource.ts';
import { createStatusClient } from './status.ts';

const NODES: Resource<ClusterNode> = { path: '/api/v1/nodes', read: readNode };
const HIDDEN = '[redacted]';

export function createKubernetes(env: NodeJS.ProcessEnv, clock = systemClock): Kubernetes {
  const server = new ApiServer(env, clock);

  return {
    ...createStatusClient(server, env.HCLOUD_POOLS_STATUS),
    ...createPodClient(server),

    async clusterUid(signal) {
      const { metadata } = await server.request(
        (api, options) => api.readNamespace({ name: 'kube-system' }, options),
        signal,
      );
      if (!metadata?.uid) throw new KubernetesError('Kubernetes gave no UID for kube-system');
      return metadata.uid;
    },

    listNodes(signal, name) {
      const selectors = name ? { fieldSelector: `metadata.name=${name}` } : undefined;
      return listItems(server, { ...NODES, selectors }, signal);
    },

    watchNodes: (listener, signal) => startInformer(server, NODES, listener, signal),

    listObjects: (signal) => listObjects(server, signal),

    watchPendingSelectors: (onError, signal) =>
      startInformer(server, PENDING_SELECTORS, { onError, onChange() {}, onSync() {} }, signal),

    watchObjects: (listener, signal) => watchObjects(server, listener, signal),

    async patchNode(node, patch, signal) {
      const params = {
        name: node.name,
        fieldManager: FIELD_MANAGER,
        body: mergePatchOf(node, patch),
      };
      try {
        const patched = await server.request(
          (api, options) =>
            api.patchNode(
              params,
              setHeaderOptions('Content-Type', PatchStrategy.MergePatch, options),
            ),
          signal,
        );
        return readNode(patched);
      } catch (error) {
        if (isGoneOrChanged(error)) return undefined;
        throw error;
      }
    },

    async deleteNode({ name, uid }) {
      const params = { name, body: { preconditions: { uid } } };
      try {
        await server.request((api, options) => api.deleteNode(params, options));
      } catch (error) {
        if (!isGoneOrChanged(error)) throw error;
      }
    },

    async createBootstrapToken(token) {
      const params = { namespace: TOKEN_NAMESPACE, body: secretOf(token) };
      try {
        await server.request((api, options) => api.createNamespacedSecret(params, options));
        return true;
      } catch (error) {
        const { status, message } = error as KubernetesError;
        if (status === 409) return false;
        // An admission webhook may quote what it refuses.
        const shown = message
          .replaceAll(token.secret, HIDDEN)
          .replaceAll(btoa(token.secret), HIDDEN);
        throw new KubernetesError(shown, status);
      }
    },

    async deleteBootstrapToken(id) {
      const params = { namespace: TOKEN_NAMESPACE, name: secretNameOf(id) };
      try {
        await server.request((api, options) => api.deleteNamespacedSecret(params, options));
      } catch (error) {
        if ((error as KubernetesError).status !== 404) throw error;
      }
    },

    async recordEvent({ name, uid }, { reason, message }, signal) {
      const now = new Date(clock.now());
      const body = {
        metadata: { generateName: `${name}-` },
        involvedObject: { apiVersion: 'v1', kind: 'Node', name, uid },
        type: 'Warning',
        reason,
        message,
        source: { component: FIELD_MANAGER },
        firstTimestamp: now,
        lastTimestamp: now,
        count: 1,
      };
      // An Event about an object that has no namespace must go in `default`.
      await server.request(
        (api, options) => api.createNamespacedEvent({ namespace: 'default', body }, options),
        signal,
      );
    },
  };
}
