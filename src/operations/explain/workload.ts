import type { V1Pod } from '@kubernetes/client-node';
import { readPodInfo, type PodInfo } from '../../scheduling/pod-info.ts';

/** A pod, or an object that pods are created from. */
export interface Workload {
  readonly kind: string;
  readonly name: string;
  /** Empty where a manifest names none. */
  readonly namespace: string;
  readonly pod: PodInfo;
  /** A DaemonSet, or a pod of one. */
  readonly isDaemon: boolean;
  /** A pod that the API server has admitted. Its `nodeName` is where it was scheduled. */
  readonly isAdmitted: boolean;
  /** What its pods get that `pod` does not show. */
  readonly unjudged: readonly string[];
}

/** The fields of a workload object other than its pod template. */
interface WorkloadEnvelope {
  readonly metadata?: {
    readonly name?: string;
    readonly generateName?: string;
    readonly namespace?: string;
    readonly uid?: string;
    readonly ownerReferences?: readonly { readonly kind: string }[];
  };
  readonly status?: object;
}

/** For a Pod, `template` is the object itself. */
export function createWorkload(
  kind: string,
  { metadata = {}, status = {} }: WorkloadEnvelope,
  template: V1Pod,
  unjudged: readonly string[] = [],
): Workload {
  const { namespace = '', ownerReferences = [], uid } = metadata;
  const name = metadata.name || metadata.generateName || '';
  const isAdmitted = kind === 'Pod' && 'phase' in status && Boolean(status.phase);
  const runtimeClassName = isAdmitted ? undefined : template.spec?.runtimeClassName;
  return {
    kind,
    name,
    namespace,
    pod: readPodInfo({
      metadata: {
        name,
        namespace: namespace || 'default',
        uid: uid ?? `${kind}/${namespace}/${name}`,
        labels: template.metadata?.labels,
      },
      spec: template.spec,
    }),
    isDaemon: [{ kind }, ...ownerReferences].some((owner) => owner.kind === 'DaemonSet'),
    isAdmitted,
    unjudged: runtimeClassName
      ? [...unjudged, `what the RuntimeClass ${runtimeClassName} adds`]
      : unjudged,
  };
}

export function formatTitle({
  kind,
  namespace,
  name,
}: Pick<Workload, 'kind' | 'namespace' | 'name'>): string {
  return `${kind} ${namespace && `${namespace}/`}${name}`;
}
