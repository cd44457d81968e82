import { setTimeout as delay } from 'node:timers/promises';
import { SECOND } from '../../src/time/clock.ts';
import { ignoreStaleWrite } from './watch.ts';

const STRATEGIC_MERGE = { 'content-type': 'application/strategic-merge-patch+json' };

const getPodPath = ({ metadata }) =>
  `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;

/**
 * Stands in for the pod lifecycle of every kubelet, driven by the events given to `onPodEvent`.
 * A bound pod is Ready after `podStartTime`. A terminating pod is deleted after `podStopTime` or
 * its grace period, whichever is shorter.
 */
export function createFakeKubelet({ request }, { podStartTime, podStopTime, signal }) {
  /** By uid: the pod, and whether it is `started`, `completed` or `terminating`. */
  const entries = new Map();

  // The uid keeps a late write from reaching a StatefulSet's next pod of the same name.
  const setPhase = (pod, phase) => {
    const conditions = [{ type: 'Ready', status: phase === 'Running' ? 'True' : 'False' }];
    const patch = { metadata: { uid: pod.metadata.uid }, status: { phase, conditions } };
    return request('PATCH', `${getPodPath(pod)}/status`, patch, STRATEGIC_MERGE).catch((error) => {
      if (!error.message.includes('metadata.uid')) throw error;
    });
  };

  const startPod = async (pod) => {
    await delay(podStartTime, undefined, { signal });
    if (entries.get(pod.metadata.uid)?.state === 'started') await setPhase(pod, 'Running');
  };

  const terminatePod = async (pod) => {
    const { uid, deletionGracePeriodSeconds } = pod.metadata;
    await delay(Math.min(podStopTime, deletionGracePeriodSeconds * SECOND), undefined, { signal });
    if (pod.spec.restartPolicy !== 'Always' && pod.status.phase !== 'Succeeded') {
      await setPhase(pod, 'Failed');
    }
    await request('DELETE', getPodPath(pod), { gracePeriodSeconds: 0, preconditions: { uid } });
  };

  return {
    onPodEvent(type, pod) {
      const { uid, deletionTimestamp } = pod.metadata;
      if (type === 'DELETED' || !pod.spec.nodeName) return void entries.delete(uid);
      const state = entries.get(uid)?.state;
      if (deletionTimestamp && state !== 'terminating') {
        entries.set(uid, { pod, state: 'terminating' });
        terminatePod(pod).catch(ignoreStaleWrite(signal));
      } else if (!state && pod.status.phase === 'Pending') {
        entries.set(uid, { pod, state: 'started' });
        startPod(pod).catch(ignoreStaleWrite(signal));
      }
    },

    /** Ends each pod on `nodeName` that runs to completion, with success. */
    completeJobs(nodeName) {
      for (const entry of entries.values()) {
        const { spec } = entry.pod;
        if (spec.nodeName !== nodeName || spec.restartPolicy === 'Always') continue;
        if (entry.state !== 'started') continue;
        entry.state = 'completed';
        setPhase(entry.pod, 'Succeeded').catch(ignoreStaleWrite(signal));
      }
    },
  };
}
