import type {
  ClaimInfo,
  NamespaceInfo,
  StorageClassInfo,
  VolumeInfo,
} from '../scheduling/storage.ts';
import { SECOND } from '../time/clock.ts';
import type { Backoff } from '../time/retry.ts';
import type { BootstrapToken } from './bootstrap-token.ts';
import type { Selector } from '../scheduling/node-selector.ts';
import type { ClusterNode, NodeEvent, NodePatch } from './node.ts';
import type { DisruptionBudget } from './objects/budget.ts';
import type { ClusterPod } from './objects/pod.ts';
import type { Workload } from './objects/workload.ts';

/** Between attempts at a call that keeps failing. */
export const BACKOFF: Backoff = { first: SECOND / 4, longest: 15 * SECOND };

/** An informer's copy of the cluster's Nodes. In an outage it keeps the last that it knew. */
export interface NodeCache {
  get(name: string): ClusterNode | undefined;
  list(): ClusterNode[];
  /** Until this is true, a Node that is missing here may still exist. It then stays true. */
  readonly hasSynced: boolean;
}

/** An informer calls these after it has updated its cache. They must not throw. */
export interface SyncListener {
  /** The cache has caught up with the cluster: at first, and after each new listing. */
  onSync(): void;
  /** The informer retries by itself. */
  onError(error: unknown): void;
}

export interface InformerListener extends SyncListener {
  /** The object was added, changed or deleted. A Node's key is its name. */
  onChange(key: string): void;
}

export interface ClusterObjects {
  /** Those that have not finished, bound or not. */
  readonly pods: readonly ClusterPod[];
  readonly budgets: readonly DisruptionBudget[];
  /** Without the ReplicaSets that are scaled to 0. */
  readonly workloads: readonly Workload[];
  readonly volumes: readonly VolumeInfo[];
  readonly claims: readonly ClaimInfo[];
  readonly storageClasses: readonly StorageClassInfo[];
  readonly namespaces: readonly NamespaceInfo[];
}

export interface ObjectCache {
  /** Every informer has synced, and none is failing or stopped. Otherwise `read` may omit objects. */
  readonly isCurrent: boolean;
  /** Returns the same object until a cached field changes. */
  read(): ClusterObjects;
}

export type PodReference = Pick<ClusterPod, 'namespace' | 'name' | 'uid'>;

/** Lists read the API server, not a cache. A write has no effect when no pod has that uid. */
export interface PodClient {
  /** Those that have not finished. */
  listNodePods(nodeName: string): Promise<ClusterPod[]>;
  listDetachedPods(signal?: AbortSignal): Promise<ClusterPod[]>;
  /** Resolves to the API server's message when it refuses, as it does for a disruption budget. */
  evictPod(pod: PodReference): Promise<string | undefined>;
  /**
   * Takes the pod out of its ReplicaSet, which then starts another. Services and disruption budgets
   * still select it. Resolves to the API server's message when it refuses.
   */
  detachPod(
    pod: ClusterPod,
    deployment: Pick<Workload, 'name' | 'uid'>,
  ): Promise<string | undefined>;
  /** Undoes `detachPod`. Has no effect on a pod that is not detached. */
  reattachPod(pod: PodReference): Promise<void>;
}

/** Tokens are written and never read, since the right to read covers every Secret. */
export interface BootstrapTokens {
  /** Changes nothing, and answers false, when there is a token with that id. */
  createBootstrapToken(token: BootstrapToken): Promise<boolean>;
  /** Also resolves when there is none. */
  deleteBootstrapToken(id: string): Promise<void>;
}

export interface ConditionEvent extends NodeEvent {
  /** The same for each repeat, which raises the Event's count. */
  readonly id: string;
  readonly type: 'Normal' | 'Warning';
}

/** `cluster` is the config's. */
export interface StatusWriter {
  writeStatus(cluster: string, text: string): Promise<void>;
  /** About that Node or, without one, about the status ConfigMap. */
  recordCondition(
    cluster: string,
    nodeName: string | undefined,
    event: ConditionEvent,
  ): Promise<void>;
}

/** All that we ask of an API server. Requests have a deadline, and reject with KubernetesError. */
export interface Kubernetes extends BootstrapTokens, PodClient, StatusWriter {
  /** The text of each status ConfigMap. There is one, unless the provider has moved. */
  readStatus(cluster: string): Promise<string[]>;
  /** kube-system's UID. */
  clusterUid(signal?: AbortSignal): Promise<string>;
  /** All Nodes, or only the one named `name`. */
  listNodes(signal?: AbortSignal, name?: string): Promise<ClusterNode[]>;
  /** Runs an informer until `signal` aborts. */
  watchNodes(listener: InformerListener, signal: AbortSignal): NodeCache;
  /** Changes nothing, and answers undefined, when the Node has changed or gone since it was read. */
  patchNode(
    node: ClusterNode,
    patch: NodePatch,
    signal?: AbortSignal,
  ): Promise<ClusterNode | undefined>;
  /** Has no effect when no Node has that uid. */
  deleteNode(node: ClusterNode): Promise<void>;
  listObjects(signal?: AbortSignal): Promise<ClusterObjects>;
  /** The required node selectors of each unbound pod that has any, until `signal` aborts. */
  watchPendingSelectors(
    onError: (error: unknown) => void,
    signal: AbortSignal,
  ): { list(): (readonly Selector[])[] };
  /** Runs informers until `signal` aborts, which also empties the cache. */
  watchObjects(listener: SyncListener, signal: AbortSignal): ObjectCache;
  recordEvent(node: ClusterNode, event: NodeEvent, signal?: AbortSignal): Promise<void>;
}
