import type { Labels } from '../pools/labels.ts';
import { sumAmounts, type Amounts } from '../pools/requests.ts';
import type { PodInfo, ScoringRequests } from './pod-info.ts';
import type { NodeTaint } from './tolerations.ts';

/** What the scheduler reads of a Node. */
export interface SchedulingNode {
  readonly name: string;
  readonly labels: Labels;
  readonly taints: readonly NodeTaint[];
  readonly cordoned: boolean;
  /** By Kubernetes resource name, in the units of `PodInfo.requests`. */
  readonly allocatable: Readonly<Record<string, number>>;
  readonly declaredFeatures: readonly string[];
}

/** Immutable, so that the forks of a snapshot can share it. */
export interface NodeInfo<P extends PodInfo = PodInfo> {
  readonly node: SchedulingNode;
  /** A pod that a simulation has placed keeps its empty `nodeName`. */
  readonly pods: readonly P[];
  readonly requested: Amounts;
  readonly scoringRequested: ScoringRequests;
}

/** The common shape of a TemplateNode and a ClusterNode. */
interface NodeSource extends Pick<SchedulingNode, 'name' | 'labels' | 'taints' | 'allocatable'> {
  readonly cordoned?: boolean;
  readonly extendedResources?: SchedulingNode['allocatable'];
  readonly declaredFeatures?: readonly string[];
}

export function toSchedulingNode(source: NodeSource): SchedulingNode {
  const { name, labels, taints, cordoned = false, declaredFeatures = [] } = source;
  const allocatable = { ...source.allocatable, ...source.extendedResources };
  return { name, labels, taints, cordoned, allocatable, declaredFeatures };
}

export function createNodeInfo<P extends PodInfo>(
  node: SchedulingNode,
  pods: readonly P[],
): NodeInfo<P> {
  const scoringRequested = { cpu: 0, memory: 0 };
  for (const { scoringRequests } of pods) {
    scoringRequested.cpu += scoringRequests.cpu;
    scoringRequested.memory += scoringRequests.memory;
  }
  return {
    node,
    pods,
    requested: sumAmounts(pods.map(({ requests }) => requests)),
    scoringRequested,
  };
}
