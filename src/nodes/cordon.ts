import type { ClusterNode, NodePatch } from '../kubernetes/node.ts';
import { commandMark, drainMark, readMarks, type DrainMark } from './marks.ts';

const EXCLUDE_FROM_LOAD_BALANCERS = 'node.kubernetes.io/exclude-from-external-load-balancers';

/** Takes a Node out of load balancers and cordons it. Its mark says which of the two we did. */
export function cordonPatch(
  node: ClusterNode,
  drain: Omit<DrainMark, 'cordoned' | 'excluded'>,
): NodePatch {
  const excluded = !Object.hasOwn(node.labels, EXCLUDE_FROM_LOAD_BALANCERS);
  return {
    cordoned: true,
    labels: excluded ? { [EXCLUDE_FROM_LOAD_BALANCERS]: 'true' } : undefined,
    annotations: drainMark({ ...drain, cordoned: !node.cordoned, excluded }),
  };
}

/** Undoes `owner`'s command and cordon, or without one any installation's. What a person did before stays. */
export function uncordonPatch(node: ClusterNode, owner?: string): NodePatch | undefined {
  const { command, drain } = readMarks(node.annotations);
  const mark = drain ?? command;
  if (!mark || (owner !== undefined && mark.owner !== owner)) return undefined;
  return {
    cordoned: drain?.cordoned ? false : undefined,
    labels: drain?.excluded ? { [EXCLUDE_FROM_LOAD_BALANCERS]: null } : undefined,
    annotations: { ...drainMark(undefined), ...commandMark(undefined) },
  };
}
