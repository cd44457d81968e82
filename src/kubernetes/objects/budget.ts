import type { V1PodDisruptionBudget } from '@kubernetes/client-node';
import { readLabelSelector, type LabelSelector } from '../../scheduling/label-selector.ts';

export interface DisruptionBudget {
  readonly namespace: string;
  readonly name: string;
  readonly selector: LabelSelector;
  readonly disruptionsAllowed: number;
  readonly currentHealthy: number;
  readonly desiredHealthy: number;
  readonly expectedPods: number;
}

export function readDisruptionBudget(raw: V1PodDisruptionBudget): DisruptionBudget {
  const { metadata, spec, status } = raw;
  // The API server refuses every eviction until the status has caught up with the spec.
  const isStale = (status?.observedGeneration ?? 0) < (metadata?.generation ?? 0);
  return {
    namespace: metadata?.namespace ?? '',
    name: metadata?.name ?? '',
    selector: readLabelSelector(spec?.selector),
    disruptionsAllowed: isStale ? 0 : (status?.disruptionsAllowed ?? 0),
    currentHealthy: status?.currentHealthy ?? 0,
    desiredHealthy: status?.desiredHealthy ?? 0,
    expectedPods: status?.expectedPods ?? 0,
  };
}
