// The controllers other than Deployment's.
import { isTerminating } from './pod.ts';
import { selectsNode } from './scheduler.ts';
import { Workload } from './workload.ts';

/** Creates a pod only once its predecessor of the same name is gone. */
export class StatefulSet extends Workload {
  reconcile() {
    const pods = this.listPods();
    for (const pod of pods) if (pod.ordinal >= this.replicas) this.cluster.terminate(pod);
    for (let ordinal = 0; ordinal < this.replicas; ordinal++) {
      if (pods.some((pod) => pod.ordinal === ordinal)) continue;
      this.createPod('StatefulSet', { name: `${this.name}-${ordinal}`, ordinal });
    }
  }

  buildRawObjects() {
    const count = this.listPods().length;
    const revisions = { currentRevision: 'revision-1', updateRevision: 'revision-1' };
    const raw = {
      metadata: this.buildMetadata(),
      spec: { replicas: this.replicas, updateStrategy: { type: 'RollingUpdate' } },
      status: { observedGeneration: 1, replicas: count, updatedReplicas: count, ...revisions },
    };
    return [['StatefulSet', raw]];
  }
}

/** Runs one pod for `durationMs`. A pod that ends earlier is a failure, and is retried. */
export class Job extends Workload {
  failureCount = 0;
  isComplete = false;
  #pod;

  reconcile() {
    if (this.#pod?.hasSucceeded) Object.assign(this, { isComplete: true, replicas: 0 });
    if (this.isComplete || this.listActivePods().length > 0) return;
    if (this.#pod) this.failureCount++;
    this.#pod = this.createPod('Job', { spec: { restartPolicy: 'Never', ...this.template.spec } });
  }
}

/** Keeps one pod on each Ready Node that its template selects, cordoned or not. */
class PerNodeWorkload extends Workload {
  createMissingPods(controller, fields) {
    const covered = new Set(this.listPods().map(({ node }) => node));
    for (const node of this.cluster.listNodes()) {
      if (node.isReady && !covered.has(node.name) && selectsNode(this.template, node))
        this.createPod(controller, { node: node.name, ...fields });
    }
  }
}

export class DaemonSet extends PerNodeWorkload {
  reconcile() {
    this.createMissingPods('DaemonSet');
  }
}

/** Sets `spec.nodeName` itself, as Longhorn does for its instance managers. */
export class NodeOperator extends PerNodeWorkload {
  reconcile() {
    this.createMissingPods('InstanceManager', { isPreset: true });
  }
}

/** The ReplicaSets of pods that a test has added one by one: each has one replica. */
export const buildStandaloneReplicaSets = (pods) =>
  pods
    .filter((pod) => !pod.workload && pod.controller === 'ReplicaSet' && !isTerminating(pod))
    .map(({ owner }) => [
      'ReplicaSet',
      { metadata: { ...owner, namespace: 'default' }, spec: { replicas: 1 }, status: {} },
    ]);
