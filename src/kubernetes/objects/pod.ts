import type { V1ManagedFieldsEntry, V1Pod } from '@kubernetes/client-node';
import { readPodInfo, type PodInfo } from '../../scheduling/pod-info.ts';
import { readController, type ControllerReference } from './controller.ts';

export const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
export const TEMPLATE_HASH_LABEL = 'pod-template-hash';
/** Holds the value of `pod-template-hash` while the pod is detached from its ReplicaSet. */
export const DETACHED_LABEL = 'hcloud-pools/detached';
const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';
/** The chart puts this label on the pods of its `spare` value. */
const SPARE_LABEL = 'hcloud-pools/spare';

/** A pod that has not finished. */
export interface ClusterPod extends PodInfo {
  readonly generateName?: string;
  readonly controller?: ControllerReference;
  /** A DaemonSet's pod or a static pod. */
  readonly isDaemon: boolean;
  /** One of the chart's spare pods. */
  readonly isPlaceholder: boolean;
  /** Its preemptionPolicy is not Never. */
  readonly mayPreempt: boolean;
  readonly isReady: boolean;
  /** Its creator set spec.nodeName, so no scheduler placed it. */
  readonly hasPresetNodeName: boolean;
  /** Its restartPolicy is Never or OnFailure. */
  readonly runsToCompletion: boolean;
  /** The value of the safe-to-evict annotation. */
  readonly safeToEvict?: string;
  /** The date at which the grace period of a terminating pod ends. */
  readonly deletionDeadline?: number;
  /** Set between `detachPod` and `reattachPod`. */
  readonly detached?: {
    readonly templateHash: string;
    readonly deploymentName?: string;
    readonly deploymentUid?: string;
  };
}

export function readClusterPod(raw: V1Pod): ClusterPod {
  const { metadata = {}, spec, status } = raw;
  const { labels = {}, annotations = {}, deletionTimestamp } = metadata;
  const controller = readController(metadata);
  return {
    ...readPodInfo(raw),
    generateName: metadata.generateName,
    controller,
    isDaemon: controller?.kind === 'DaemonSet' || MIRROR_ANNOTATION in annotations,
    isPlaceholder: SPARE_LABEL in labels,
    mayPreempt: spec?.preemptionPolicy !== 'Never',
    isReady: status?.conditions?.find(({ type }) => type === 'Ready')?.status === 'True',
    hasPresetNodeName: metadata.managedFields?.some(ownsNodeName) ?? false,
    runsToCompletion: (spec?.restartPolicy ?? 'Always') !== 'Always',
    safeToEvict: annotations[SAFE_TO_EVICT],
    deletionDeadline: deletionTimestamp && new Date(deletionTimestamp).getTime(),
    detached: readDetachment(raw),
  };
}

/** A scheduler's binding sets spec.nodeName without an entry in managedFields. */
function ownsNodeName({ fieldsV1 }: V1ManagedFieldsEntry): boolean {
  return 'f:nodeName' in ((fieldsV1 as { 'f:spec'?: object } | undefined)?.['f:spec'] ?? {});
}

function readDetachment({ metadata }: V1Pod): ClusterPod['detached'] {
  const templateHash = metadata?.labels?.[DETACHED_LABEL];
  if (templateHash === undefined) return undefined;
  const owner = metadata?.ownerReferences?.find(
    ({ kind, controller }) => kind === 'Deployment' && !controller,
  );
  return { templateHash, deploymentName: owner?.name, deploymentUid: owner?.uid };
}
