import { capacityOf } from '../../pools/capacity.ts';
import type { NodeDescription } from '../../pools/description.ts';
import { settingsByName } from '../../pools/kubelet.ts';
import { labelPairs } from '../../pools/labels.ts';
import { offeringsOf } from '../../pools/offerings.ts';
import type { PoolPlan } from '../../pools/plan.ts';
import { PUBLISHED_TYPES } from '../../pools/published-types.ts';
import { findCapacityConflict } from '../../pools/resource-policy.ts';
import { formatTaint } from '../../pools/taints.ts';

/** What Node sync has to supply because it is not sent, such as `the taints`. */
export function unsentOf({ unsent }: NodeDescription): string | undefined {
  const parts = [
    ...(Object.keys(unsent.labels).length > 0 ? ['the labels'] : []),
    ...(unsent.taints.length > 0 ? ['the taints'] : []),
  ];
  return parts.join(' and ') || undefined;
}

export function userDataNotes(plan: PoolPlan): string[] {
  return [...describeDelivery(plan), ...describeUndeclaredLabels(plan)];
}

/** What a pool's kubelet is not sent, and gets later. */
function describeDelivery({ description, obstacle }: PoolPlan): string[] {
  if (obstacle === undefined) return [];
  const unsent = unsentOf(description);
  const later = `Node sync supplies ${unsent ?? ''} as soon as the Node appears, so serve needs Kubernetes access.`;
  if (description.delivery === 'nothing') {
    return [`${obstacle}, so it is sent alone. ${later} A pod could reach the Node first.`];
  }
  const sent = `${obstacle}, so only the labels are added for the kubelet.`;
  return [unsent ? `${sent} ${later} Until then a startup taint keeps pods off.` : sent];
}

/** Where a pool's Nodes may differ from its declaration, or never join. */
export function userDataWarnings(plan: PoolPlan): string[] {
  return [
    ...(plan.mismatch ? [plan.mismatch] : []),
    ...(plan.obstacle ? lossesOf(plan) : []),
    ...describeUndeclaredTaints(plan),
    ...describePolicyConflicts(plan),
  ];
}

function describeUndeclaredLabels({ undeclared }: PoolPlan): string[] {
  const labels = labelPairs(undeclared?.labels ?? {}).join(', ');
  if (!labels) return [];
  return [
    `the user-data sets labels that the template lacks: ${labels}. ` +
      'Add them to nodeLabels if pods select them.',
  ];
}

function describeUndeclaredTaints({ undeclared }: PoolPlan): string[] {
  const taints = undeclared?.taints.map(formatTaint).join(', ');
  if (!taints) return [];
  return [
    `the user-data sets taints that the template lacks: ${taints}. ` +
      'Add them to taints, or servers are bought for pods that do not tolerate them.',
  ];
}

function describePolicyConflicts({ pool, description }: PoolPlan): string[] {
  const kubelet = description.effectiveKubelet;
  const { policy = {} } = kubelet;
  const { kubeReserved, systemReserved } = pool.kubelet;
  const typeNames = new Set(offeringsOf(pool).map(({ serverType }) => serverType));
  const types = PUBLISHED_TYPES.filter(({ name }) => typeNames.has(name));
  const conflicts = types.flatMap((type) => {
    const conflict = findCapacityConflict(policy, capacityOf(type, kubelet));
    return conflict ? [`Talos would not start the kubelet on a ${type.name}: ${conflict}.`] : [];
  });
  if (policy.cpu?.podCores && (kubeReserved.cpu ?? systemReserved.cpu)) {
    conflicts.push("CPUPartitionConfig's kubepods.cpus overrides the pool's CPU reservation.");
  }
  return conflicts;
}

function lossesOf({ pool, description }: PoolPlan): string[] {
  const running = settingsByName(description.effectiveKubelet);
  const settings = Object.entries(settingsByName(pool.kubelet))
    .filter(([name, value]) => running[name] !== value)
    .map(([name]) => name);
  const startupTaints = pool.taints.filter((taint) => !description.taints.includes(taint));
  const lost = [...settings, ...startupTaints.map(formatTaint)];
  if (lost.length === 0) return [];
  return [
    `not sent to the kubelet, and not in the template: ${lost.join(', ')}. ` +
      'Set that in the user-data itself, since Node sync cannot.',
  ];
}
