// Every write of a disruption to Kubernetes. It remembers each until the informers have caught up.
import { OperationCancelledError } from '../fleet/errors.ts';
import type { ClusterObjects, Kubernetes, NodeCache } from '../kubernetes/contract.ts';
import type { ClusterNode, NodePatch } from '../kubernetes/node.ts';
import type { ClusterPod } from '../kubernetes/objects/pod.ts';
import type { Workload } from '../kubernetes/objects/workload.ts';
import { MINUTE, type Clock } from '../time/clock.ts';

/** An informer that is further behind than this has failed, and nothing is decided on it. */
const MAX_CACHE_LAG = MINUTE;

export class ClusterWriter {
  /** By name: the Node as we have last written it, and the versions that it supersedes. */
  readonly #nodes = new Map<string, { node: ClusterNode; staleVersions: Set<string> }>();
  /** By uid. */
  readonly #pods = new Map<string, { changes: Partial<ClusterPod>; writtenAt: number }>();
  readonly #kubernetes: Kubernetes;
  readonly #cache: NodeCache;
  readonly #clock: Clock;
  readonly #isActive: () => boolean;

  constructor(kubernetes: Kubernetes, cache: NodeCache, clock: Clock, isActive: () => boolean) {
    this.#kubernetes = kubernetes;
    this.#cache = cache;
    this.#clock = clock;
    this.#isActive = isActive;
  }

  getNode(name: string): ClusterNode | undefined {
    const cached = this.#cache.get(name);
    const written = this.#nodes.get(name);
    if (written?.staleVersions.has(cached?.version ?? '')) return written.node;
    this.#nodes.delete(name);
    return cached;
  }

  listNodes(): ClusterNode[] {
    for (const name of this.#nodes.keys()) this.getNode(name);
    return this.#cache.list().map((node) => this.#nodes.get(node.name)?.node ?? node);
  }

  /** `objects` with the evictions and detachments that it may not show yet. */
  applyWrites(objects: ClusterObjects): ClusterObjects {
    for (const [uid, { writtenAt }] of this.#pods) {
      if (this.#clock.monotonic() - writtenAt > MAX_CACHE_LAG) this.#pods.delete(uid);
    }
    if (this.#pods.size === 0) return objects;
    const pods = objects.pods.map((pod) => {
      const changes = this.#pods.get(pod.uid)?.changes;
      return changes ? { ...pod, ...changes } : pod;
    });
    return { ...objects, pods };
  }

  /** Rejects with OperationCancelledError when the Node has changed since it was read. */
  async patchNode(node: ClusterNode, patch: NodePatch): Promise<ClusterNode> {
    this.requireLeadership();
    const patched = await this.#kubernetes.patchNode(node, patch);
    if (!patched) throw new OperationCancelledError();
    const staleVersions = new Set(this.#nodes.get(node.name)?.staleVersions).add(node.version);
    this.#nodes.set(node.name, { node: patched, staleVersions });
    return patched;
  }

  /** Resolves to the API server's refusal, if any. */
  async evictPod(pod: ClusterPod): Promise<string | undefined> {
    this.requireLeadership();
    const refusal = await this.#kubernetes.evictPod(pod);
    if (!refusal) this.#remember(pod, { isTerminating: true });
    return refusal;
  }

  /** Resolves to the API server's refusal, if any. */
  async detachPod(pod: ClusterPod, deployment: Workload): Promise<string | undefined> {
    this.requireLeadership();
    const refusal = await this.#kubernetes.detachPod(pod, deployment);
    if (!refusal)
      this.#remember(pod, { detached: { templateHash: '', deploymentName: deployment.name } });
    return refusal;
  }

  async reattachPods(nodeName: string): Promise<void> {
    for (const pod of await this.#kubernetes.listNodePods(nodeName)) {
      if (!pod.detached) continue;
      this.requireLeadership();
      await this.#kubernetes.reattachPod(pod);
      this.#pods.delete(pod.uid);
    }
  }

  requireLeadership(): void {
    if (!this.#isActive()) throw new OperationCancelledError();
  }

  #remember({ uid }: ClusterPod, changes: Partial<ClusterPod>): void {
    const earlier = this.#pods.get(uid)?.changes;
    this.#pods.set(uid, {
      changes: { ...earlier, ...changes },
      writtenAt: this.#clock.monotonic(),
    });
  }
}
