export const isPodReady = ({ status }) =>
  status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');

/**
 * Counts disruption from the events given to `onPodEvent`, for the workloads given to `track`.
 * A pod belongs to the workload in its `app` label, so it still counts while it has no controller.
 * A terminating pod is not ready, since Services no longer send it requests.
 */
export function createPodRecorder() {
  const workloads = new Map();
  const outages = [];
  let movedPodCount = 0;
  let eventCount = 0;

  return {
    track(name, kind, replicas) {
      workloads.set(name, { kind, replicas, readyUids: new Set(), boundUids: new Set() });
    },
    /** Call it before deleting a workload, whose pods then end with no outage or move. */
    untrack: (name) => workloads.delete(name),

    onPodEvent(type, pod) {
      if (pod.spec.nodeName) eventCount++;
      const { uid, labels, deletionTimestamp } = pod.metadata;
      const workload = workloads.get(labels?.app);
      if (!workload) return;
      const { kind, readyUids, boundUids } = workload;
      const isActive = type !== 'DELETED' && !deletionTimestamp;
      if (isActive && pod.spec.nodeName) boundUids.add(uid);
      else if (boundUids.delete(uid) && kind !== 'Job') movedPodCount++;
      if (isActive && isPodReady(pod)) readyUids.add(uid);
      else if (readyUids.delete(uid) && readyUids.size === 0 && kind === 'Deployment') {
        outages.push(labels.app);
      }
    },

    hasReadyReplicas: (name) => workloads.get(name).readyUids.size >= workloads.get(name).replicas,
    /** Without Jobs, which have no ready pod once they complete. */
    listLongRunning: () =>
      [...workloads.keys()].filter((name) => workloads.get(name).kind !== 'Job'),
    /** A Deployment's name for each time that it went from some ready pods to none. */
    listOutages: () => [...outages],
    /** The bound pods of Deployments and StatefulSets that were evicted or deleted. */
    getMovedPodCount: () => movedPodCount,
    /** The changes to any bound pod, tracked or not. */
    getEventCount: () => eventCount,
  };
}
