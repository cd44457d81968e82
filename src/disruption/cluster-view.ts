// The cluster's objects at one instant, with the indexes that disruption needs. Each is built on first use.
import type { ClusterObjects } from '../kubernetes/contract.ts';
import type { ClusterNode } from '../kubernetes/node.ts';
import type { DisruptionBudget } from '../kubernetes/objects/budget.ts';
import type { ClusterPod } from '../kubernetes/objects/pod.ts';
import type { Workload } from '../kubernetes/objects/workload.ts';
import { matchesLabelSelector } from '../scheduling/label-selector.ts';
import type { ClaimInfo } from '../scheduling/storage.ts';

const formatKey = (kind: string, namespace: string, name: string): string =>
  `${kind}/${namespace}/${name}`;

export class ClusterView {
  readonly objects: ClusterObjects;
  readonly nodes: ReadonlyMap<string, ClusterNode>;
  /** The name of the pod that this process runs in. */
  readonly ownPod?: string;
  #placeholders?: ClusterPod[];
  #podsByNode?: Map<string, ClusterPod[]>;
  #podsByNamespace?: Map<string, ClusterPod[]>;
  readonly #podsByWorkload = new Map<string, Map<string | undefined, ClusterPod[]>>();
  #workloads?: Map<string, Workload>;
  #budgetsByNamespace?: Map<string, DisruptionBudget[]>;
  #claims?: Map<string, ClaimInfo>;

  constructor(objects: ClusterObjects, nodes: readonly ClusterNode[], ownPod?: string) {
    this.objects = objects;
    this.nodes = new Map(nodes.map((node) => [node.name, node]));
    this.ownPod = ownPod;
  }

  /** The chart's spare pods, bound or not. */
  get placeholders(): readonly ClusterPod[] {
    return (this.#placeholders ??= this.objects.pods.filter(
      (pod) => pod.isPlaceholder && !pod.isTerminating,
    ));
  }

  getNodePods(nodeName: string): readonly ClusterPod[] {
    this.#podsByNode ??= Map.groupBy(this.objects.pods, (pod) => pod.nodeName);
    return this.#podsByNode.get(nodeName) ?? [];
  }

  /** `kind/namespace/name` of the pod's Deployment, or else of its controller. */
  getWorkloadKey(pod: ClusterPod): string | undefined {
    const { controller, detached, namespace } = pod;
    if (detached?.deploymentName)
      return formatKey('Deployment', namespace, detached.deploymentName);
    if (!controller) return undefined;
    const key = formatKey(controller.kind, namespace, controller.name);
    const parent = this.getWorkload(key)?.controller;
    const parentKey =
      parent?.kind === 'Deployment' && formatKey(parent.kind, namespace, parent.name);
    return parentKey || key;
  }

  /** Undefined for a kind that is not watched, and for a workload that is gone. */
  getWorkload(key: string | undefined): Workload | undefined {
    this.#workloads ??= new Map(
      this.objects.workloads.map((each) => [formatKey(each.kind, each.namespace, each.name), each]),
    );
    return this.#workloads.get(key ?? '');
  }

  getWorkloadPods(key: string): readonly ClusterPod[] {
    const [, namespace = ''] = key.split('/');
    const byNamespace = (this.#podsByNamespace ??= Map.groupBy(
      this.objects.pods,
      (pod) => pod.namespace,
    ));
    const byWorkload = this.#podsByWorkload.getOrInsertComputed(namespace, () =>
      Map.groupBy(byNamespace.get(namespace) ?? [], (pod) => this.getWorkloadKey(pod)),
    );
    return byWorkload.get(key) ?? [];
  }

  /** How many pods the workload wants. Undefined for a kind that is not watched. */
  getDesiredCount(key: string): number | undefined {
    return (
      this.getWorkload(key)?.replicas ?? (/^(Deployment|ReplicaSet)\//.test(key) ? 0 : undefined)
    );
  }

  /** A pod's own condition lags behind that of its Node. */
  isServing(pod: ClusterPod): boolean {
    return pod.isReady && !pod.isTerminating && this.nodes.get(pod.nodeName)?.ready === true;
  }

  findBudgets(pod: Pick<ClusterPod, 'namespace' | 'labels'>): DisruptionBudget[] {
    this.#budgetsByNamespace ??= Map.groupBy(this.objects.budgets, (each) => each.namespace);
    const budgets = this.#budgetsByNamespace.get(pod.namespace) ?? [];
    return budgets.filter(({ selector }) => matchesLabelSelector(selector, pod.labels));
  }

  getClaim(key: string): ClaimInfo | undefined {
    this.#claims ??= new Map(this.objects.claims.map((claim) => [claim.key, claim]));
    return this.#claims.get(key);
  }
}
