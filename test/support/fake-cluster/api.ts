// The Kubernetes interface's methods for pods and their objects, through the product's readers.
import { readDisruptionBudget } from '../../../src/kubernetes/objects/budget.ts';
import { readClusterPod } from '../../../src/kubernetes/objects/pod.ts';
import { readWorkload } from '../../../src/kubernetes/objects/workload.ts';
import {
  readClaimInfo,
  readStorageClassInfo,
  readNamespaceInfo,
  readVolumeInfo,
} from '../../../src/scheduling/storage.ts';
import { buildRawBudget } from './budgets.ts';
import { buildStandaloneReplicaSets } from './controllers.ts';
import {
  DETACHED,
  NAMESPACE,
  TEMPLATE_HASH,
  buildOwnerReference,
  buildRawPod,
  getLabels,
  setLabels,
} from './pod.ts';

const DEFAULT_STORAGE_CLASS = {
  metadata: {
    name: 'local',
    annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' },
  },
  provisioner: 'rancher.io/local-path',
  volumeBindingMode: 'WaitForFirstConsumer',
};

const buildRawClaim = ({ metadata, spec, ownerPod }) => ({
  metadata: {
    ...spec.claimRef,
    ownerReferences: ownerPod && [buildOwnerReference('Pod', ownerPod)],
    annotations: { 'pv.kubernetes.io/bind-completed': 'yes' },
  },
  spec: { volumeName: metadata.name, accessModes: spec.accessModes ?? ['ReadWriteOnce'] },
  status: { phase: 'Bound' },
});

/**
 * `cluster.cacheLagMs` delays what watches see, and `kubernetes.breakWatches` stops them.
 * `cluster.detachRefusal` is an admission policy's answer to `detachPod`.
 */
export function createObjectApi(clock, cluster, kubernetes) {
  const podsByUid = new Map();
  let objects;
  cluster.events.on('change', (podUid) => {
    podsByUid.delete(podUid);
    objects = undefined;
  });
  const readPod = (pod) =>
    podsByUid.getOrInsertComputed(pod.uid, () => readClusterPod(buildRawPod(pod)));

  function readObjects() {
    cluster.settle();
    const pods = cluster.all();
    return (objects ??= {
      pods: pods.map(readPod),
      budgets: cluster.budgets.map((budget) => readDisruptionBudget(buildRawBudget(budget, pods))),
      workloads: [
        ...cluster.workloads.flatMap((workload) => workload.buildRawObjects()),
        ...buildStandaloneReplicaSets(pods),
      ].map(([kind, raw]) => readWorkload(kind, raw)),
      volumes: cluster.volumes.map((raw) => readVolumeInfo(raw)),
      claims: cluster.volumes
        .filter(({ spec }) => spec.claimRef)
        .map((raw) => readClaimInfo(buildRawClaim(raw))),
      storageClasses: [readStorageClassInfo(DEFAULT_STORAGE_CLASS)],
      namespaces: [readNamespaceInfo({ metadata: { name: NAMESPACE } })],
    });
  }

  function watchObjects(listener, signal) {
    const lagMs = cluster.cacheLagMs ?? 0;
    let cached = Object.fromEntries(Object.keys(readObjects()).map((kind) => [kind, []]));
    const cache = {
      isCurrent: false,
      read: () => (cache.isCurrent && lagMs === 0 ? readObjects() : cached),
    };
    function connect() {
      if (signal.aborted) return;
      const error = kubernetes.getWatchError();
      cached = error ? cache.read() : readObjects();
      cache.isCurrent = !error;
      if (error) listener.onError(error);
      else listener.onSync();
    }
    function deliverLate() {
      if (lagMs === 0 || !cache.isCurrent) return;
      const snapshot = readObjects();
      void clock.sleep(lagMs).then(() => cache.isCurrent && (cached = snapshot));
    }
    kubernetes.changes.on('connection', connect);
    cluster.events.on('settled', deliverLate);
    signal.addEventListener('abort', () => {
      kubernetes.changes.off('connection', connect);
      cluster.events.off('settled', deliverLate);
    });
    queueMicrotask(connect);
    return cache;
  }

  function listPods(predicate) {
    cluster.settle();
    return cluster.all().filter(predicate).map(readPod);
  }

  function moveLabel(pod, from, to, extraOwner) {
    if (!pod || !(from in getLabels(pod))) return;
    setLabels(pod, { [to]: getLabels(pod)[from], [from]: undefined });
    pod.extraOwner = extraOwner;
    cluster.settle();
  }

  const requests = {
    listObjects: readObjects,
    listNodePods: (nodeName) => listPods(({ node }) => node === nodeName),
    listDetachedPods: () => listPods((pod) => DETACHED in getLabels(pod)),
    evictPod: (pod) => cluster.evictPod(pod),
    detachPod: (pod, deployment) =>
      cluster.detachRefusal ?? moveLabel(cluster.find(pod), TEMPLATE_HASH, DETACHED, deployment),
    reattachPod: (pod) => moveLabel(cluster.find(pod), DETACHED, TEMPLATE_HASH, undefined),
  };
  return { watchObjects, ...kubernetes.instrumentRequests(requests) };
}
