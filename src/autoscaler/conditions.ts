import type { Condition } from '../fleet/status/condition.ts';
import { poolOfGroup } from '../pools/offerings.ts';
import { HELD, type PoolView } from './pool-view.ts';
import type { ScaleUps } from './scale-ups.ts';

/** The pauses that come from how the autoscaler works, and that the fleet knows nothing of. */
export function autoscalerConditions(views: readonly PoolView[], scaleUps: ScaleUps): Condition[] {
  const held = views.filter(({ isHeld }) => isHeld);
  return [
    ...held.map(({ pool }): Condition => ({
      reason: 'WaitingForBoot',
      severity: 'info',
      pool: pool.name,
      groups: pool.resolved.offerings.map(({ groupId }) => groupId),
      message: `it shows ${HELD}`,
    })),
    ...scaleUps.backedOffGroups().map((groupId): Condition => ({
      reason: 'AutoscalerBackoff',
      severity: 'info',
      pool: poolOfGroup(groupId),
      groups: [groupId],
      message: `a scale-up of ${groupId} has failed, so the autoscaler backs off from that group for 5 to 30 minutes`,
      action: 'Fix the cause, then restart the autoscaler to end the backoff',
    })),
  ];
}
