import type {
  V1Namespace,
  V1PersistentVolume,
  V1PersistentVolumeClaim,
  V1StorageClass,
} from '@kubernetes/client-node';
import { pickLabels, REGION_LABEL, type Labels } from '../pools/labels.ts';
import { ZONE_LABEL, type Selector } from './node-selector.ts';

export { matchesNodeSelector, type Selector } from './node-selector.ts';

/** The labels that restrict a volume to a zone or region, each with its current name. */
export const TOPOLOGY_LABELS: ReadonlyMap<string, string> = new Map([
  [ZONE_LABEL, ZONE_LABEL],
  [REGION_LABEL, REGION_LABEL],
  ['failure-domain.beta.kubernetes.io/zone', ZONE_LABEL],
  ['failure-domain.beta.kubernetes.io/region', REGION_LABEL],
]);

export interface VolumeInfo {
  readonly name: string;
  /** As `namespace/name`. Undefined while the volume is unclaimed. */
  readonly claimKey?: string;
  /** It is a directory or a disk of one Node. */
  readonly isLocal: boolean;
  /** It outlives its claim. */
  readonly isRetained: boolean;
  readonly nodeSelector?: Selector;
  readonly topologyLabels: Labels;
  readonly csiDriver?: string;
}

export interface ClaimInfo {
  /** As `namespace/name`. */
  readonly key: string;
  /** Undefined until the claim is bound. */
  readonly volumeName?: string;
  readonly storageClassName?: string;
  /** The Node that the scheduler has reserved while the volume is provisioned. */
  readonly selectedNodeName?: string;
  /** It names a volume, and only the volume controller can complete the binding. */
  readonly isPrebound: boolean;
  /** ReadWriteMany or ReadOnlyMany. */
  readonly isShareable: boolean;
  /** ReadWriteOncePod. */
  readonly isExclusive: boolean;
  readonly isOwnedByPod: boolean;
  readonly isTerminating: boolean;
}

export interface StorageClassInfo {
  readonly name: string;
  readonly provisioner: string;
  readonly isDefault: boolean;
  readonly waitsForConsumer: boolean;
  readonly allowedTopologies?: Selector;
}

export interface NamespaceInfo {
  readonly name: string;
  readonly labels: Labels;
}

export function readVolumeInfo({ metadata, spec }: V1PersistentVolume): VolumeInfo {
  const name = metadata?.name ?? '';
  const claim = spec?.claimRef;
  const terms = spec?.nodeAffinity?.required?.nodeSelectorTerms;
  return {
    name,
    claimKey: claim && `${claim.namespace ?? ''}/${claim.name ?? ''}`,
    isLocal: Boolean(spec?.local ?? spec?.hostPath),
    isRetained: spec?.persistentVolumeReclaimPolicy !== 'Delete',
    nodeSelector: terms && { source: `the volume ${name}`, terms },
    topologyLabels: pickLabels(metadata?.labels ?? {}, (key) => TOPOLOGY_LABELS.has(key)),
    csiDriver: spec?.csi?.driver,
  };
}

export function readClaimInfo({ metadata, spec, status }: V1PersistentVolumeClaim): ClaimInfo {
  const { namespace = '', name = '', annotations = {}, ownerReferences = [] } = metadata ?? {};
  const { accessModes = [], volumeName } = spec ?? {};
  const isPending = status?.phase === 'Pending' && !annotations['pv.kubernetes.io/bind-completed'];
  const isPrebound = Boolean(volumeName) && isPending;
  return {
    key: `${namespace}/${name}`,
    volumeName: isPrebound ? undefined : volumeName || undefined,
    storageClassName:
      annotations['volume.beta.kubernetes.io/storage-class'] ?? spec?.storageClassName,
    selectedNodeName: annotations['volume.kubernetes.io/selected-node'],
    isPrebound,
    isShareable: accessModes.includes('ReadWriteMany') || accessModes.includes('ReadOnlyMany'),
    isExclusive: accessModes.includes('ReadWriteOncePod'),
    isOwnedByPod: ownerReferences.some(({ kind, controller }) => kind === 'Pod' && controller),
    isTerminating: Boolean(metadata?.deletionTimestamp),
  };
}

export function readStorageClassInfo(raw: V1StorageClass): StorageClassInfo {
  const { name = '', annotations = {} } = raw.metadata ?? {};
  const terms = (raw.allowedTopologies ?? []).map(({ matchLabelExpressions = [] }) => ({
    matchExpressions: matchLabelExpressions.map(({ key, values }) => ({
      key,
      operator: 'In',
      values,
    })),
  }));
  return {
    name,
    provisioner: raw.provisioner,
    isDefault: annotations['storageclass.kubernetes.io/is-default-class'] === 'true',
    waitsForConsumer: raw.volumeBindingMode === 'WaitForFirstConsumer',
    allowedTopologies: terms.length > 0 ? { source: `the StorageClass ${name}`, terms } : undefined,
  };
}

export function readNamespaceInfo({ metadata }: V1Namespace): NamespaceInfo {
  return { name: metadata?.name ?? '', labels: metadata?.labels ?? {} };
}
