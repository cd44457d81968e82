import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { runCli, writeConfig } from '../support/cli.ts';
import { startOperator } from '../support/operator.ts';

const CONFIG = `cluster: prod
defaults: {serverType: cx33, location: fsn1, image: ubuntu-24.04, bootstrap: custom, max: 3, userDataFile: absent.sh}
pools:
  batch: {labels: {role: batch}}
  db: {labels: {role: web}, taints: ['dedicated=db:NoSchedule']}
  web: {labels: {role: web}, serverType: [cx23, cx33]}
`;
const workload = (kind, name, nodeSelector, memory = '0') =>
  `---\n${stringify({
    kind,
    metadata: { name, namespace: 'shop' },
    spec: {
      template: { spec: { nodeSelector, containers: [{ resources: { limits: { memory } } }] } },
    },
  })}`;
const WEB = workload('Deployment', 'web', { role: 'web' }, '3868Mi');
const explain = (args, input = '') =>
  runCli(['explain', ...args, '--config', writeConfig(CONFIG)], { input });

describe('explain --file', () => {
  it('prints what the manual shows, with no token, cluster or user-data', async () => {
    const manual = readFileSync(
      new URL('../../docs/guides/pending-pods.md', import.meta.url),
      'utf8',
    );
    const { code, stdout, stderr } = await explain(['--file', '-'], `\ufeff${WEB}`);
    expect([code, stderr]).toEqual([0, '']);
    expect(stdout).toContain(/```text\n(.*?)```/s.exec(manual)[1]);
    expect(stdout).toContain('not judged: pools batch, db, web: kubelet settings in the user-data');
  });

  it('ignores a declared taint only if it is in autoscaler.extraStartupTaints', async () => {
    const tainted = CONFIG.replace('web: {', "web: {taints: ['example.com/agent:NoSchedule'], ");
    const getExitCode = async (config) =>
      (await runCli(['explain', '-f', '-', '--config', writeConfig(config)], { input: WEB })).code;
    const listed = `${tainted}autoscaler: {extraStartupTaints: [example.com/agent], expander: grpc}`;
    expect({ unlisted: await getExitCode(tainted), listed: await getExitCode(listed) }).toEqual({
      unlisted: 1,
      listed: 0,
    });
  });

  it('rejects an entry of autoscaler.extraStartupTaints that is not a taint key', async () => {
    const config = writeConfig(`${CONFIG}autoscaler: {extraStartupTaints: ['a:NoSchedule']}`);
    const { stderr } = await runCli(['explain', '-f', '-', '--config', config], { input: WEB });
    expect(stderr).toMatch(/autoscaler\.extraStartupTaints.*Write a taint key/);
  });

  it('fails for each workload without a pool, but for no DaemonSet', async () => {
    const nowhere = (kind) => workload(kind, 'lost', { role: 'none' });
    const input = WEB + nowhere('Job') + nowhere('DaemonSet') + nowhere('StatefulSet');
    expect(await explain(['-f', '-'], input)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('DaemonSet shop/lost grows no pool'),
      stderr: 'No pool for Job shop/lost, StatefulSet shop/lost.\n',
    });
  });

  const MIXED = `${WEB}---
{kind: Cluster, apiVersion: postgresql.cnpg.io/v1, metadata: {name: pg}, spec: {resources: {requests: {memory: 64Gi}}}}
---
{kind: Kafka, metadata: {name: bus}, spec: {resources: {requests: {memory: 64Gi}}}}
---
{kind: Job, metadata: {name: broken}, spec: {}}
`;

  it('judges the other objects beside an invalid one, and names unjudged requests', async () => {
    const { code, stdout, stderr } = await explain(['-f', '-'], MIXED);
    expect(code).toBe(1);
    expect(stdout).toContain('Deployment shop/web can grow 1 of 3 pools.');
    expect(stdout).toMatch(/^not judged: Kafka bus, which has resource requests/m);
    expect(stderr).toMatch(/^Job broken is not valid:\n.*\nNo pool for Cluster pg\.\n$/);
  });

  it('prints only JSON with --json, and keeps its exit code', async () => {
    const { code, stdout } = await explain(['-f', '-', '--json'], MIXED);
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({
      workloads: [
        {
          kind: 'Deployment',
          namespace: 'shop',
          name: 'web',
          canGrowPool: true,
          pools: [{ pool: 'web', verdict: 'yes' }, { verdict: 'no' }, { verdict: 'no' }],
        },
        { kind: 'Cluster', name: 'pg', canGrowPool: false },
      ],
      unjudged: expect.arrayContaining([expect.stringContaining('Kafka bus')]),
      errors: [expect.stringContaining('Job broken is not valid')],
    });
  });

  it('fails with the config error of a pool, and still judges the other pools', async () => {
    const { run } = await startOperator({
      web: { serverType: 'cx33', labels: { role: 'web' } },
      invalid: { min: 9 },
    });
    expect(await run('explain', '--file', writeConfig(WEB))).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/web +yes/),
      stderr: expect.stringContaining('9 is above max'),
    });
  });

  it("takes sizes from Hetzner's catalog when it has a token", async () => {
    const { run, project, config } = await startOperator({ web: { labels: { role: 'web' } } });
    const file = writeConfig(WEB);
    expect((await runCli(['explain', '--file', file, '--config', config])).code).toBe(1);
    project.serverTypes.find(({ name }) => name === 'cx23').memory = 8;
    expect((await run('explain', '--file', file)).code).toBe(0);
  });
});

it.each([
  [[], 'Give either a pod'],
  [['web', '--file', '-'], 'Give either a pod'],
  [['web'], 'Set KUBECONFIG'],
  [['deploy/web'], 'kubectl get'],
  [['--file', 'absent.yaml'], 'Cannot read absent.yaml'],
  [['--file', '/dev/zero'], 'over the limit of 64 MiB'],
  [['--file', '-'], 'stdin has no Pod or workload'],
])('explain %j is refused with "%s"', async (args, cause) => {
  expect(await explain(args)).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining(cause),
  });
});
