import { PatchStrategy, setHeaderOptions, type CoreV1Event } from '@kubernetes/client-node';
import { CLUSTER_LABEL } from '../pools/labels.ts';
import type { ApiServer } from './api-server.ts';
import type { Kubernetes, StatusWriter } from './contract.ts';
import type { KubernetesError } from './errors.ts';
import { FIELD_MANAGER } from './node.ts';

const KEY = 'status';
const STATUS_LABEL = 'hcloud-pools/status';

const statusOf = (error: unknown): number | undefined => (error as KubernetesError).status;

/** `place` is `namespace/name`. Without it, the ConfigMap is named after the cluster. */
export function createStatusClient(
  server: ApiServer,
  place: string | undefined,
): StatusWriter & Pick<Kubernetes, 'readStatus'> {
  // Called within a request, once the kubeconfig has been loaded.
  function configMapOf(cluster: string): { namespace: string; name: string } {
    const [namespace, name] = place?.split('/') ?? [];
    if (namespace && name) return { namespace, name };
    const { config } = server;
    return {
      namespace: config.getContextObject(config.currentContext)?.namespace ?? 'kube-system',
      name: `hcloud-pools-${cluster.toLowerCase().replace(/[_.]/g, '-')}-status`,
    };
  }

  return {
    async writeStatus(cluster, text) {
      const labels = { [CLUSTER_LABEL]: cluster, [STATUS_LABEL]: 'true' };
      const data = { [KEY]: text };
      try {
        await server.request((api, options) =>
          api.patchNamespacedConfigMap(
            {
              ...configMapOf(cluster),
              fieldManager: FIELD_MANAGER,
              body: { metadata: { labels }, data },
            },
            setHeaderOptions('Content-Type', PatchStrategy.MergePatch, options),
          ),
        );
      } catch (error) {
        if (statusOf(error) !== 404) throw error;
        await server.request((api, options) => {
          const { namespace, name } = configMapOf(cluster);
          return api.createNamespacedConfigMap(
            { namespace, body: { metadata: { name, labels }, data } },
            options,
          );
        });
      }
    },

    async readStatus(cluster) {
      const labelSelector = `${STATUS_LABEL},${CLUSTER_LABEL}=${cluster}`;
      const { items } = await server.request(async (api, options) =>
        place
          ? { items: [await api.readNamespacedConfigMap(configMapOf(cluster), options)] }
          : api.listConfigMapForAllNamespaces({ labelSelector }, options),
      );
      return items.flatMap(({ data }) => data?.[KEY] ?? []);
    },

    async recordCondition(cluster, nodeName, { id, type, reason, message }) {
      const name = `hcloud-pools.${id}`;
      // An Event about an object that has no namespace must go in `default`.
      const namespaceOf = (): string => (nodeName ? 'default' : configMapOf(cluster).namespace);
      const now = new Date(server.clock.now());
      try {
        await server.request((api, options) => {
          // `kubectl describe node` finds Events by a UID that is the Node's name.
          const about = nodeName
            ? { kind: 'Node', name: nodeName, uid: nodeName }
            : { kind: 'ConfigMap', ...configMapOf(cluster) };
          const body = {
            metadata: { name },
            involvedObject: { apiVersion: 'v1', ...about },
            source: { component: FIELD_MANAGER },
            firstTimestamp: now,
            lastTimestamp: now,
            type,
            reason,
            message,
            count: 1,
          };
          return api.createNamespacedEvent({ namespace: namespaceOf(), body }, options);
        });
      } catch (error) {
        if (statusOf(error) !== 409) throw error;
        const patch = (body: object): Promise<CoreV1Event> =>
          server.request((api, options) =>
            api.patchNamespacedEvent(
              { namespace: namespaceOf(), name, body },
              setHeaderOptions('Content-Type', PatchStrategy.MergePatch, options),
            ),
          );
        // We may not read Events, but the reply to a patch tells the count, whoever last raised it.
        const { count = 1 } = await patch({ type, message, lastTimestamp: now.toISOString() });
        await patch({ count: count + 1 });
      }
    },
  };
}
