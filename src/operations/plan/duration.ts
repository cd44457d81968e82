import type { DisruptionCommand } from '../../disruption/types.ts';
import { DURATIONS } from '../../fleet/durations.ts';
import type { ReplacePolicy } from '../../pools/pool.ts';
import { openAt } from '../../pools/window.ts';
import { SECOND } from '../../time/clock.ts';

/** From the create until the Node is Ready, with a typical image. */
export const TYPICAL_LAUNCH = 85 * SECOND;
/** From the cordon until the pods are ready elsewhere and the server is deleted. */
const TYPICAL_DRAIN = 30 * SECOND;

export interface CommandTiming {
  readonly duration: number;
  /** Whether it may begin only in the pool's window. */
  readonly isVoluntary: boolean;
}

export function estimateCommandDuration({
  candidates,
  replacements,
  isRebuild,
}: DisruptionCommand): number {
  const launch = replacements.some(({ kind }) => kind !== 'reuse') ? TYPICAL_LAUNCH : 0;
  const isTarget = candidates.some(({ machine }) => machine.server.load_balancers.length > 0);
  return (
    launch +
    (isRebuild ? TYPICAL_LAUNCH : 0) +
    (isTarget ? DURATIONS.loadBalancers : 0) +
    TYPICAL_DRAIN
  );
}

/** Runs the commands in order, `surge` at a time. Infinity if the window never opens. */
export function estimateRollDuration(
  commands: readonly CommandTiming[],
  { surge, window }: ReplacePolicy,
  now: number,
): number {
  const endTimes = new Array<number>(Math.max(1, Math.min(surge, commands.length))).fill(now);
  for (const { duration, isVoluntary } of commands) {
    const earliest = Math.min(...endTimes);
    if (earliest === Infinity) break;
    const start = window && isVoluntary ? Math.max(earliest, openAt(window, earliest)) : earliest;
    endTimes[endTimes.indexOf(earliest)] = start + duration;
  }
  return Math.max(...endTimes) - now;
}
