import { compareIntegers } from './label-selector.ts';

export interface NodeTaint {
  readonly key: string;
  readonly value?: string;
  readonly effect: string;
}

export interface Toleration {
  readonly key?: string;
  readonly operator?: string;
  readonly value?: string;
  readonly effect?: string;
}

export const UNSCHEDULABLE_TAINT: NodeTaint = {
  key: 'node.kubernetes.io/unschedulable',
  effect: 'NoSchedule',
};

export function toleratesValue({ operator, value = '' }: Toleration, taint: NodeTaint): boolean {
  const actual = taint.value ?? '';
  if (operator === 'Gt' || operator === 'Lt') return compareIntegers(actual, operator, value);
  return operator === 'Exists' || value === actual;
}

export function toleratesTaint(tolerations: readonly Toleration[], taint: NodeTaint): boolean {
  return tolerations.some(
    (toleration) =>
      (!toleration.key || toleration.key === taint.key) &&
      (!toleration.effect || toleration.effect === taint.effect) &&
      toleratesValue(toleration, taint),
  );
}

/** The NoSchedule and NoExecute taints that are not tolerated. */
export function findBlockingTaints(
  tolerations: readonly Toleration[],
  taints: readonly NodeTaint[],
): NodeTaint[] {
  return taints.filter(
    (taint) => taint.effect !== 'PreferNoSchedule' && !toleratesTaint(tolerations, taint),
  );
}
