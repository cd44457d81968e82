import type { Plan, PoolPlan } from '../../pools/plan.ts';
import { formatPools } from '../../config/problems.ts';
import { HOUR } from '../../time/clock.ts';
import { userDataNotes, userDataWarnings } from './user-data-advice.ts';

/** Begins each value that the files in examples/ leave for a person to fill in. */
const EXAMPLE_BLANK = 'REPLACE-WITH-';

/** Each message once, after the names of the pools that have it. */
export function collectMessages(
  pools: readonly PoolPlan[],
  listMessages: (plan: PoolPlan) => readonly string[],
): string[] {
  const names = new Map<string, string[]>();
  for (const plan of pools) {
    for (const message of listMessages(plan)) names.getOrInsert(message, []).push(plan.pool.name);
  }
  return [...names].map(([message, each]) => `${formatPools(each)}: ${message}`);
}

/** What is valid, but worth knowing before it runs. */
export function adviceOn({ config, pools }: Plan): { warnings: string[]; notes: string[] } {
  const aboutEach = (messagesOf: (plan: PoolPlan) => string[]): string[] =>
    collectMessages(pools, messagesOf);
  const about = (applies: (plan: PoolPlan) => boolean, message: string): string[] =>
    aboutEach((plan) => (applies(plan) ? [message] : []));
  return {
    warnings: [
      ...about(
        ({ pool }) => pool.sshKeys.length === 0,
        'no sshKeys, so Hetzner will e-mail a root password for every server.',
      ),
      ...about(
        ({ pool }) => (pool.replace.maxAge ?? HOUR) < HOUR,
        'replace.maxAge is under an hour, and Hetzner bills each server for a whole one.',
      ),
      ...about(
        ({ pool }) => pool.userData.includes(EXAMPLE_BLANK),
        `the user-data still has an example's ${EXAMPLE_BLANK}…, so no server would join.`,
      ),
      ...aboutEach(userDataWarnings),
    ],
    notes: [
      ...aboutEach(userDataNotes),
      ...aboutEach(({ description }) =>
        Object.keys(description.restrictedLabels).map(
          (key) =>
            `a kubelet may not set ${key}. Node sync adds it, so serve needs Kubernetes access.`,
        ),
      ),
      ...about(
        ({ pool }) => pool.keepPaidHour,
        'keepPaidHour uses Node sync, so serve needs Kubernetes access.',
      ),
      ...(config.importServerLabels.length > 0
        ? ['importServerLabels uses Node sync, so serve needs Kubernetes access.']
        : []),
    ],
  };
}
