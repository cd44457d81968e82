// Takes candidates out of a snapshot, and adds the Nodes that replacements will give.
import type { FleetState } from '../fleet/context.ts';
import { buildNodeTemplate } from '../fleet/node-template.ts';
import type { Machine } from '../fleet/state/machine.ts';
import type { PoolState } from '../fleet/state/pool.ts';
import type { ResolvedOffering } from '../hetzner/resolve-pool.ts';
import type { ClusterNode } from '../kubernetes/node.ts';
import { allocatableOf } from '../pools/capacity.ts';
import { isStartupTaint } from '../pools/taints.ts';
import { toSchedulingNode } from '../scheduling/node-info.ts';
import { matchesNodeSelector } from '../scheduling/node-selector.ts';
import { createSuccessor } from '../scheduling/pod-info.ts';
import type { ClusterView } from './cluster-view.ts';
import { listPodsByRole } from './pod-roles.ts';
import type { PoolNode } from './types.ts';
import type { Snapshot } from './baseline.ts';

/** Keeps every pod off a candidate, also those that tolerate the cordon, since they cannot stay. */
export function closeCandidate(snapshot: Snapshot, { node }: PoolNode): void {
  snapshot.cordonNode(node.name);
  snapshot.addNode({ ...snapshot.requireNode(node.name).node, allocatable: {} });
}

export function isSchedulable(
  { ready, cordoned, taints }: ClusterNode,
  { pools }: FleetState,
): boolean {
  return ready && !cordoned && !taints.some((taint) => isStartupTaint(taint, pools.plan.config));
}

export interface NewNode {
  readonly name: string;
  readonly pool: PoolState;
  readonly offering: ResolvedOffering;
  /** The node whose DaemonSet pods, Node-bound pods and devices the new one will have too. */
  readonly model: PoolNode;
}

/** Adds the Node that an offering would give. False when its hardware is not known. */
export function addNewNode(
  snapshot: Snapshot,
  { name, pool, offering, model }: NewNode,
  view: ClusterView,
  state: FleetState,
): boolean {
  const template = buildNodeTemplate(pool, offering, state);
  if (!template) return false;
  const kubelet = pool.plan.description.effectiveKubelet;
  // A template errs on the small side, so a full Node would never fit another of its own type.
  const allocatable =
    offering.serverType === model.machine.spec.serverType && model.node.capacity.memory > 0
      ? allocatableOf({ ...model.node.capacity, pods: kubelet.maxPods }, kubelet)
      : template.allocatable;
  const labels = { ...template.labels, 'kubernetes.io/hostname': name };
  const { extendedResources } = model.node;
  snapshot.addNode(toSchedulingNode({ ...template, name, labels, allocatable, extendedResources }));
  // A DaemonSet's pod also selects its own Node by name.
  const asModel = { name: model.node.name, labels };
  const daemons = listPodsByRole(model.node.name, 'daemon', view).filter(({ constraints }) =>
    constraints.nodeSelectors.every((selector) => matchesNodeSelector(selector, asModel)),
  );
  for (const pod of [...daemons, ...listPodsByRole(model.node.name, 'node-bound', view)]) {
    snapshot.addPod(createSuccessor(pod), name);
  }
  return true;
}

/** Makes a replacement that has been bought usable in the snapshot, as it will be once it has booted. */
export function addBootingReplacement(
  snapshot: Snapshot,
  machine: Machine,
  model: PoolNode,
  view: ClusterView,
  state: FleetState,
): void {
  const { pool } = model;
  const offering = pool.offeringOf(machine.spec);
  const node = view.nodes.get(machine.name);
  if (!offering || (node && isSchedulable(node, state))) return;
  if (node) snapshot.removeNode(node.name);
  addNewNode(snapshot, { name: machine.name, pool, offering, model }, view, state);
}
