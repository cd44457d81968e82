// A day of bursty jobs: what keepPaidHour saves, and where it does not.
// Run: node bench/paid-hour.ts [--scale-down-delay-type-local]
import { formatTable } from '../src/cli/output/table.ts';
import { HOUR, MINUTE, SECOND } from '../src/time/clock.ts';
import { createRandom } from '../test/simulation/random.ts';
import { runDay, type Job } from './paid-hour-model.ts';

const DAY = 24 * HOUR;
const SEEDS = [1, 2, 3, 4, 5];

const inSeconds = (ms: number) => Math.round(ms / SECOND) * SECOND;

const every =
  (interval: number, duration: number, width = 1) =>
  (): Job[] =>
    Array.from({ length: DAY / interval }, (_, i) =>
      Array(width).fill({ at: i * interval, duration }),
    ).flat();

/** Poisson arrivals of 1 to `widest` jobs, each of 1 to `longest` minutes. */
const atRandom =
  (meanGap: number, longest: number, widest = 1) =>
  (random): Job[] => {
    const gap = () => inSeconds(-Math.log(1 - random()) * meanGap);
    const jobs = [];
    for (let at = gap(); at < DAY; at += gap()) {
      for (let left = 1 + Math.floor(random() * widest); left > 0; left--) {
        jobs.push({ at, duration: inSeconds((1 + random() * (longest - 1)) * MINUTE) });
      }
    }
    return jobs;
  };

const PATTERNS = {
  '3 min every 20 min': every(20 * MINUTE, 3 * MINUTE),
  '50 × 3 min every 2 h': every(2 * HOUR, 3 * MINUTE, 50),
  '15 min every 2 h': every(2 * HOUR, 15 * MINUTE),
  '3 min every 2 h, another pool grows at :55': () =>
    every(2 * HOUR, 3 * MINUTE)().flatMap((job) => [
      job,
      { ...job, at: job.at + 55 * MINUTE, elsewhere: true },
    ]),
  'random: 1-5 min, every 30 min': atRandom(30 * MINUTE, 5),
  'random: 1-8 × 1-10 min, every 40 min': atRandom(40 * MINUTE, 10, 8),
  'random: 1-4 × 1-90 min, every 20 min': atRandom(20 * MINUTE, 90, 4),
  'random: 1-3 × 1-10 min, every 5 min': atRandom(5 * MINUTE, 10, 3),
};

const POLICIES = {
  default: { unneededTime: 10 * MINUTE, keepPaidHour: false },
  'unneeded 50m': { unneededTime: 50 * MINUTE, keepPaidHour: false },
  keepPaidHour: { unneededTime: 10 * MINUTE, keepPaidHour: true },
  'keepPaidHour, unneeded 2m': { unneededTime: 2 * MINUTE, keepPaidHour: true },
};

const localDelay = process.argv.includes('--scale-down-delay-type-local');
const rows = [
  ['JOBS', 'POLICY', 'BILLED HOURS', 'COLD STARTS', 'MEAN WAIT', 'SERVERS', 'EXTRA HOURS'],
];
for (const [pattern, jobsOf] of Object.entries(PATTERNS)) {
  for (const [name, policy] of Object.entries(POLICIES)) {
    const days = [];
    for (const seed of pattern.startsWith('random') ? SEEDS : [1]) {
      const random = createRandom(seed).next;
      const jobs = jobsOf(random);
      days.push(await runDay(jobs, { ...policy, localDelay }, random));
    }
    const mean = (key) => +(days.reduce((sum, day) => sum + day[key], 0) / days.length).toFixed(1);
    rows.push(
      [
        pattern,
        name,
        mean('billedHours'),
        `${mean('coldStarts')} of ${mean('jobs')}`,
        `${(mean('waited') / mean('jobs') / SECOND).toFixed(0)} s`,
        mean('servers'),
        mean('extraHours'),
      ].map(String),
    );
  }
}
console.log(formatTable(rows));
