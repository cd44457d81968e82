import type { V1ManagedFieldsEntry, V1Node } from '@kubernetes/client-node';
import { parseResources, type Resources } from '../pools/capacity.ts';
import { pickLabels, type Labels } from '../pools/labels.ts';
import { amountOf } from '../pools/requests.ts';

/** Our name in a Node's managedFields, and the source of our Events. Releases must agree on it. */
export const FIELD_MANAGER = 'hcloud-pools';
/** On a Node that a drain of ours has cordoned. nodes/marks.ts has its format. */
export const DRAIN_ANNOTATION = 'hcloud-pools/drain';
export const SCALE_DOWN_DISABLED = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';

/** As the API server has it. Fields that are not named here are written back unchanged. */
export interface NodeTaint {
  readonly key: string;
  readonly value?: string;
  readonly effect: string;
}

/** The part of a Node that is kept in memory. */
export interface ClusterNode {
  readonly name: string;
  readonly providerID: string;
  readonly uid: string;
  readonly version: string;
  readonly createdAt: number;
  readonly labels: Labels;
  readonly annotations: Labels;
  readonly taints: readonly NodeTaint[];
  readonly cordoned: boolean;
  /** The API server has on record that someone else wrote scale-down-disabled. */
  readonly pinnedByOthers: boolean;
  readonly ready: boolean;
  /** The date since which it has been Ready. */
  readonly readySince?: number;
  /** The date since which it has not been Ready. */
  readonly notReadySince?: number;
  readonly capacity: Resources;
  readonly allocatable: Resources;
  /** What it has of hugepages and of device plugins' resources. */
  readonly extendedResources: Readonly<Record<string, number>>;
  readonly attachedVolumes: number;
  /** The kubelet's features that the scheduler can filter by. */
  readonly declaredFeatures: readonly string[];
}

/** `null` removes a key. */
export type Changes = Readonly<Record<string, string | null>>;

export interface NodePatch {
  readonly labels?: Changes;
  readonly annotations?: Changes;
  /** The whole list. */
  readonly taints?: readonly NodeTaint[];
  readonly cordoned?: boolean;
}

export interface NodeEvent {
  readonly reason: string;
  readonly message: string;
}

export function readNode({ metadata, spec, status }: V1Node): ClusterNode {
  const readiness = status?.conditions?.find(({ type }) => type === 'Ready');
  const ready = readiness?.status === 'True';
  // A watch gives dates as text.
  const transitionTime = readiness?.lastTransitionTime ?? metadata?.creationTimestamp;
  const since = transitionTime ? new Date(transitionTime).getTime() : undefined;
  const extended = pickLabels(
    status?.allocatable ?? {},
    (name, amount) => amount !== '0' && /\/|^hugepages-/.test(name),
  );
  return {
    name: metadata?.name ?? '',
    uid: metadata?.uid ?? '',
    version: metadata?.resourceVersion ?? '',
    createdAt: new Date(metadata?.creationTimestamp ?? 0).getTime(),
    providerID: spec?.providerID ?? '',
    labels: metadata?.labels ?? {},
    annotations: metadata?.annotations ?? {},
    taints: spec?.taints ?? [],
    cordoned: spec?.unschedulable ?? false,
    pinnedByOthers: metadata?.managedFields?.some(isPinByOthers) ?? false,
    ready,
    readySince: ready ? since : undefined,
    notReadySince: ready ? undefined : since,
    capacity: parseResources(status?.capacity ?? {}),
    allocatable: parseResources(status?.allocatable ?? {}),
    extendedResources: Object.fromEntries(
      Object.entries(extended).map(([name, amount]) => [name, amountOf(name, amount)]),
    ),
    attachedVolumes: status?.volumesAttached?.length ?? 0,
    declaredFeatures: status?.declaredFeatures ?? [],
  };
}

export function isBeingRemoved(node: Partial<Pick<ClusterNode, 'taints'>> | undefined): boolean {
  return node?.taints?.some(({ key }) => key === 'ToBeDeletedByClusterAutoscaler') ?? false;
}

function isPinByOthers({ manager, fieldsV1 }: V1ManagedFieldsEntry): boolean {
  const fields = fieldsV1 as { 'f:metadata'?: { 'f:annotations'?: object } } | undefined;
  const annotations = fields?.['f:metadata']?.['f:annotations'] ?? {};
  return manager !== FIELD_MANAGER && `f:${SCALE_DOWN_DISABLED}` in annotations;
}

/** With the version in it, the patch fails rather than undo what another writer has just done. */
export function mergePatchOf(
  node: ClusterNode,
  { labels, annotations, taints, cordoned }: NodePatch,
): object {
  return {
    metadata: { resourceVersion: node.version, labels, annotations },
    spec: { taints, unschedulable: cordoned },
  };
}
