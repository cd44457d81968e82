import { setImmediate as settle } from 'node:timers/promises';

/** A Clock that moves only in `advance`, which runs every sleeper that falls due, in order. */
export function createSteppedClock(start = Date.parse('2027-01-01T00:00:00Z')) {
  let now = start;
  const sleepers = [];

  const sleep = (ms, signal) =>
    new Promise((resolve, reject) => {
      if (signal?.aborted) return reject(signal.reason);
      const abort = () => {
        sleepers.splice(sleepers.indexOf(sleeper), 1);
        reject(signal.reason);
      };
      const sleeper = {
        at: now + Math.max(0, ms),
        wake() {
          signal?.removeEventListener('abort', abort);
          resolve();
        },
      };
      signal?.addEventListener('abort', abort, { once: true });
      sleepers.splice(sleepers.findLastIndex(({ at }) => at <= sleeper.at) + 1, 0, sleeper);
    });

  const wakeNext = async () => {
    now = sleepers[0].at;
    while (sleepers[0]?.at === now) sleepers.shift().wake();
    await settle();
  };

  return {
    now: () => now,
    monotonic: () => now - start,
    sleep,
    async advance(ms) {
      const end = now + ms;
      await settle();
      while (sleepers[0]?.at <= end) await wakeNext();
      now = end;
    },
    /** Moves time on until `work` settles. */
    async run(work) {
      let done = false;
      work.catch(() => {}).finally(() => (done = true));
      await settle();
      while (!done) await (sleepers.length > 0 ? wakeNext() : settle());
      return work;
    },
  };
}
