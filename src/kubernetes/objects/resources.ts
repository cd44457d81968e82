import type { Selector } from '../../scheduling/node-selector.ts';
import {
  readClaimInfo,
  readNamespaceInfo,
  readStorageClassInfo,
  readVolumeInfo,
} from '../../scheduling/storage.ts';
import type { ClusterObjects } from '../contract.ts';
import type { Resource } from '../resource.ts';
import { readDisruptionBudget } from './budget.ts';
import { readClusterPod, type ClusterPod } from './pod.ts';
import { readWorkload, type Workload } from './workload.ts';

export const UNFINISHED_PODS = 'status.phase!=Succeeded,status.phase!=Failed';

export const PODS: Resource<ClusterPod> = {
  path: '/api/v1/pods',
  selectors: { fieldSelector: UNFINISHED_PODS },
  read: readClusterPod,
};

export const PENDING_SELECTORS: Resource<readonly Selector[]> = {
  path: PODS.path,
  selectors: { fieldSelector: 'spec.nodeName=,status.phase=Pending' },
  read(raw) {
    const { nodeSelectors } = readClusterPod(raw).constraints;
    return nodeSelectors.length > 0 ? nodeSelectors : undefined;
  },
};

const WORKLOADS: readonly Resource<Workload>[] = [
  { path: '/apis/apps/v1/deployments', read: (raw) => readWorkload('Deployment', raw) },
  { path: '/apis/apps/v1/statefulsets', read: (raw) => readWorkload('StatefulSet', raw) },
  {
    path: '/apis/apps/v1/replicasets',
    read(raw) {
      const workload = readWorkload('ReplicaSet', raw);
      // A Deployment keeps ten scaled-down ReplicaSets as its history.
      return workload.replicas > 0 ? workload : undefined;
    },
  },
];

/** The resources behind each field of ClusterObjects. The chart grants list and watch on each. */
const RESOURCES_BY_FIELD: {
  readonly [Field in keyof ClusterObjects]: readonly Resource<ClusterObjects[Field][number]>[];
} = {
  pods: [PODS],
  budgets: [{ path: '/apis/policy/v1/poddisruptionbudgets', read: readDisruptionBudget }],
  workloads: WORKLOADS,
  volumes: [{ path: '/api/v1/persistentvolumes', read: readVolumeInfo }],
  claims: [{ path: '/api/v1/persistentvolumeclaims', read: readClaimInfo }],
  storageClasses: [{ path: '/apis/storage.k8s.io/v1/storageclasses', read: readStorageClassInfo }],
  namespaces: [{ path: '/api/v1/namespaces', read: readNamespaceInfo }],
};

export const OBJECT_RESOURCES: readonly Resource<unknown>[] =
  Object.values(RESOURCES_BY_FIELD).flat();

/** `getItems` returns what was read from one of OBJECT_RESOURCES, or undefined for nothing. */
export function collectObjects(
  getItems: (resource: Resource<unknown>) => unknown[] | undefined,
): ClusterObjects {
  const entries = Object.entries(RESOURCES_BY_FIELD).map(([field, resources]) => [
    field,
    resources.flatMap((resource) => getItems(resource) ?? []),
  ]);
  return Object.fromEntries(entries) as ClusterObjects;
}
