import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.ts';
import { poolSchema } from '../../src/config/schema.ts';
import { redactSecrets } from '../../src/config/secrets.ts';
import { configWith, problemsOf, write } from '../config/support.ts';
import { runCli, tempDir } from '../support/cli.ts';
import { startOperator } from '../support/operator.ts';
import { base64, noise } from '../userdata/shapes.ts';

const API_TOKEN = noise(200).replace(/\W/g, '').slice(0, 64);
const USER_DATA = base64('#cloud-config\nruncmd: [join --token hunter2]\n');

/** Each with the part that no message may hold. */
const SECRETS = [
  ['base64 user-data', USER_DATA, USER_DATA.slice(-20, -4)],
  ['a Hetzner token', API_TOKEN, API_TOKEN.slice(20, 36)],
  ['a kubeadm token', 'abcdef.0123456789abcdef', '0123456789abcdef'],
  ['a k3s token', `K10${'0f'.repeat(32)}::server:hunter2`, 'hunter2'],
  ['a join command', 'curl -sfL https://get.k3s.io | K3S_TOKEN=hunter2 sh -', 'hunter2'],
];

describe.each(SECRETS)('%s', (_, secret, part) => {
  const value = JSON.stringify(secret);

  test('is not quoted from any key of a pool, as a value or as a key', () => {
    const forms = [value, `[${value}]`, `{${value}: "a b"}`, `{a: ${value}}`];
    const configs = [
      ...Object.keys(poolSchema.shape).flatMap((key) => forms.map((form) => `${key}: ${form}`)),
      `${value}: a`,
      `replace: {window: {start: ${value}, duration: 1h, timeZone: ${value}}}`,
    ];
    const problems = configs.flatMap((keys) => problemsOf(configWith(keys)));
    expect(problems.length).toBeGreaterThan(configs.length / 2);
    expect(problems.filter((problem) => problem.includes(part))).toEqual([]);
  });

  test('is not the name of a refused pool', () => {
    const file = write(`${configWith('')}  ${JSON.stringify(`${secret} `)}:\n`);
    const { refusedPools } = loadConfig(file, { skipInvalidPools: true });
    expect(refusedPools).toHaveLength(1);
    expect(JSON.stringify(refusedPools)).not.toContain(part);
  });

  test('is not quoted from a flag or a variable', async () => {
    const importArgs = ['import', '--cluster=a', '--bootstrap=k3s', `--out=${tempDir()}`];
    const results = await Promise.all([
      runCli(['check', '--config', secret]),
      runCli(['serve', '--log-level', secret]),
      runCli([...importArgs, '--nodes=0:1:cx23:fsn1:a'], {
        env: { HCLOUD_CLUSTER_CONFIG_FILE: secret },
      }),
    ]);
    for (const { stderr } of results) {
      expect(stderr).toContain('[redacted]');
      expect(stderr).not.toContain(part);
    }
  });
});

test('a secret that is given as the name of a Hetzner resource is not quoted', async () => {
  const { run } = await startOperator({
    web: { network: API_TOKEN, image: API_TOKEN, primaryIPs: API_TOKEN },
  });
  const { stdout } = await run('status');
  expect(stdout).toContain('network "[redacted]" does not exist');
  expect(stdout).not.toContain(API_TOKEN);
});

test('user-data under userDataFile gets the name of the right key', () => {
  expect(problemsOf(configWith(`userDataFile: ${USER_DATA}`))).toEqual([
    expect.stringMatching(/userDataFile: Cannot read the file: .* goes under userData\.$/),
  ]);
});

test.each([
  'Cannot read /etc/hcloud-pools/user-data/workers-cx23-fsn1.user-data',
  'pools.web.autoscaling.scaleDownGpuUtilizationThreshold',
  'startup-taint.cluster-autoscaler.kubernetes.io/hcloud-pools',
  'cluster 3f2b8c1e-9d4a-4c6b-8e7f-0a1b2c3d4e5f at https://10.0.0.2:6443/api',
])('%j is not redacted', (message) => {
  expect(redactSecrets(message)).toBe(message);
});
