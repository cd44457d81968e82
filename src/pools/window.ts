import { Cron } from 'croner';

/** A time that recurs, in which replacements may begin. */
export interface Window {
  /** Five cron fields. */
  readonly start: string;
  readonly duration: number;
  readonly timeZone: string;
}

/** The last answer for each window, since each date in a time zone takes a millisecond to work out. */
const openings = new WeakMap<Window, { from: number; opening: number }>();

/**
 * When the window that is open at `now` opened or, if none is, when the next one does. Infinity if
 * none ever will. Throws on a `start` or a `timeZone` that means nothing.
 */
export function openAt(window: Window, now: number): number {
  const { start, duration, timeZone } = window;
  const known = openings.get(window);
  if (known && known.from <= now && now < known.opening + duration) return known.opening;
  const cron = new Cron(start, { timezone: timeZone, mode: '5-part' });
  const opening = cron.nextRun(new Date(now - duration))?.getTime() ?? Infinity;
  openings.set(window, { from: now, opening });
  return opening;
}
