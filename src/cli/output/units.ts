import { HOUR, MINUTE } from '../../time/clock.ts';

export function formatCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Rounded down to minutes, hours or days, as kubectl's AGE is. */
export function formatDuration(ms: number): string {
  if (ms < 2 * HOUR) return `${Math.max(0, Math.floor(ms / MINUTE))}m`;
  return ms < 48 * HOUR ? `${Math.floor(ms / HOUR)}h` : `${Math.floor(ms / (24 * HOUR))}d`;
}
