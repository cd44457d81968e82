import { EventEmitter } from 'node:events';
import { MINUTE } from '../../../src/time/clock.ts';
import { BUDGET_REFUSAL, findEvictionRefusal } from './budgets.ts';
import { DaemonSet, Job, NodeOperator, StatefulSet } from './controllers.ts';
import { Deployment } from './deployment.ts';
import { syncNodes } from './nodes.ts';
import { createPod, getGracePeriodMs, isNodeBound, isTerminating } from './pod.ts';
import { Placement, sortQueue } from './scheduler.ts';

/** The default tolerationSeconds for an unreachable Node. */
const UNREACHABLE_TOLERATION_MS = 5 * MINUTE;

/**
 * Pods, their controllers, the scheduler and kubelets in memory, on the Nodes of a fake Kubernetes.
 * It reconciles in a microtask after each change, and does no work otherwise.
 * `events` emits `change` at each change, and `settled` after each reconcile.
 */
export function createFakeCluster(clock, kubernetes) {
  let pods = [];
  const nodes = new Map();
  const changedNodeNames = new Set();
  const nameCounts = new Map();
  let isDirty = false;
  let volumeCount = 0;

  function notifyChange(podUid) {
    if (!isDirty) queueMicrotask(cluster.settle);
    isDirty = true;
    cluster.events.emit('change', podUid);
  }
  kubernetes.changes.on('node', (name) => {
    changedNodeNames.add(name);
    if (!isDirty) queueMicrotask(cluster.settle);
    isDirty = true;
  });

  /** Sets the pod's field to the date in `delayMs`, and reconciles then. */
  function setDeadline(pod, field, delayMs) {
    pod[field] = clock.now() + delayMs;
    if (delayMs > 0 && delayMs < Infinity) void clock.sleep(delayMs).then(() => notifyChange());
  }

  /** For a pod that was added without a workload. */
  function recreateStandalonePod(pod) {
    if (pod.workload || !pod.controller || pod.controller === 'DaemonSet') return;
    const { pool, cpu, memory, hostPort, startupMs, shutdownMs, controller, owner } = pod;
    const template = { pool, cpu, memory, hostPort, startupMs, shutdownMs, controller, owner };
    cluster.add({ ...template, metadata: pod.metadata, spec: pod.spec });
  }

  function runKubelet(pod) {
    const [node, now] = [nodes.get(pod.node), clock.now()];
    if (!node) {
      if (!isTerminating(pod)) recreateStandalonePod(pod);
      return cluster.remove(pod);
    }
    if (!node.isReady) {
      pod.isReady = false;
      // A standalone pod tolerates the outage, so that its test decides when it is deleted.
      if (!pod.workload || pod.controller === 'DaemonSet') return;
      if (!pod.toleratesUntil) setDeadline(pod, 'toleratesUntil', UNREACHABLE_TOLERATION_MS);
      if (pod.toleratesUntil <= now) cluster.terminate(pod);
      return;
    }
    pod.toleratesUntil = undefined;
    if (isTerminating(pod)) return pod.endsAt <= now ? cluster.remove(pod) : undefined;
    if (!pod.readyAt) setDeadline(pod, 'readyAt', pod.startupMs);
    if (pod.durationMs && !pod.completesAt) setDeadline(pod, 'completesAt', pod.durationMs);
    pod.isReady = pod.readyAt <= now && (pod.passesProbe?.(node) ?? true);
    if (pod.completesAt <= now) cluster.remove(Object.assign(pod, { hasSucceeded: true }));
  }

  function schedulePendingPods() {
    const queue = sortQueue(cluster.pending());
    if (queue.length === 0) return;
    const placement = cluster.createPlacement();
    for (const pod of queue) {
      let node = placement.schedule(pod);
      const victims = node ? [] : placement.preempt(pod);
      for (const victim of victims) {
        cluster.terminate(victim);
        cluster.remove(victim);
      }
      if (victims.length > 0) node = placement.schedule(pod);
      if (!node) continue;
      pod.node = node.name;
      if (pod.workload) pod.workload.pendingMs += clock.now() - pod.createdAt;
    }
  }

  function removeOpenedBudgets() {
    const isOpened = ({ opensWhen }) => opensWhen?.();
    for (const budget of cluster.budgets.filter(isOpened)) cluster.removeBudget(budget);
  }

  const addWorkload = (Kind) => (options) => {
    const workload = new Kind(cluster, options);
    cluster.workloads.push(workload);
    notifyChange();
    return workload;
  };

  const cluster = {
    events: new EventEmitter(),
    workloads: [],
    budgets: [],
    /** PersistentVolumes, as the API has them. Each `claimRef` stands for a bound claim, which `ownerPod` may own. */
    volumes: [],
    evictions: [],
    /** Refuses evictions as a budget does, with no budget object. */
    mayEvict: () => true,
    notifyChange,

    all: () => pods,
    on: (nodeName) => pods.filter(({ node }) => node === nodeName),
    pending: () => pods.filter(({ node }) => !node),
    /** Those that keep the autoscaler from removing the Node. */
    listMovablePods: (nodeName) => cluster.on(nodeName).filter((pod) => !isNodeBound(pod)),
    listNodes: () => [...nodes.values()],
    getNode: (name) => nodes.get(name),

    createPlacement: (boundPods = pods) =>
      new Placement([...nodes.values()], boundPods, cluster.volumes),

    createName(prefix) {
      nameCounts.set(prefix, (nameCounts.get(prefix) ?? 0) + 1);
      return `${prefix}-${nameCounts.get(prefix)}`;
    },

    addDeployment: addWorkload(Deployment),
    addStatefulSet: addWorkload(StatefulSet),
    addJob: addWorkload(Job),
    addDaemonSet: addWorkload(DaemonSet),
    addNodeOperator: addWorkload(NodeOperator),

    removeWorkload(workload) {
      cluster.workloads = cluster.workloads.filter((other) => other !== workload);
      workload.scale(0);
      workload.listPods().forEach(cluster.terminate);
    },

    /** Takes `minAvailable` or `maxUnavailable`. Its operator deletes it once `opensWhen()` is true. */
    addBudget({ app, selector = { matchLabels: { app } }, ...fields }) {
      const budget = { name: cluster.createName('budget'), selector, ...fields };
      cluster.budgets.push(budget);
      notifyChange();
      return budget;
    },

    removeBudget(budget) {
      cluster.budgets = cluster.budgets.filter((other) => other !== budget);
      notifyChange();
    },

    /** Without a `workload`, the pod has a controller of its own, which recreates it. */
    add({ name = cluster.createName('pod'), ...fields }) {
      const uid = cluster.createName('uid');
      const owner = { name: `${name}-owner`, uid: `${uid}-owner` };
      const identity = { name, uid, createdAt: clock.now(), controller: 'ReplicaSet', owner };
      const pod = createPod({ ...identity, ...fields }, notifyChange);
      pods.push(pod);
      notifyChange();
      return pod;
    },

    remove(pod) {
      pods = pods.filter((other) => other !== pod);
      cluster.volumes = cluster.volumes.filter(({ ownerPod }) => ownerPod !== pod);
      notifyChange(pod.uid);
    },

    /** A graceful delete. On a Node that is not Ready, it never completes. */
    terminate(pod) {
      if (isTerminating(pod)) return;
      pod.deletionDeadline = clock.now() + getGracePeriodMs(pod);
      setDeadline(pod, 'endsAt', Math.min(pod.shutdownMs, getGracePeriodMs(pod)));
      if (!pod.node) cluster.remove(pod);
      recreateStandalonePod(pod);
    },

    find: ({ name, uid }) => pods.find((pod) => pod.name === name && (uid ?? pod.uid) === pod.uid),

    /** Emits `evict` with the pod just before it is deleted. */
    async evictPod(reference) {
      cluster.settle();
      const pod = cluster.find(reference);
      if (!pod || isTerminating(pod)) return undefined;
      if (!cluster.mayEvict(pod)) return BUDGET_REFUSAL;
      const refusal = findEvictionRefusal(pod, cluster.budgets, pods);
      if (refusal) return refusal;
      cluster.events.emit('evict', pod);
      cluster.evictions.push({ name: pod.name, node: pod.node, at: clock.now() });
      cluster.terminate(pod);
      cluster.settle();
      return undefined;
    },

    /** Reconciles until nothing changes. */
    settle() {
      if (volumeCount !== cluster.volumes.length) notifyChange();
      volumeCount = cluster.volumes.length;
      if (!isDirty) return;
      while (isDirty) {
        isDirty = false;
        syncNodes(kubernetes, changedNodeNames, nodes);
        for (const pod of pods.filter(({ node }) => node)) runKubelet(pod);
        for (const workload of cluster.workloads) workload.reconcile();
        schedulePendingPods();
        removeOpenedBudgets();
      }
      for (const workload of cluster.workloads) workload.recordAvailability(clock.now());
      cluster.events.emit('settled');
    },
  };
  return cluster;
}
