import { formatAmount } from '../pools/requests.ts';
import { formatTaint } from '../pools/taints.ts';
import { formatLabelSelector, getLabel } from './label-selector.ts';
import {
  describeSelectorMismatch,
  NAME_FIELD,
  type LabelledNode,
  type Selector,
} from './node-selector.ts';
import type { AffinityTerm, HostPort, SpreadConstraint } from './pod-constraints.ts';
import { formatPodName, type PodInfo } from './pod-info.ts';
import type { NodeTaint } from './tolerations.ts';

/** Why a filter rejects a Node for a pod. */
export type FilterFailure =
  /** The model cannot evaluate `feature`, so the scheduler's answer is unknown. */
  | { readonly kind: 'unsupported'; readonly feature: string }
  | { readonly kind: 'scheduling-gates'; readonly gates: readonly string[] }
  | { readonly kind: 'unschedulable' }
  | { readonly kind: 'node-name'; readonly nodeName: string }
  | { readonly kind: 'taint'; readonly taint: NodeTaint }
  | {
      readonly kind: 'node-affinity' | 'volume-topology';
      readonly selector: Selector;
      readonly node: LabelledNode;
    }
  | { readonly kind: 'declared-feature'; readonly feature: string }
  | { readonly kind: 'host-port'; readonly hostPort: HostPort; readonly otherPod: PodInfo }
  | {
      readonly kind: 'resources';
      readonly resource: string;
      readonly requested: number;
      readonly used: number;
      readonly allocatable: number;
    }
  /** No Node can use the claim. `problem` completes "the claim NAME". */
  | { readonly kind: 'claim'; readonly claimKey: string; readonly problem: string }
  | { readonly kind: 'volume-count'; readonly volumeCount: number; readonly limit: number }
  | { readonly kind: 'topology-label'; readonly topologyKey: string }
  | { readonly kind: 'pod-affinity'; readonly term: AffinityTerm }
  /** With `existing-`, the term is that of `otherPod`. */
  | {
      readonly kind: 'pod-anti-affinity' | 'existing-anti-affinity';
      readonly term: AffinityTerm;
      readonly otherPod: PodInfo;
    }
  | {
      readonly kind: 'topology-spread';
      readonly constraint: SpreadConstraint;
      readonly skew: number;
    };

export function describeFailure(failure: FilterFailure): string {
  switch (failure.kind) {
    case 'unsupported':
      return `the pod uses ${failure.feature}, which cannot be simulated`;
    case 'scheduling-gates':
      return `the pod has scheduling gates: ${failure.gates.join(', ')}`;
    case 'unschedulable':
      return 'the node is cordoned';
    case 'node-name':
      return `nodeName binds the pod to ${failure.nodeName}`;
    case 'taint':
      return `the taint ${formatTaint(failure.taint)} is not tolerated`;
    case 'node-affinity':
    case 'volume-topology':
      return describeSelectorMismatch(failure.selector, failure.node, (key) =>
        describeNodeLabel(failure.node, key),
      ).join('; ');
    case 'declared-feature':
      return `the pod requires the feature ${failure.feature}, which the node does not declare`;
    case 'host-port':
      return `the host port ${failure.hostPort.port}/${failure.hostPort.protocol} is used by ${formatPodName(failure.otherPod)}`;
    case 'resources': {
      const { resource, requested, used, allocatable } = failure;
      if (resource === 'pods') return `the node is at its limit of ${allocatable} pods`;
      const free = formatAmount(resource, Math.max(0, allocatable - used), Math.floor);
      return `insufficient ${resource}: the pod requests ${formatAmount(resource, requested, Math.ceil)}, and ${free} is free`;
    }
    case 'claim':
      return `the claim ${failure.claimKey} ${failure.problem}`;
    case 'volume-count':
      return `the node would have ${failure.volumeCount} Hetzner volumes, and the limit is ${failure.limit}`;
    case 'topology-label':
      return `the node has no label ${failure.topologyKey}, which the pod uses as a topologyKey`;
    case 'pod-affinity':
      return `pod affinity requires a pod with ${formatLabelSelector(failure.term.selector)} in the same ${failure.term.topologyKey}`;
    case 'pod-anti-affinity':
      return `pod anti-affinity excludes the ${failure.term.topologyKey} of ${formatPodName(failure.otherPod)}`;
    case 'existing-anti-affinity':
      return `the anti-affinity of ${formatPodName(failure.otherPod)} excludes the pod from its ${failure.term.topologyKey}`;
    case 'topology-spread':
      return `topology spread over ${failure.constraint.topologyKey} would have a skew of ${failure.skew}, and maxSkew is ${failure.constraint.maxSkew}`;
  }
}

export function describeNodeLabel(node: LabelledNode, key: string): string {
  const value = key === NAME_FIELD ? node.name : getLabel(node.labels, key);
  return value === undefined ? 'there is no such label' : `it is ${value || '""'} here`;
}
