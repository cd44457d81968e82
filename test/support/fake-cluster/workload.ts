import { SECOND } from '../../../src/time/clock.ts';
import { NAMESPACE, isServing, isTerminating } from './pod.ts';

/** A controller and its pods. `template` has the fields of a pod, which also gets the label `app`. */
export class Workload {
  /** Each time that it went from some ready pods to none while `replicas` was above 0. */
  outages = [];
  /** Summed over its pods that have been bound. */
  pendingMs = 0;
  wasAvailable = false;

  constructor(cluster, { name, replicas = 1, labels, annotations, ...template }) {
    Object.assign(this, { cluster, name, replicas, uid: cluster.createName('uid') });
    const metadata = { labels: { app: name, ...labels }, annotations };
    this.template = { startupMs: 5 * SECOND, metadata, ...template };
  }

  /** With those that are terminating or detached. */
  listPods() {
    return this.cluster.all().filter((pod) => pod.workload === this);
  }

  listActivePods() {
    return this.listPods().filter((pod) => !isTerminating(pod));
  }

  countReadyPods() {
    return this.listPods().filter(isServing).length;
  }

  scale(replicas) {
    this.replicas = replicas;
    this.cluster.notifyChange();
  }

  createPod(controller, fields) {
    const name = this.cluster.createName(this.name);
    const identity = { name, controller, owner: this, workload: this };
    return this.cluster.add({ ...this.template, ...identity, ...fields });
  }

  buildMetadata() {
    return { name: this.name, uid: this.uid, namespace: NAMESPACE, generation: 1 };
  }

  /** As `[kind, API object]`. */
  buildRawObjects() {
    return [];
  }

  recordAvailability(now) {
    const isAvailable = this.countReadyPods() > 0;
    if (this.wasAvailable && !isAvailable && this.replicas > 0) this.outages.push({ at: now });
    this.wasAvailable = isAvailable;
  }
}
