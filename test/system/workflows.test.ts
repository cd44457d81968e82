import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { hasPrograms } from '../support/programs.ts';

describe.runIf(hasPrograms('actionlint', 'shellcheck'))('automation', () => {
  test.each([
    ['the workflows', 'actionlint', []],
    ['the CI scripts', 'shellcheck', ['.ci/run', '.ci/install-programs']],
  ])('%s pass %s', (_, linter, args) => {
    const { status, stdout } = spawnSync(linter, args, { encoding: 'utf8' });
    expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
  });
});

test("a release waits for the tests with an old autoscaler of the chart's, and its newest", () => {
  const jobsOf = (name) => parse(readFileSync(`.github/workflows/${name}.yaml`, 'utf8')).jobs;
  const release = jobsOf('release');
  expect(release[release.publish.needs].uses).toBe('./.github/workflows/ci.yaml');

  const tested = jobsOf('ci').system.strategy.matrix.autoscaler;
  const tags = readFileSync('deploy/chart/templates/_autoscaler.tpl', 'utf8').match(
    /v1\.\d+\.\d+/g,
  );
  expect(tags).toEqual(expect.arrayContaining(tested));
  expect(tested).toContain(tags.at(-1));
  expect(tested).toContainEqual(expect.stringMatching(/^v1\.3[0-3]\./));
});
