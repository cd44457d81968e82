import { expect, it } from 'vitest';
import { retry } from '../../src/time/retry.ts';
import { createSteppedClock } from '../support/stepped-clock.ts';

const backoff = { first: 100, longest: 300 };

function failing(times, options = {}) {
  const clock = createSteppedClock();
  const attempts = [];
  const work = async () => {
    if (attempts.push(clock.monotonic()) <= times) throw new Error(`failure ${attempts.length}`);
    return 'done';
  };
  const result = clock.run(retry(work, { clock, backoff, shouldRetry: () => true, ...options }));
  return { attempts, result };
}

it('waits longer after each failure, up to the longest delay', async () => {
  const { attempts, result } = failing(4);
  expect(await result).toBe('done');
  expect(attempts).toEqual([0, 100, 300, 600, 900]);
});

it('rethrows the failure that is not to be retried', async () => {
  const { result } = failing(9, { shouldRetry: (_, failures) => failures < 3 });
  await expect(result).rejects.toThrow('failure 3');
});

it('makes no further attempt once its signal has aborted', async () => {
  const { attempts, result } = failing(9, { signal: AbortSignal.abort(new Error('stopping')) });
  await expect(result).rejects.toThrow('stopping');
  expect(attempts).toHaveLength(1);
});
