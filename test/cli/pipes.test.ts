import { spawnSync } from 'node:child_process';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { writeConfig } from '../support/cli.ts';
import { MAIN, isolatedEnv } from '../support/provider.ts';

const configFor = (userDataFile) => `cluster: prod
pools:
  web: { max: 1, serverType: cx23, location: fsn1, image: a, bootstrap: k3s, userDataFile: ${userDataFile} }
`;
const IMPORT = 'cli import --cluster prod --bootstrap k3s --out out --deployment';

/** Only a shell makes real pipes: Node gives its children sockets. */
function inShell(script, config, files = {}) {
  const { status, stdout, stderr } = spawnSync(
    'bash',
    ['-c', `cli() { "$NODE" "$MAIN" "$@"; }; ${script}`],
    {
      cwd: dirname(writeConfig(config, files)),
      env: isolatedEnv({ NODE: process.execPath, MAIN }),
      encoding: 'utf8',
    },
  );
  return { status, output: stdout + stderr };
}

test('user-data comes from a pipe, however slow its writer', () => {
  // A pipe holds 64 KiB, so the writer pauses only after the command has begun to read.
  const decrypt = `{ echo '#cloud-config'; yes '#' | head -n 50000; sleep 0.1; echo 'runcmd: [k3s, --max-pods=77]'; }`;
  const script = `${decrypt} | cli render web --config pools.yaml`;
  expect(inShell(script, configFor('/dev/stdin')).output).toMatch(/maxPods +- +77 /);
});

test('render shows a piped config whose user-data is absent', () => {
  expect(inShell('cli render web --config <(cat pools.yaml)', configFor('/absent'))).toEqual({
    status: 0,
    output: expect.stringMatching(/web, 0 to 1 servers[^]*Cannot read \/absent/),
  });
});

test("import takes a file with a namespace's large Secrets", () => {
  const container = {
    args: ['--nodes=0:1:cx23:fsn1:web'],
    env: [{ name: 'HCLOUD_CLOUD_INIT', value: btoa('#!/bin/sh\njoin\n') }],
  };
  const template = { spec: { containers: [container] } };
  const items = [
    { kind: 'Deployment', metadata: { name: 'autoscaler' }, spec: { template } },
    { kind: 'Secret', metadata: { name: 'helm' }, data: { release: 'A'.repeat(1_200_000) } },
  ];
  const { output } = inShell(`${IMPORT} all.json`, '', { 'all.json': JSON.stringify({ items }) });
  expect(output).toContain('Pools: web.');
});

test('import refuses input that never ends', () => {
  expect(inShell(`${IMPORT} - </dev/zero`, '')).toEqual({
    status: 1,
    output: 'Cannot read stdin: it is over the limit of 64 MiB.\n',
  });
});
