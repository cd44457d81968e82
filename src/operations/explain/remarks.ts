// What holds for a workload whatever the pool.
import { isRequiredTerm } from '../../scheduling/pod-constraints.ts';
import type { PodInfo } from '../../scheduling/pod-info.ts';
import type { Workload } from './workload.ts';

/** The default of the autoscaler's --expendable-pods-priority-cutoff. */
const PRIORITY_CUTOFF = -10;

const compactTexts = (texts: readonly (string | false)[]): string[] =>
  texts.filter((text): text is string => Boolean(text));

export function listNotes({ pod, isAdmitted }: Workload): string[] {
  const gates = pod.constraints.schedulingGates.join(', ');
  return compactTexts([
    isAdmitted &&
      pod.nodeName &&
      `It is already on the node ${pod.nodeName}. The result is for a pending pod with the same spec.`,
    gates && `It grows no pool until its scheduling gates are removed: ${gates}.`,
    pod.priority < PRIORITY_CUTOFF &&
      `Its priority is ${pod.priority}. By default, the autoscaler grows no pool for a priority ` +
        `below ${PRIORITY_CUTOFF} (--expendable-pods-priority-cutoff).`,
  ]);
}

/** The constraints of `pod` that can be judged only against the cluster's other pods. */
export function listInterPodConstraints({ constraints }: PodInfo): string[] {
  return compactTexts([
    constraints.affinityTerms.some(isRequiredTerm) && 'inter-pod affinity and anti-affinity',
    constraints.spreadConstraints.some(({ mode }) => mode === 'required') &&
      'topology spread constraints',
  ]);
}
