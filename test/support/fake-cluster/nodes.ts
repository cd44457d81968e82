// The node controller, and the scheduler's view of the Nodes.
import { readSchedulerNode } from './scheduler.ts';

const TAINT_RULES = Object.entries({
  'node.kubernetes.io/unschedulable': ({ spec }) => spec.unschedulable === true,
  'node.kubernetes.io/not-ready': ({ status }) => status.conditions[0].status === 'False',
  'node.kubernetes.io/unreachable': ({ status }) => status.conditions[0].status === 'Unknown',
});

function syncTaints(kubernetes, raw) {
  const taints = raw.spec.taints ?? [];
  const hasTaint = (key) => taints.some((taint) => taint.key === key);
  if (TAINT_RULES.every(([key, applies]) => hasTaint(key) === applies(raw))) return;
  const expected = [
    ...taints.filter((taint) => TAINT_RULES.every(([key]) => key !== taint.key)),
    ...TAINT_RULES.flatMap(([key, applies]) => (applies(raw) ? { key, effect: 'NoSchedule' } : [])),
  ];
  kubernetes.edit(raw.metadata.name, { spec: { taints: expected.length > 0 ? expected : null } });
}

/** Brings the taints of the Nodes in `changedNames` up to date, and then their entries in `nodes`. */
export function syncNodes(kubernetes, changedNames, nodes) {
  for (const name of changedNames) {
    if (kubernetes.get(name)) {
      syncTaints(kubernetes, kubernetes.get(name));
      nodes.set(name, readSchedulerNode(kubernetes.get(name)));
    } else nodes.delete(name);
  }
  changedNames.clear();
}
