import { DURATIONS } from '../fleet/durations.ts';
import { isBooting, type Machine } from '../fleet/state/machine.ts';
import type { AutoscalingOptions } from '../pools/pool.ts';
import type { GroupView } from './pool-view.ts';
import type { AutoscalerVersion } from './version.ts';

/**
 * Undefined when the pool overrides nothing. With any options in a reply, autoscalers 1.35 and 1.36
 * count a Node that is still starting as broken (`NodeGroup.GetOptions` zeroes MaxNodeStartupTime).
 * So they also get none while the group has a machine starting. Tested in versions.test.ts.
 */
export function resolveOptions(
  { pool, machines }: GroupView,
  defaults: AutoscalingOptions,
  version: AutoscalerVersion,
  now: number,
): AutoscalingOptions | undefined {
  const overrides = Object.entries(pool.plan.pool.autoscaling).filter(([, v]) => v !== undefined);
  if (overrides.length === 0) return undefined;
  if (version === '1.35-1.36' && machines.some((each) => isStarting(each, now))) return undefined;
  return { ...defaults, ...Object.fromEntries(overrides) };
}

function isStarting(machine: Machine, now: number): boolean {
  if (!machine.server) return isBooting(machine, now);
  const age = now - machine.createdAt;
  if (machine.phase.name === 'registered') return age < DURATIONS.optionsWithheldWithNode;
  return isBooting(machine, now) && age < DURATIONS.optionsWithheldWithoutNode;
}
