import type { ReplacePolicy } from '../pools/pool.ts';
import { openAt, type Window } from '../pools/window.ts';
import { MINUTE } from '../time/clock.ts';
import type { Layers } from './layers.ts';
import { quote, type Path, type Report } from './problems.ts';
import type { Settings } from './schema.ts';

const DEFAULT_DRAIN_TIMEOUT = 15 * MINUTE;
const DEFAULT_CONSOLIDATE_AFTER = 10 * MINUTE;

type Written = NonNullable<Settings['replace']>;

/** A pool's keys replace those of the defaults one by one. */
export function readReplace(layers: Layers, report: Report): ReplacePolicy {
  const deciding = (key: keyof Written): { value: Written; path: Path } | undefined =>
    layers.all('replace').findLast(({ value }) => value[key] !== undefined);
  const written = deciding('window');
  const { start, duration = 0, timeZone } = written?.value.window ?? {};
  const window = start ? { start, duration, timeZone: timeZone ?? 'UTC' } : undefined;
  const problem = window && windowProblem(window);
  if (written && problem) report([...written.path, 'window', problem.key], problem.message);
  return {
    when: [deciding('when')?.value.when ?? []].flat(),
    maxAge: deciding('maxAge')?.value.maxAge ?? undefined,
    surge: deciding('surge')?.value.surge ?? 1,
    drainTimeout: deciding('drainTimeout')?.value.drainTimeout ?? DEFAULT_DRAIN_TIMEOUT,
    consolidateAfter:
      deciding('consolidateAfter')?.value.consolidateAfter ?? DEFAULT_CONSOLIDATE_AFTER,
    window,
  };
}

function windowProblem(window: Window): { key: keyof Window; message: string } | undefined {
  const { start, timeZone } = window;
  try {
    new Intl.DateTimeFormat('en', { timeZone });
  } catch {
    const message = `${quote(timeZone)} is not a time zone. Write one such as Europe/Berlin or UTC.`;
    return { key: 'timeZone', message };
  }
  try {
    if (openAt(window, Date.now()) < Infinity) return undefined;
    return { key: 'start', message: `${quote(start)} never comes.` };
  } catch {
    const fields = 'minute, hour, day, month and weekday';
    const message = `Write ${fields} as in cron, such as '0 2 * * 1-5', not ${quote(start)}.`;
    return { key: 'start', message };
  }
}
