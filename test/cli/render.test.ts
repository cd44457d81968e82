import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { loadPlan } from '../../src/operations/load-plan.ts';
import { configWith, write } from '../config/support.ts';
import { runCli } from '../support/cli.ts';
import { filledTo, kubeHetznerWith } from '../userdata/shapes.ts';

const render = (yaml, ...args) => runCli(['render', '--config', write(yaml), ...args]);
const rowsOf = (text) => text.split('\n').map((line) => line.split(/ {2,}/));

test('a pool is shown side by side, with no token and no user-data file', async () => {
  const { code, stdout } = await render(
    configWith(`userDataFile: absent.yaml
location: [fsn1, nbg1]
labels: [abc.io/l1, node-role.kubernetes.io/worker]
serverLabels: {backup: nightly}
nodeLabels: {version: 1.10}
taints: ["db=1:NoSchedule"]
kubelet: {kubeReserved: {memory: 300Mi}}`),
    'p',
  );
  expect(code).toBe(0);
  expect(stdout).toMatch(/leaves out the user-data.*\n.*absent.yaml/);
  expect(rowsOf(stdout)).toEqual(
    expect.arrayContaining([
      ['Node groups', 'p/cx23/fsn1, p/cx23/nbg1'],
      ['LABEL', 'SERVER', 'TEMPLATE', 'KUBELET'],
      ['abc.io/l1', '""', '""', '""'],
      ['backup', 'nightly', '-', '-'],
      ['version', '-', '1.10', '1.10'],
      ['node-role.kubernetes.io/worker', '""', '""', '(by Node sync)'],
      ['topology.kubernetes.io/region', '-', 'fsn1 or nbg1', '(by the platform)'],
      ['db=1:NoSchedule', '-', 'yes', 'yes'],
      ['kubeReserved memory', '-', '300Mi', '300Mi'],
      ['maxPods', '-', '110', '(its default)'],
    ]),
  );
});

test.each([
  [31_800, 'db'],
  [32_768, '(by Node sync)'],
])('with user-data of %i bytes, it says what comes later', async (bytes, label) => {
  const keys = 'labels: {tier: db}\ntaints: ["db:NoExecute"]\nkubelet: {maxPods: 50}';
  const file = write(configWith(keys), { 'join.yaml': filledTo(bytes, kubeHetznerWith) });
  expect(rowsOf((await runCli(['render', 'p', '--config', file])).stdout)).toEqual(
    expect.arrayContaining([
      ['tier', 'db', 'db', label],
      ['db:NoExecute', '-', 'yes', '(by Node sync)'],
      ['maxPods', '-', '110', '(its default)'],
      ['kubeReserved memory', '-', '300Mi', '(by your user-data)'],
    ]),
  );
});

test('it does not say that the kubelet gets what no script hands it', async () => {
  const { stdout } = await render(configWith('bootstrap: custom\nlabels: {tier: db}'), 'p');
  expect(rowsOf(stdout)).toContainEqual(['tier', 'db', 'db', '(see the warning)']);
  expect(stdout).toMatch(/^warning: .*never names .*pool.env/m);
});

test('--user-data prints exactly what is sent to Hetzner', async () => {
  const file = write(configWith('labels: [a]'));
  const { stdout } = await runCli(['render', 'p', '--user-data', '--config', file]);
  expect(stdout).toBe(loadPlan(file).pools[0].userData);
});

test('a reader that closes the pipe early is no failure', async () => {
  const args = ['render', '--priorities', '--config', write(configWith(''))];
  expect(await runCli(args, { reads: false })).toMatchObject({ code: 0, stderr: '' });
});

test.each([
  [['wrokers'], 'There is no pool wrokers. Did you mean workers?'],
  [[], 'Name a pool. The config has p, workers.'],
  [['p', '--priorities'], '--priorities covers all pools.'],
])('render %j says what is wrong', async (args, message) => {
  const { code, stderr } = await render(`${configWith('')}  workers:\n`, ...args);
  expect(code).toBe(1);
  expect(stderr).toContain(message);
});

test('--priorities puts every offering of a pool above those of a lower priority', async () => {
  const pools = `${configWith('location: [fsn1, nbg1]\npriority: 5')}  low: {priority: -3}\n  usual:\n`;
  const { data } = parse((await render(pools, '--priorities')).stdout);
  expect(parse(data.priorities)).toEqual({
    3000: ['^p/cx23/fsn1$'],
    2999: ['^p/cx23/nbg1$'],
    2000: ['^usual$'],
    1000: ['^low$'],
  });
});

test("--priorities gives every pool's n-th choice one priority, in patterns that match one id", async () => {
  const pools = `${configWith('serverType: [CX23, cpx22]\nlocation: [fsn1, nbg1]')}  a.b:\n`;
  const configMap = parse((await render(pools, '--priorities', '--namespace', 'scaling')).stdout);
  expect(configMap.metadata).toEqual({
    name: 'cluster-autoscaler-priority-expander',
    namespace: 'scaling',
  });
  expect([...parse(configMap.data.priorities, { mapAsMap: true })]).toEqual([
    [1000, ['^p/cx23/fsn1$', '^a\\.b$']],
    [999, ['^p/cx23/nbg1$']],
    [998, ['^p/cpx22/fsn1$']],
    [997, ['^p/cpx22/nbg1$']],
  ]);
});
