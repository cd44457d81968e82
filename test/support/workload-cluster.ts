import { MINUTE, SECOND } from '../../src/time/clock.ts';
import { startCluster } from './cluster.ts';
import { CONTROL_PLANE_PROGRAMS } from './control-plane.ts';
import { createFakeKubelet } from './fake-kubelet.ts';
import { getMonthlyCost } from './lower-bound.ts';
import { buildPodTemplate, buildSelector } from './manifests.ts';
import { createPodRecorder } from './pod-recorder.ts';
import { waitFor } from './programs.ts';
import { startWatch } from './watch.ts';
import { DAEMON_REQUESTS } from './workloads.ts';

export const WORKLOAD_CLUSTER_PROGRAMS = [
  ...CONTROL_PLANE_PROGRAMS,
  'kube-scheduler',
  'kube-controller-manager',
];
/** From the create request until the Node is Ready. */
export const BOOT_TIME = 5 * SECOND;

const CONTROLLERS = [
  'deployment',
  'replicaset',
  'statefulset',
  'daemonset',
  'job',
  'disruption',
  'garbagecollector',
  'podgc',
];
const APPS = '/apis/apps/v1/namespaces/default';
const JOBS = '/apis/batch/v1/namespaces/default/jobs';
const BUDGETS = '/apis/policy/v1/namespaces/default/poddisruptionbudgets';

/**
 * A cluster whose workloads have real controllers and a stand-in kubelet, and whose disruption is
 * recorded. `await using` stops it. Other `options` go to `startCluster`.
 */
export async function startWorkloadCluster({ podStartTime = 3 * SECOND, ...options } = {}) {
  const cluster = await startCluster({
    hetzner: { createTime: SECOND },
    bootTime: BOOT_TIME - SECOND,
    controllerManager: CONTROLLERS,
    ...options,
  });
  const { controlPlane, request, simulator } = cluster;
  cluster.nodes.deletesTerminatingPods = false;
  const { signal } = controlPlane;
  const kubelet = createFakeKubelet(controlPlane, { podStartTime, podStopTime: SECOND, signal });
  const recorder = createPodRecorder();

  const createWorkload = (kind, name, replicas, template) =>
    request('POST', `${APPS}/${kind.toLowerCase()}s`, {
      metadata: { name },
      spec: { replicas, selector: buildSelector(name), template },
    });

  return {
    ...cluster,
    kubelet,
    recorder,
    /** Aborts when the cluster stops. */
    signal,

    /** Starts the kubelet and the recorder, which see no earlier pod, and a DaemonSet. */
    async startPodLifecycle() {
      const onEvent = (type, pod) => {
        recorder.onPodEvent(type, pod);
        kubelet.onPodEvent(type, pod);
      };
      await startWatch(controlPlane, '/api/v1/pods', onEvent, signal);
      const template = buildPodTemplate('agent', DAEMON_REQUESTS);
      await createWorkload('DaemonSet', 'agent', undefined, template);
    },

    /** A Deployment or a StatefulSet. `budget` is a part of a PodDisruptionBudget's spec. */
    async addWorkload({ kind = 'Deployment', name, replicas, podSpec, budget, ...requests }) {
      recorder.track(name, kind, replicas);
      await createWorkload(kind, name, replicas, buildPodTemplate(name, requests, podSpec));
      const spec = { selector: buildSelector(name), ...budget };
      if (budget) await request('POST', BUDGETS, { metadata: { name }, spec });
    },
    /** It runs until `kubelet.completeJobs`, and fails if its pod is evicted. */
    async addJob({ name, ...requests }) {
      recorder.track(name, 'Job', 1);
      const template = buildPodTemplate(name, requests, { restartPolicy: 'Never' });
      await request('POST', JOBS, { metadata: { name }, spec: { backoffLimit: 0, template } });
    },
    async deleteDeployment(name) {
      recorder.untrack(name);
      await request('DELETE', `${APPS}/deployments/${name}`);
    },

    waitUntilReady: (names = recorder.listLongRunning()) =>
      waitFor('every replica to be ready', () => names.every(recorder.hasReadyReplicas), {
        timeout: 10 * MINUTE,
      }),
    async countJobs() {
      const { items } = await request('GET', JOBS);
      return {
        completedJobCount: items.filter(({ status }) => status.succeeded).length,
        failedJobCount: items.filter(({ status }) => status.failed).length,
      };
    },
    /** The list price of the servers that exist now. */
    getMonthlyBill: () =>
      simulator.servers.all().reduce((total, server) => total + getMonthlyCost(server), 0),

    [Symbol.asyncDispose]: cluster.stop,
  };
}
