import type { Labels } from '../pools/labels.ts';
import { matchesLabelSelector } from './label-selector.ts';
import { createNodeInfo, type NodeInfo, type SchedulingNode } from './node-info.ts';
import type { AffinityTerm, PodQuery } from './pod-constraints.ts';
import { PodIndex } from './pod-index.ts';
import type { PodInfo } from './pod-info.ts';
import type { ClaimInfo, NamespaceInfo, StorageClassInfo, VolumeInfo } from './storage.ts';
import { UNSCHEDULABLE_TAINT } from './tolerations.ts';

export interface SnapshotInput<P extends PodInfo> {
  readonly nodes: Iterable<SchedulingNode>;
  /** A pod that is bound to none of `nodes` is ignored. */
  readonly pods: Iterable<P>;
  readonly volumes?: Iterable<VolumeInfo>;
  readonly claims?: Iterable<ClaimInfo>;
  readonly storageClasses?: Iterable<StorageClassInfo>;
  readonly namespaces?: Iterable<NamespaceInfo>;
  /**
   * Scores only this many feasible Nodes for a pod, the latest added first. A pod is still placed
   * if any Node is feasible, but maybe not where the scheduler would put it. Default: all.
   */
  readonly scoredNodeLimit?: number;
}

/** The objects that no simulation changes. */
export interface StaticObjects {
  readonly volumes: ReadonlyMap<string, VolumeInfo>;
  readonly claims: ReadonlyMap<string, ClaimInfo>;
  readonly storageClasses: ReadonlyMap<string, StorageClassInfo>;
  readonly namespaces: ReadonlyMap<string, NamespaceInfo>;
}

export interface PlacedPod<P extends PodInfo = PodInfo> {
  readonly pod: P;
  readonly node: SchedulingNode;
}

interface MutableState<P extends PodInfo> {
  readonly nodes: Map<string, NodeInfo<P>>;
  /** The Node name of each pod that `addPod` placed, by uid. */
  readonly addedPods: Map<string, string>;
  /** By uid. */
  readonly pendingPods: Map<string, P>;
}

function indexBy<K extends string, T extends Record<K, string>>(
  key: K,
  items: Iterable<T> = [],
): Map<string, T> {
  return new Map(Iterator.from(items).map((item) => [item[key], item]));
}

/** A cluster as the scheduler sees it. Changes to a fork and to its parent do not affect each other. */
export class ClusterSnapshot<P extends PodInfo = PodInfo> {
  readonly objects: StaticObjects;
  readonly scoredNodeLimit?: number;
  readonly #index: PodIndex;
  #state: MutableState<P>;
  #isStateShared = true;

  private constructor(
    objects: StaticObjects,
    index: PodIndex,
    state: MutableState<P>,
    scoredNodeLimit?: number,
  ) {
    this.scoredNodeLimit = scoredNodeLimit;
    this.objects = objects;
    this.#index = index;
    this.#state = state;
  }

  static create<P extends PodInfo>(input: SnapshotInput<P>): ClusterSnapshot<P> {
    const podsByNode = Map.groupBy(input.pods, ({ nodeName }) => nodeName);
    const index = new PodIndex();
    const nodes = new Map<string, NodeInfo<P>>();
    for (const node of input.nodes) {
      const pods = podsByNode.get(node.name) ?? [];
      nodes.set(node.name, createNodeInfo(node, pods));
      for (const pod of pods) index.addPod(pod, node.name);
    }
    const objects = {
      volumes: indexBy('name', input.volumes),
      claims: indexBy('key', input.claims),
      storageClasses: indexBy('name', input.storageClasses),
      namespaces: indexBy('name', input.namespaces),
    };
    const pendingPods = indexBy(
      'uid',
      podsByNode.get('')?.filter((pod) => !pod.isTerminating),
    );
    return new ClusterSnapshot(
      objects,
      index,
      { nodes, addedPods: new Map(), pendingPods },
      input.scoredNodeLimit,
    );
  }

  /** O(1). The first change after it copies the map of Nodes. */
  fork(): ClusterSnapshot<P> {
    this.#isStateShared = true;
    return new ClusterSnapshot(this.objects, this.#index, this.#state, this.scoredNodeLimit);
  }

  getNode(name: string): NodeInfo<P> | undefined {
    return this.#state.nodes.get(name);
  }

  listNodes(): MapIterator<NodeInfo<P>> {
    return this.#state.nodes.values();
  }

  /** Unbound and not terminating. */
  get pendingPods(): readonly P[] {
    return [...this.#state.pendingPods.values()];
  }

  /** The Node that has `pod` in this snapshot. */
  findNodeOfPod({ uid, nodeName }: PodInfo): NodeInfo<P> | undefined {
    const info = this.getNode(this.#state.addedPods.get(uid) ?? nodeName);
    return info?.pods.some((pod) => pod.uid === uid) ? info : undefined;
  }

  /** Replaces a Node of the same name, and keeps its pods. */
  addNode(node: SchedulingNode): void {
    this.#setNode(node, this.getNode(node.name)?.pods ?? []);
  }

  /** Also removes its pods. */
  removeNode(name: string): void {
    this.#getWritableState().nodes.delete(name);
  }

  /** Also adds the unschedulable taint, as the node controller does. */
  cordonNode(name: string): void {
    const { node } = this.requireNode(name);
    const taints = node.taints.filter(({ key }) => key !== UNSCHEDULABLE_TAINT.key);
    this.addNode({ ...node, cordoned: true, taints: [...taints, UNSCHEDULABLE_TAINT] });
  }

  /** Applies no filter. A pod that is pending or on another Node is moved. */
  addPod(pod: P, nodeName: string): void {
    this.removePod(pod);
    const { node, pods } = this.requireNode(nodeName);
    this.#setNode(node, [...pods, pod]);
    this.#getWritableState().addedPods.set(pod.uid, nodeName);
    this.#index.addPod(pod, nodeName);
  }

  /** Does nothing if the snapshot has no pod with that uid. */
  removePod(pod: P): void {
    const info = this.findNodeOfPod(pod);
    if (info)
      this.#setNode(
        info.node,
        info.pods.filter(({ uid }) => uid !== pod.uid),
      );
    this.#getWritableState().pendingPods.delete(pod.uid);
  }

  requireNode(name: string): NodeInfo<P> {
    const info = this.getNode(name);
    if (!info) throw new Error(`The cluster snapshot has no node named "${name}"`);
    return info;
  }

  matchesPodQuery(query: PodQuery, pod: PodInfo): boolean {
    return (
      this.#matchesNamespace(query, pod.namespace) &&
      matchesLabelSelector(query.selector, pod.labels)
    );
  }

  /** The placed pods that match `query`, terminating ones included. */
  findPods(query: PodQuery): PlacedPod<P>[] {
    const { byLabels } = this.#index;
    const namespaces = query.namespaceSelector
      ? byLabels.keys().filter((namespace) => this.#matchesNamespace(query, namespace))
      : new Set(query.namespaces);
    return [...namespaces].flatMap((namespace) => {
      const matchedLabels = new Set<Labels>();
      const nodeNames = new Set<string>();
      const index = byLabels.get(namespace);
      for (const labels of index?.listCandidates(query.selector) ?? []) {
        if (!matchesLabelSelector(query.selector, labels)) continue;
        matchedLabels.add(labels);
        for (const name of index?.nodeNames.get(labels) ?? []) nodeNames.add(name);
      }
      return this.#scanNodes(
        nodeNames,
        (pod) => matchedLabels.has(pod.labels) && pod.namespace === namespace,
      );
    });
  }

  /** The affinity terms of placed pods that pass `predicate` and select `target`. */
  findTermsSelecting(
    target: PodInfo,
    predicate: (term: AffinityTerm) => boolean,
  ): { term: AffinityTerm; owners: PlacedPod<P>[] }[] {
    const found: { term: AffinityTerm; owners: PlacedPod<P>[] }[] = [];
    this.#index.byAffinityTerm.forEach((nodeNames, term) => {
      if (!predicate(term) || !this.matchesPodQuery(term, target)) return;
      const owners = this.#scanNodes(nodeNames, (pod) =>
        pod.constraints.affinityTerms.includes(term),
      );
      if (owners.length > 0) found.push({ term, owners });
    });
    return found;
  }

  findClaimUsers(claimKey: string): PlacedPod<P>[] {
    return this.#scanNodes(this.#index.byClaimKey.get(claimKey) ?? [], (pod) =>
      pod.claims.some(({ key }) => key === claimKey),
    );
  }

  #matchesNamespace({ namespaces, namespaceSelector }: PodQuery, name: string): boolean {
    if (namespaces.includes(name)) return true;
    if (!namespaceSelector) return false;
    const labels = this.objects.namespaces.get(name)?.labels ?? {
      'kubernetes.io/metadata.name': name,
    };
    return matchesLabelSelector(namespaceSelector, labels);
  }

  #scanNodes(nodeNames: Iterable<string>, predicate: (pod: P) => boolean): PlacedPod<P>[] {
    const found: PlacedPod<P>[] = [];
    for (const name of nodeNames) {
      const info = this.getNode(name);
      if (!info) continue;
      for (const pod of info.pods) if (predicate(pod)) found.push({ pod, node: info.node });
    }
    return found;
  }

  #setNode(node: SchedulingNode, pods: readonly P[]): void {
    this.#getWritableState().nodes.set(node.name, createNodeInfo(node, pods));
  }

  #getWritableState(): MutableState<P> {
    if (this.#isStateShared) {
      const { nodes, addedPods, pendingPods } = this.#state;
      this.#state = {
        nodes: new Map(nodes),
        addedPods: new Map(addedPods),
        pendingPods: new Map(pendingPods),
      };
      this.#isStateShared = false;
    }
    return this.#state;
  }
}
