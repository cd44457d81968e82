// Filter failures on a new node, with hints at what to change.
import { nearMiss } from '../../config/issues.ts';
import { formatAmount } from '../../pools/requests.ts';
import {
  describeFailure,
  describeNodeLabel,
  type FilterFailure,
} from '../../scheduling/failure.ts';
import {
  describeSelectorMismatch,
  HOSTNAME_LABEL,
  NAME_FIELD,
} from '../../scheduling/node-selector.ts';
import type { PodInfo } from '../../scheduling/pod-info.ts';
import { toleratesValue, type NodeTaint } from '../../scheduling/tolerations.ts';
import type { NewNode } from './new-nodes.ts';

const NAME_KEYS = [NAME_FIELD, HOSTNAME_LABEL];

export function describeReasons(failure: FilterFailure, pod: PodInfo, node: NewNode): string[] {
  switch (failure.kind) {
    case 'node-affinity':
    case 'volume-topology':
      return describeSelectorMismatch(failure.selector, node, (key) => describeLabel(key, node));
    case 'taint':
      return [describeFailure(failure) + getTolerationHint(pod, failure.taint)];
    case 'resources':
      return describeShortage(failure, node);
    default:
      return [describeFailure(failure)];
  }
}

function describeShortage(
  { resource, requested, used, allocatable }: Extract<FilterFailure, { kind: 'resources' }>,
  node: NewNode,
): string[] {
  if (!Object.hasOwn(node.allocatable, resource)) {
    return [`the pod requests ${resource}, which the autoscaler does not expect of a new node`];
  }
  // Rounded so that a pod which requests that much less does fit.
  const formatUp = (amount: number): string => formatAmount(resource, amount, Math.ceil);
  if (!node.isKnownType) {
    const request = `${formatUp(requested)} of ${resource}`;
    return [
      `${node.offering.serverType} is not a known server type, and no known type holds ${request}`,
    ];
  }
  const excess = formatUp(requested + used - allocatable);
  const total = formatAmount(resource, allocatable, Math.floor);
  const share = used > 0 ? `, of which DaemonSets take ${formatUp(used)}` : '';
  return [
    `${resource} is ${excess} too much: the pod requests ${formatUp(requested)}, and a node has ${total}${share}`,
  ];
}

function describeLabel(key: string, node: NewNode): string {
  const { labels, serverLabels } = node;
  if (NAME_KEYS.includes(key)) return 'a new node gets a new name';
  const description = describeNodeLabel(node, key);
  if (Object.hasOwn(labels, key)) return description;
  if (Object.hasOwn(serverLabels, key)) {
    return 'only the servers have that label. Move it from serverLabels to labels';
  }
  const similarKey = getSimilarKey(
    key,
    Object.keys(labels).filter((each) => !NAME_KEYS.includes(each)),
  );
  return similarKey
    ? `${description}. Did you mean ${similarKey}=${labels[similarKey] || '""'}?`
    : description;
}

function getTolerationHint({ tolerations }: PodInfo, taint: NodeTaint): string {
  const similarKey = getSimilarKey(
    taint.key,
    tolerations.flatMap(({ key }) => key || []),
  );
  const toleration = similarKey && tolerations.find(({ key }) => key === similarKey);
  if (!toleration) return '';
  const { operator, value, effect = '' } = toleration;
  if (similarKey !== taint.key) return `: a toleration has the key ${similarKey}`;
  if (toleratesValue(toleration, taint)) return `: its toleration is for ${effect}`;
  const comparison = operator === 'Gt' || operator === 'Lt' ? `${operator} ` : '';
  return value
    ? `: its toleration has the value ${comparison}${value}`
    : ': its toleration has no value. Add the value, or operator: Exists';
}

// The search is slow, and most nodes have the same keys.
const similarKeyCache = new Map<string, string | undefined>();

/** One of `keys` that is spelled almost like `key`, or that differs only in its prefix. */
function getSimilarKey(key: string, keys: readonly string[]): string | undefined {
  return similarKeyCache.getOrInsertComputed(`${key} ${keys.join()}`, () => {
    const stripPrefix = (each: string): string => each.slice(each.indexOf('/') + 1);
    // A long prefix that two keys share does not make them similar.
    const name = nearMiss(stripPrefix(key), keys.map(stripPrefix));
    const candidates = keys.filter((each) => stripPrefix(each) === name);
    return nearMiss(key, candidates) ?? (name === stripPrefix(key) ? candidates[0] : undefined);
  });
}
