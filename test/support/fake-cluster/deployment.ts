import {
  NAMESPACE,
  TEMPLATE_HASH,
  buildOwnerReference,
  getLabels,
  isServing,
  isTerminating,
  setLabels,
} from './pod.ts';
import { Workload } from './workload.ts';

const getDeletionRank = (pod) => Number(Boolean(pod.node)) + Number(pod.isReady);

/** A Deployment with its ReplicaSets. `quota` is the most pods that it may have, terminating or not. */
export class Deployment extends Workload {
  replicaSets = [];

  constructor(cluster, options) {
    const { strategy = 'RollingUpdate', maxSurge = 1, maxUnavailable = 0, ...rest } = options;
    const { quota = Infinity, ...fields } = rest;
    super(cluster, fields);
    Object.assign(this, { strategy, maxSurge, maxUnavailable, quota });
    this.rollOut();
  }

  /** Starts a rollout to the template with `changes`. */
  rollOut(changes) {
    this.template = { ...this.template, ...changes };
    const hash = `hash${this.replicaSets.length + 1}`;
    const identity = { name: `${this.name}-${hash}`, uid: this.cluster.createName('uid') };
    this.replicaSets.push({ ...identity, hash, replicas: 0, template: this.template });
    this.cluster.notifyChange();
  }

  reconcile() {
    this.#scaleReplicaSets();
    for (const replicaSet of this.replicaSets) this.#reconcileReplicaSet(replicaSet);
  }

  #listOwnedPods(replicaSet) {
    return this.listActivePods().filter((pod) => pod.owner === replicaSet);
  }

  #setReplicas(replicaSet, replicas) {
    if (replicaSet.replicas !== replicas) this.cluster.notifyChange();
    replicaSet.replicas = replicas;
  }

  #scaleReplicaSets() {
    const current = this.replicaSets.at(-1);
    const old = this.replicaSets.slice(0, -1);
    if (this.strategy === 'Recreate') {
      for (const replicaSet of old) this.#setReplicas(replicaSet, 0);
      const hasOldPods = this.listPods().some(({ owner }) => old.includes(owner));
      return this.#setReplicas(current, hasOldPods ? 0 : this.replicas);
    }
    const countOld = () => old.reduce((sum, { replicas }) => sum + replicas, 0);
    const limit = Math.max(current.replicas, this.replicas + this.maxSurge - countOld());
    this.#setReplicas(current, Math.min(this.replicas, limit));
    const readyCount = this.#listOwnedPods(current).filter(isServing).length;
    for (const replicaSet of old) {
      const surplus = Math.max(0, countOld() + readyCount - this.replicas + this.maxUnavailable);
      this.#setReplicas(replicaSet, Math.max(0, replicaSet.replicas - surplus));
    }
  }

  #reconcileReplicaSet(replicaSet) {
    for (const pod of this.listPods()) {
      if (isTerminating(pod)) continue;
      const isSelected = getLabels(pod)[TEMPLATE_HASH] === replicaSet.hash;
      if (pod.owner === replicaSet && !isSelected)
        Object.assign(pod, { owner: undefined, controller: undefined });
      if (!pod.owner && isSelected)
        Object.assign(pod, { owner: replicaSet, controller: 'ReplicaSet' });
    }
    const pods = this.#listOwnedPods(replicaSet);
    const surplus = pods.toReversed().sort((a, b) => getDeletionRank(a) - getDeletionRank(b));
    for (const pod of surplus.slice(0, Math.max(0, pods.length - replicaSet.replicas)))
      this.cluster.terminate(pod);
    replicaSet.isOverQuota = false;
    for (let count = pods.length; count < replicaSet.replicas; count++) {
      replicaSet.isOverQuota = this.listPods().length >= this.quota;
      if (replicaSet.isOverQuota) break;
      const pod = this.createPod('ReplicaSet', { ...replicaSet.template, owner: replicaSet });
      setLabels(pod, { [TEMPLATE_HASH]: replicaSet.hash });
    }
  }

  buildRawObjects() {
    const { strategy: type, maxSurge, maxUnavailable, replicas } = this;
    const buildConditions = (isOverQuota) =>
      isOverQuota
        ? [
            {
              type: 'ReplicaFailure',
              status: 'True',
              reason: 'FailedCreate',
              message: 'exceeded quota: pods',
            },
          ]
        : [];
    const deployment = {
      metadata: this.buildMetadata(),
      spec: {
        replicas,
        selector: { matchLabels: { app: this.name } },
        strategy:
          type === 'Recreate' ? { type } : { type, rollingUpdate: { maxSurge, maxUnavailable } },
      },
      status: {
        observedGeneration: 1,
        replicas: this.listActivePods().filter(({ owner }) => owner).length,
        updatedReplicas: this.#listOwnedPods(this.replicaSets.at(-1)).length,
        conditions: buildConditions(this.replicaSets.some(({ isOverQuota }) => isOverQuota)),
      },
    };
    const ownerReferences = [buildOwnerReference('Deployment', this)];
    const replicaSets = this.replicaSets
      .filter((replicaSet) => replicaSet.replicas > 0)
      .map(({ name, uid, ...replicaSet }) => ({
        metadata: { name, uid, namespace: NAMESPACE, ownerReferences },
        spec: { replicas: replicaSet.replicas },
        status: { conditions: buildConditions(replicaSet.isOverQuota) },
      }));
    return [['Deployment', deployment], ...replicaSets.map((raw) => ['ReplicaSet', raw])];
  }
}
