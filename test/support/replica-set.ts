import { createFakeKubelet } from './fake-kubelet.ts';
import { buildSelector } from './manifests.ts';
import { isPodReady } from './pod-recorder.ts';
import { waitFor } from './programs.ts';
import { startWatch } from './watch.ts';

/** The real controllers that a ReplicaSet with a disruption budget needs. */
export const WORKLOAD_CONTROLLERS = ['replicaset', 'disruption'];

const PODS = '/api/v1/namespaces/default/pods';
const BUDGETS = '/apis/policy/v1/namespaces/default/poddisruptionbudgets';

/** The highest number of servers that existed at once since `startTime`. */
function countPeakServers(ledger, startTime) {
  const countAt = (time) =>
    ledger.filter(({ created, deleted = Infinity }) => created <= time && time < deleted).length;
  return Math.max(...ledger.map(({ created }) => countAt(Math.max(created, startTime))));
}

/**
 * Pods that each fill a server of two cores, of which a budget lets `maxUnavailable` go at a time.
 * It stands in for their kubelets, and resolves when all are Ready.
 */
export async function startReplicaSet(cluster, { replicas, maxUnavailable = 1, timeout }) {
  const { controlPlane, request, simulator } = cluster;
  const abortController = new AbortController();
  const signal = AbortSignal.any([abortController.signal, controlPlane.signal]);
  const kubelet = createFakeKubelet(controlPlane, { podStartTime: 0, podStopTime: 0, signal });
  /** Whether each bound pod that is not terminating is Ready, by uid. */
  const readiness = new Map();
  const countReady = () => [...readiness.values()].filter(Boolean).length;
  let [fewestReady, longestWait, waitStartTime] = [0, 0, undefined];
  const updateExtremes = () => {
    fewestReady = Math.min(fewestReady, countReady());
    longestWait = Math.max(longestWait, Date.now() - (waitStartTime ?? Date.now()));
    waitStartTime = readiness.size < replicas ? (waitStartTime ?? Date.now()) : undefined;
  };
  const onEvent = (type, pod) => {
    const { uid, labels, deletionTimestamp } = pod.metadata;
    if (labels?.app !== 'web') return;
    kubelet.onPodEvent(type, pod);
    if (type === 'DELETED' || deletionTimestamp) readiness.delete(uid);
    else if (pod.spec.nodeName) readiness.set(uid, isPodReady(pod));
    updateExtremes();
  };
  await startWatch(controlPlane, PODS, onEvent, signal);

  const selector = buildSelector('web');
  const containers = [{ name: 'main', image: 'none', resources: { requests: { cpu: '1500m' } } }];
  const template = { metadata: { labels: selector.matchLabels }, spec: { containers } };
  const metadata = { name: 'web' };
  await request('POST', '/apis/apps/v1/namespaces/default/replicasets', {
    metadata,
    spec: { replicas, selector, template },
  });
  await request('POST', BUDGETS, { metadata, spec: { selector, maxUnavailable } });
  const untilReady = () =>
    waitFor('every pod to be Ready', () => countReady() === replicas, { timeout });
  await untilReady();
  const startTime = Date.now();
  [fewestReady, longestWait] = [replicas, 0];

  return {
    untilReady,
    /** Since it was first Ready. `longestWait` is the longest time in which some pod had no Node. */
    worst() {
      updateExtremes();
      const mostServers = countPeakServers(simulator.servers.ledger(), startTime);
      return { fewestReady, longestWait, mostServers };
    },
    setBudget: (spec) => request('PATCH', `${BUDGETS}/web`, { spec }),
    stop: () => abortController.abort(),
  };
}
