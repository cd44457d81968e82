// Nodes in the field carry these marks. A change here strands a running roll, and needs a migration.
import { expect, it } from 'vitest';
import { backoffMark, commandMark, drainMark, readMarks } from '../../src/nodes/marks.ts';

const DATE = '2027-01-01T00:00:00.000Z';
const TIME = Date.parse(DATE);

const COMMAND = {
  owner: 'prod',
  reason: 'outdated',
  candidates: [41, 42],
  replacements: ['workers-0123456789'],
  hasProbation: true,
  awaitsCompletion: true,
};
const DRAIN = { owner: 'prod', cordoned: true, excluded: false };
const DRAIN_PROGRESS = { readyCounts: { 'Deployment/default/web': 2 }, finalPods: ['uid-1'] };
const BACKOFF = { reason: 'outdated', tries: 2, detail: 'it did not join', action: 'Check it' };

it.each([
  {
    title: 'a command',
    name: 'command',
    key: 'hcloud-pools/command',
    write: commandMark,
    mark: { ...COMMAND, startedAt: TIME },
    stored: { ...COMMAND, startedAt: DATE },
  },
  {
    title: 'a drain',
    name: 'drain',
    key: 'hcloud-pools/drain',
    write: drainMark,
    mark: { ...DRAIN, ...DRAIN_PROGRESS, evictAt: TIME, verifiedAt: TIME },
    stored: { ...DRAIN, ...DRAIN_PROGRESS, evictAt: DATE, verifiedAt: DATE },
  },
  {
    title: 'a drain of format 2',
    name: 'drain',
    key: 'hcloud-pools/drain',
    write: drainMark,
    mark: { ...DRAIN, evictAt: TIME },
    stored: { ...DRAIN, evictAt: DATE },
  },
  {
    title: "a pool's backoff",
    name: 'backoff',
    key: 'hcloud-pools/replace-backoff',
    write: backoffMark,
    mark: { ...BACKOFF, until: TIME, launchSettings: '0123456789ab' },
    stored: { ...BACKOFF, until: DATE, launchSettings: '0123456789ab' },
  },
  {
    title: 'a backoff of format 2',
    name: 'backoff',
    key: 'hcloud-pools/replace-backoff',
    write: backoffMark,
    mark: { ...BACKOFF, until: TIME },
    stored: { ...BACKOFF, until: DATE },
  },
])('writes and reads $title', ({ name, key, write, mark, stored }) => {
  expect(JSON.parse(write(mark)[key])).toEqual(stored);
  expect(readMarks({ [key]: JSON.stringify(stored) })[name]).toEqual(mark);
});
