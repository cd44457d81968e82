// The parts of a pod's spec, besides requests, tolerations and claims, that decide its placement.
import type {
  V1Container,
  V1Pod,
  V1PodAffinityTerm,
  V1PodSpec,
  V1TopologySpreadConstraint,
} from '@kubernetes/client-node';
import { pickLabels, type Labels } from '../pools/labels.ts';
import { createInterner } from './intern.ts';
import {
  getLabel,
  readLabelSelector,
  toRequirements,
  type LabelSelector,
  type Requirement,
} from './label-selector.ts';
import {
  HOSTNAME_LABEL,
  ZONE_LABEL,
  type NodeSelectorTerm,
  type Selector,
} from './node-selector.ts';

export const ANY_HOST_IP = '0.0.0.0';

export interface HostPort {
  readonly ip: string;
  readonly protocol: string;
  readonly port: number;
}

/** Selects the pods that match `selector`, in `namespaces` or in a namespace that matches `namespaceSelector`. */
export interface PodQuery {
  readonly selector: LabelSelector;
  readonly namespaces: readonly string[];
  readonly namespaceSelector?: LabelSelector;
}

export interface AffinityTerm extends PodQuery {
  readonly topologyKey: string;
  readonly isAnti: boolean;
  /** Undefined for a required term. */
  readonly weight?: number;
}

export interface SpreadConstraint extends PodQuery {
  readonly topologyKey: string;
  /** `default` is the scheduler's own, for a replica that declares no constraint. */
  readonly mode: 'required' | 'preferred' | 'default';
  readonly maxSkew: number;
  readonly minDomains: number;
  readonly honorsNodeAffinity: boolean;
  readonly honorsTaints: boolean;
}

export interface PodConstraints {
  /** A Node must match all of them. */
  readonly nodeSelectors: readonly Selector[];
  readonly preferredNodeTerms: readonly {
    readonly weight: number;
    readonly preference: NodeSelectorTerm;
  }[];
  readonly affinityTerms: readonly AffinityTerm[];
  readonly spreadConstraints: readonly SpreadConstraint[];
  readonly hostPorts: readonly HostPort[];
  /** Names that the Node's `status.declaredFeatures` must contain. */
  readonly requiredFeatures: readonly string[];
  readonly schedulingGates: readonly string[];
  /** What the pod uses that the model cannot evaluate. */
  readonly unsupportedFeatures: readonly string[];
}

export const isRequiredTerm = ({ weight }: AffinityTerm): boolean => weight === undefined;

const internConstraints = createInterner((constraints: PodConstraints) => constraints);

export function readPodConstraints({ metadata }: V1Pod, spec: V1PodSpec): PodConstraints {
  const { namespace = '', labels = {}, ownerReferences = [] } = metadata ?? {};
  const isReplica = ownerReferences.some(
    ({ kind, controller }) => controller && REPLICA_CONTROLLERS.has(kind),
  );
  const declaredSpread = spec.topologySpreadConstraints ?? [];
  return internConstraints({
    nodeSelectors: readNodeSelectors(spec),
    preferredNodeTerms:
      spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [],
    affinityTerms: readAffinityTerms(spec, namespace, labels),
    spreadConstraints:
      isReplica && declaredSpread.length === 0
        ? createDefaultSpread(namespace, labels)
        : declaredSpread.map((raw) => readSpreadConstraint(raw, namespace, labels)),
    hostPorts: readHostPorts(spec),
    requiredFeatures: inferRequiredFeatures(spec),
    schedulingGates: spec.schedulingGates?.map(({ name }) => name) ?? [],
    unsupportedFeatures: findUnsupportedFeatures(spec),
  });
}

function readNodeSelectors({ nodeSelector = {}, affinity }: V1PodSpec): Selector[] {
  const matchExpressions = toRequirements(nodeSelector);
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return [
    ...(matchExpressions.length > 0
      ? [{ source: 'nodeSelector', terms: [{ matchExpressions }] }]
      : []),
    ...(required ? [{ source: 'node affinity', terms: required.nodeSelectorTerms }] : []),
  ];
}

/** The API server merges these keys into the selector of a live pod. Merging twice changes nothing. */
function readMergedSelector(
  raw: Pick<V1PodAffinityTerm, 'labelSelector' | 'matchLabelKeys' | 'mismatchLabelKeys'>,
  labels: Labels,
): LabelSelector {
  const selector = readLabelSelector(raw.labelSelector);
  const resolveKeys = (operator: string, keys: readonly string[] = []): Requirement[] =>
    keys.flatMap((key) => {
      const value = getLabel(labels, key);
      return value === undefined ? [] : { key, operator, values: [value] };
    });
  return selector?.concat(
    resolveKeys('In', raw.matchLabelKeys),
    resolveKeys('NotIn', raw.mismatchLabelKeys),
  );
}

function readAffinityTerms(
  { affinity }: V1PodSpec,
  namespace: string,
  labels: Labels,
): AffinityTerm[] {
  return [false, true].flatMap((isAnti) => {
    const rules = isAnti ? affinity?.podAntiAffinity : affinity?.podAffinity;
    const readTerm = (raw: V1PodAffinityTerm, weight?: number): AffinityTerm => ({
      selector: readMergedSelector(raw, labels),
      namespaces:
        raw.namespaces?.length || raw.namespaceSelector ? (raw.namespaces ?? []) : [namespace],
      namespaceSelector: readLabelSelector(raw.namespaceSelector),
      topologyKey: raw.topologyKey,
      isAnti,
      weight,
    });
    return [
      ...(rules?.requiredDuringSchedulingIgnoredDuringExecution ?? []).map((raw) => readTerm(raw)),
      ...(rules?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map((raw) =>
        readTerm(raw.podAffinityTerm, raw.weight),
      ),
    ];
  });
}

function readSpreadConstraint(
  raw: V1TopologySpreadConstraint,
  namespace: string,
  labels: Labels,
): SpreadConstraint {
  return {
    selector: readMergedSelector(raw, labels),
    namespaces: [namespace],
    topologyKey: raw.topologyKey,
    mode: raw.whenUnsatisfiable === 'ScheduleAnyway' ? 'preferred' : 'required',
    maxSkew: raw.maxSkew,
    minDomains: raw.minDomains ?? 1,
    honorsNodeAffinity: raw.nodeAffinityPolicy !== 'Ignore',
    honorsTaints: raw.nodeTaintsPolicy === 'Honor',
  };
}

const REPLICA_CONTROLLERS = new Set(['ReplicaSet', 'StatefulSet', 'ReplicationController']);
const PER_REPLICA_LABELS = new Set([
  'statefulset.kubernetes.io/pod-name',
  'apps.kubernetes.io/pod-index',
  'controller-revision-hash',
]);
const DEFAULT_MAX_SKEWS = { [HOSTNAME_LABEL]: 3, [ZONE_LABEL]: 5 };

/** The scheduler uses the controller's selector. The labels that replicas share approximate it. */
function createDefaultSpread(namespace: string, labels: Labels): SpreadConstraint[] {
  const labelSelector = { matchLabels: pickLabels(labels, (key) => !PER_REPLICA_LABELS.has(key)) };
  return Object.entries(DEFAULT_MAX_SKEWS).map(([topologyKey, maxSkew]) => ({
    ...readSpreadConstraint(
      { labelSelector, topologyKey, maxSkew, whenUnsatisfiable: 'ScheduleAnyway' },
      namespace,
      labels,
    ),
    mode: 'default',
  }));
}

function readHostPorts({ containers, initContainers = [], hostNetwork }: V1PodSpec): HostPort[] {
  const sidecars = initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always');
  return [...sidecars, ...containers]
    .flatMap(({ ports = [] }) => ports)
    .map(({ hostIP, protocol, hostPort, containerPort }) => ({
      ip: hostIP || ANY_HOST_IP,
      protocol: protocol || 'TCP',
      // The API server applies this default to a pod, but not to a pod template.
      port: hostPort || (hostNetwork ? containerPort : 0),
    }))
    .filter(({ port }) => port > 0);
}

/** Mirrors `InferForScheduling` in k8s.io/component-helpers/nodedeclaredfeatures. */
function inferRequiredFeatures(spec: V1PodSpec): string[] {
  const containers: V1Container[] = [...spec.containers, ...(spec.initContainers ?? [])];
  const isRequired = {
    RestartAllContainersOnContainerExits: containers.some(({ restartPolicyRules }) =>
      restartPolicyRules?.some(({ action }) => action === 'RestartAllContainers'),
    ),
    UserNamespacesHostNetworkSupport: spec.hostNetwork && spec.hostUsers === false,
    VolumeBindMountOptions: containers.some(({ volumeMounts }) =>
      volumeMounts?.some(
        (mount) => (mount as { bindMountOptions?: string[] }).bindMountOptions?.length,
      ),
    ),
  };
  return Object.entries(isRequired).flatMap(([feature, value]) => (value ? feature : []));
}

/** The scheduler lets only one pod of a Node mount such a disk, by rules that differ for each type. */
const EXCLUSIVE_VOLUME_TYPES = [
  'iscsi',
  'rbd',
  'gcePersistentDisk',
  'awsElasticBlockStore',
] as const;

function findUnsupportedFeatures(spec: V1PodSpec): string[] {
  const { schedulerName, resourceClaims, volumes = [] } = spec;
  const { schedulingGroup, workloadRef } = spec as {
    schedulingGroup?: object;
    workloadRef?: object;
  };
  return [
    ...(schedulerName && schedulerName !== 'default-scheduler'
      ? [`the scheduler ${schedulerName}`]
      : []),
    ...(resourceClaims?.length ? ['resource claims'] : []),
    ...((schedulingGroup ?? workloadRef) ? ['gang scheduling'] : []),
    ...EXCLUSIVE_VOLUME_TYPES.filter((type) => volumes.some((volume) => volume[type])).map(
      (type) => `an inline ${type} volume`,
    ),
  ];
}
