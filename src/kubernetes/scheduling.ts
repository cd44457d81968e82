// What `explain` reads of a cluster to judge one pod.
import {
  AppsV1Api,
  StorageV1Api,
  type V1DaemonSet,
  type V1PersistentVolume,
  type V1PersistentVolumeClaim,
  type V1Pod,
  type V1StorageClass,
} from '@kubernetes/client-node';
import { systemClock } from '../time/clock.ts';
import { ApiServer } from './api-server.ts';
import type { KubernetesError } from './errors.ts';

/** Requests have a deadline, and reject with KubernetesError. Undefined means "there is none". */
export interface SchedulingReader {
  /** The default namespace is that of the kubeconfig's context, as in kubectl. */
  pod(name: string, namespace?: string): Promise<V1Pod>;
  daemonSets(): Promise<V1DaemonSet[]>;
  claim(name: string, namespace: string): Promise<V1PersistentVolumeClaim | undefined>;
  volume(name: string): Promise<V1PersistentVolume | undefined>;
  storageClass(name: string): Promise<V1StorageClass | undefined>;
}

function undefinedIfMissing(error: unknown): undefined {
  if ((error as KubernetesError).status !== 404) throw error;
}

export function createSchedulingReader(env: NodeJS.ProcessEnv): SchedulingReader {
  const server = new ApiServer(env, systemClock);
  const { config } = server;
  const ownNamespace = (): string =>
    config.getContextObject(config.currentContext)?.namespace ?? 'default';
  return {
    async pod(name, namespace = ownNamespace()) {
      const pod = await server
        .request((api, options) => api.readNamespacedPod({ name, namespace }, options))
        .catch(undefinedIfMissing);
      if (!pod) throw new Error(`No pod ${name} in namespace ${namespace}. Name another with -n.`);
      return pod;
    },

    async daemonSets() {
      const { items } = await server.request((_, options) =>
        config.makeApiClient(AppsV1Api).listDaemonSetForAllNamespaces({}, options),
      );
      return items;
    },

    claim: (name, namespace) =>
      server
        .request((api, options) =>
          api.readNamespacedPersistentVolumeClaim({ name, namespace }, options),
        )
        .catch(undefinedIfMissing),

    volume: (name) =>
      server
        .request((api, options) => api.readPersistentVolume({ name }, options))
        .catch(undefinedIfMissing),

    storageClass: (name) =>
      server
        .request((_, options) =>
          config.makeApiClient(StorageV1Api).readStorageClass({ name }, options),
        )
        .catch(undefinedIfMissing),
  };
}
