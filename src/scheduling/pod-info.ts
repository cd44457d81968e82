import type { V1Container, V1ContainerStatus, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import type { Labels } from '../pools/labels.ts';
import { podRequests, type Amounts, type PodResources } from '../pools/requests.ts';
import { createInterner } from './intern.ts';
import { isRequiredTerm, readPodConstraints, type PodConstraints } from './pod-constraints.ts';
import { toleratesTaint, UNSCHEDULABLE_TAINT, type Toleration } from './tolerations.ts';

export interface PodClaim {
  /** As `namespace/name`. */
  readonly key: string;
  /** A generic ephemeral volume: its claim is created from a template, and deleted with the pod. */
  readonly isEphemeral: boolean;
  /** That of an ephemeral claim's template. Undefined selects the default class. */
  readonly storageClassName?: string;
  /** For a successor's ephemeral claim, the key of the claim that it replaces. */
  readonly previousKey?: string;
}

/** What the scheduler reads of a pod. Replicas share their nested objects. */
export interface PodInfo {
  readonly namespace: string;
  readonly name: string;
  /** Identifies the pod in a snapshot. */
  readonly uid: string;
  readonly labels: Labels;
  /** Empty while the pod is unbound. */
  readonly nodeName: string;
  /** The Node that the scheduler has chosen for an unbound pod. */
  readonly nominatedNodeName?: string;
  readonly priority: number;
  readonly createdAt: number;
  readonly isTerminating: boolean;
  readonly requests: Amounts;
  /** CPU and memory for scoring, where a container without a request counts as a small one. */
  readonly scoringRequests: ScoringRequests;
  readonly tolerations: readonly Toleration[];
  readonly claims: readonly PodClaim[];
  /** It has required inter-pod affinity or anti-affinity, or a DoNotSchedule spread constraint. */
  readonly hasInterPodConstraints: boolean;
  readonly constraints: PodConstraints;
}

export interface ScoringRequests {
  readonly cpu: number;
  readonly memory: number;
}

const SCORING_DEFAULTS = { cpu: '100m', memory: '200Mi' };
const NO_CLAIMS: readonly PodClaim[] = [];

const internLabels = createInterner((labels: Labels) => labels);
const internTolerations = createInterner((tolerations: readonly Toleration[]) => tolerations);
const computeRequests = createInterner((resources: PodResources) => {
  const scoring = podRequests(resources, SCORING_DEFAULTS);
  return {
    requests: podRequests(resources),
    scoringRequests: { cpu: scoring.get('cpu') ?? 0, memory: scoring.get('memory') ?? 0 },
  };
});

export function readPodInfo(raw: V1Pod): PodInfo {
  const { metadata = {}, spec = { containers: [] }, status } = raw;
  const { namespace = '', name = '', creationTimestamp } = metadata;
  const constraints = readPodConstraints(raw, spec);
  const { requests, scoringRequests } = computeRequests({
    containers: selectResources(spec.containers, status?.containerStatuses),
    initContainers: selectResources(spec.initContainers, status?.initContainerStatuses),
    resources: spec.resources,
    overhead: spec.overhead,
  });
  return {
    namespace,
    name,
    uid: metadata.uid ?? formatPodName({ namespace, name }),
    labels: internLabels(metadata.labels ?? {}),
    nodeName: spec.nodeName ?? '',
    nominatedNodeName: status?.nominatedNodeName,
    priority: spec.priority ?? 0,
    // A watch gives dates as text.
    createdAt: creationTimestamp ? new Date(creationTimestamp).getTime() : 0,
    isTerminating: Boolean(metadata.deletionTimestamp),
    requests,
    scoringRequests,
    tolerations: internTolerations(spec.tolerations ?? []),
    claims: readClaims(spec, namespace, name),
    hasInterPodConstraints:
      constraints.affinityTerms.some(isRequiredTerm) ||
      constraints.spreadConstraints.some(({ mode }) => mode === 'required'),
    constraints,
  };
}

function selectResources(
  containers: readonly V1Container[] = [],
  statuses: readonly V1ContainerStatus[] = [],
): PodResources['initContainers'] {
  return containers.map(({ name, resources, restartPolicy }) => {
    const status = statuses.find((each) => each.name === name);
    return {
      resources,
      restartPolicy,
      allocated: status?.allocatedResources,
      actuated: status?.resources?.requests,
    };
  });
}

function readClaims(
  { volumes = [] }: V1PodSpec,
  namespace: string,
  podName: string,
): readonly PodClaim[] {
  const claims = volumes.flatMap(({ name, persistentVolumeClaim, ephemeral }): PodClaim | [] => {
    if (persistentVolumeClaim)
      return { key: `${namespace}/${persistentVolumeClaim.claimName}`, isEphemeral: false };
    if (!ephemeral) return [];
    const storageClassName = ephemeral.volumeClaimTemplate?.spec.storageClassName;
    return { key: `${namespace}/${podName}-${name}`, isEphemeral: true, storageClassName };
  });
  return claims.length > 0 ? claims : NO_CLAIMS;
}

export function formatPodName({ namespace, name }: Pick<PodInfo, 'namespace' | 'name'>): string {
  return `${namespace}/${name}`;
}

let successorCount = 0;

/** The pod that a controller would create to replace `pod`. Each call gives a new uid. */
export function createSuccessor<P extends PodInfo>(pod: P): P {
  const suffix = `+${++successorCount}`;
  return {
    ...pod,
    uid: pod.uid + suffix,
    nodeName: '',
    nominatedNodeName: undefined,
    isTerminating: false,
    claims: pod.claims.map((claim) =>
      claim.isEphemeral
        ? { ...claim, key: claim.key + suffix, previousKey: claim.previousKey ?? claim.key }
        : claim,
    ),
  };
}

export function toleratesCordon({ tolerations }: Pick<PodInfo, 'tolerations'>): boolean {
  return toleratesTaint(tolerations, UNSCHEDULABLE_TAINT);
}
