import type { V1Deployment, V1ReplicaSet, V1StatefulSet } from '@kubernetes/client-node';
import { readController, type ControllerReference } from './controller.ts';

export type WorkloadKind = 'Deployment' | 'ReplicaSet' | 'StatefulSet';
type RawWorkload = V1Deployment | V1ReplicaSet | V1StatefulSet;

export interface Workload {
  readonly kind: WorkloadKind;
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly replicas: number;
  readonly controller?: ControllerReference;
  /** A Deployment with the RollingUpdate strategy and a maxSurge above 0. */
  readonly maySurge: boolean;
  /** Its controller is replacing pods of an older template, and will finish without a user's action. */
  readonly isRollingOut: boolean;
  /** A ResourceQuota refuses its new pods. */
  readonly isOverQuota: boolean;
}

export function readWorkload(kind: WorkloadKind, raw: RawWorkload): Workload {
  const { metadata = {}, spec } = raw;
  const failure = findCondition(raw, 'ReplicaFailure');
  return {
    kind,
    namespace: metadata.namespace ?? '',
    name: metadata.name ?? '',
    uid: metadata.uid ?? '',
    replicas: spec?.replicas ?? 1,
    controller: readController(metadata),
    maySurge: kind === 'Deployment' && allowsSurge(raw as V1Deployment),
    isRollingOut:
      (kind === 'Deployment' && isDeploymentRollingOut(raw as V1Deployment)) ||
      (kind === 'StatefulSet' && isStatefulSetRollingOut(raw as V1StatefulSet)),
    isOverQuota: failure?.status === 'True' && /exceeded quota/.test(failure.message ?? ''),
  };
}

function findCondition(
  { status }: RawWorkload,
  type: string,
): { status: string; reason?: string; message?: string } | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

function hasUnobservedGeneration({ metadata, status }: RawWorkload): boolean {
  return (status?.observedGeneration ?? 0) < (metadata?.generation ?? 0);
}

/** A percentage is rounded up, so any above 0 allows a pod. */
function allowsSurge({ spec }: V1Deployment): boolean {
  const { type, rollingUpdate } = spec?.strategy ?? {};
  return type !== 'Recreate' && parseInt(String(rollingUpdate?.maxSurge ?? '25%')) > 0;
}

function isDeploymentRollingOut(deployment: V1Deployment): boolean {
  if (deployment.spec?.paused) return false;
  if (hasUnobservedGeneration(deployment)) return true;
  if (findCondition(deployment, 'Progressing')?.reason === 'ProgressDeadlineExceeded') return false;
  const { replicas = 0, updatedReplicas = 0 } = deployment.status ?? {};
  return updatedReplicas < replicas;
}

function isStatefulSetRollingOut(statefulSet: V1StatefulSet): boolean {
  const { type, rollingUpdate } = statefulSet.spec?.updateStrategy ?? {};
  if (type === 'OnDelete') return false;
  if (hasUnobservedGeneration(statefulSet)) return true;
  const { replicas = 0, updatedReplicas = 0 } = statefulSet.status ?? {};
  // Pods with an ordinal below `partition` keep the older template.
  return updatedReplicas < replicas - (rollingUpdate?.partition ?? 0);
}
