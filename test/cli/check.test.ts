import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { serveSimulator } from '../../src/simulator/http.ts';
import { Simulator } from '../../src/simulator/simulator.ts';
import { configWith, write } from '../config/support.ts';
import { runCli } from '../support/cli.ts';
import { filledTo, kubeHetznerWith } from '../userdata/shapes.ts';

const check = (keys, ...args) => runCli(['check', '--config', write(configWith(keys)), ...args]);

test('a valid config passes with no token and no network', async () => {
  const { code, stdout, stderr } = await check('sshKeys: [admin]');
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toContain('is valid: cluster prod, 1 pool, at most 10 servers.');
  expect(stdout).not.toMatch(/warning|note/);
});

test('every problem goes to stderr, a line each, with no stack trace', async () => {
  const { code, stdout, stderr } = await check('lables: [a]\nmin: few');
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(stderr).toMatch(
    /^\S+pools.yaml:13: pools.p.lables: .*\n\S+pools.yaml:14: pools.p.min: .*\n$/,
  );
});

test('a missing config is named', async () => {
  expect(await runCli(['check', '--config', 'absent.yaml'])).toMatchObject({
    code: 1,
    stderr: 'Cannot read absent.yaml: no such file or directory.\n',
  });
});

test('--no-user-data passes where the user-data files are absent', async () => {
  expect((await check('userDataFile: absent.yaml')).code).toBe(1);
  expect((await check('userDataFile: absent.yaml', '--no-user-data')).code).toBe(0);
});

test('a pool without an SSH key, and a label that needs Node sync, pass with a word', async () => {
  const { code, stdout } = await check('labels: [node-role.kubernetes.io/worker]');
  expect(code).toBe(0);
  expect(stdout).toMatch(/^warning: pool p: no sshKeys/m);
  expect(stdout).toMatch(/^note: pool p: .*node-role.kubernetes.io\/worker.*Kubernetes access/m);
});

test.each([
  ['userData: "#!/bin/sh\\necho REPLACE-WITH-THE-HASH"', /still has an example's REPLACE-WITH-/],
  ['replace: {maxAge: 30m}', /maxAge is under an hour/],
])('%s passes with a warning, since it would waste servers', async (keys, warning) => {
  const { code, stdout } = await check(keys);
  expect(code).toBe(0);
  expect(stdout).toMatch(warning);
  expect((await check('')).stdout).not.toMatch(warning);
});

test('a bootstrap that contradicts the user-data passes with a warning', async () => {
  const { code, stdout } = await check('userData: "#!/bin/sh\\nkubeadm join"');
  expect(code).toBe(0);
  expect(stdout).toMatch(/^warning: pool p: bootstrap is k3s.*Set `bootstrap: kubeadm`/m);
});

test.each([
  [31_800, /only the labels are added.*supplies the taints.*startup taint keeps pods off/],
  [32_768, /sent alone.*supplies the labels and the taints.*pod could reach the Node first/],
])('user-data of %i bytes passes, and serve wants Kubernetes for it', async (bytes, note) => {
  const keys = `taints: ["db:NoExecute", "node.cilium.io/agent-not-ready:NoExecute"]
kubelet: {maxPods: 50, kubeReserved: {memory: 300Mi}}`;
  const file = write(configWith(keys), { 'join.yaml': filledTo(bytes, kubeHetznerWith) });
  const { code, stdout } = await runCli(['check', '--config', file]);
  expect(code).toBe(0);
  expect(stdout).toMatch(note);
  expect(stdout).toContain('template: maxPods, node.cilium.io/agent-not-ready:NoExecute.');

  const served = await runCli(['serve', '--simulate', '--config', file]);
  expect(served.code).toBe(1);
  expect(served.stderr).toMatch(/pool p: .*32768 bytes, so .*taints are not sent/);
});

test('--live passes the example, and fails on a name that Hetzner does not know', async () => {
  const { endpoint, close } = await serveSimulator(new Simulator({}));
  onTestFinished(close);
  const env = { HCLOUD_ENDPOINT: endpoint, HCLOUD_TOKEN: 't'.repeat(64) };
  const live = (file) => runCli(['check', '--live', '--config', file], { env });
  const example = fileURLToPath(new URL('../../examples/pools.yaml', import.meta.url));
  expect(await live(example)).toMatchObject({ code: 0, stderr: '' });
  const { code, stdout, stderr } = await live(write(configWith('network: k8z')));
  expect(code).toBe(1);
  expect(stderr).toMatch(/^error: .*k8z/);
  expect(stdout).not.toContain('is valid');
});

test('--json prints one object, for a valid and for an invalid config', async () => {
  const [valid, invalid] = await Promise.all([check('', '--json'), check('min: few', '--json')]);
  expect(valid.code).toBe(0);
  expect(JSON.parse(valid.stdout)).toMatchObject({
    isValid: true,
    cluster: 'prod',
    poolCount: 1,
    maxServerCount: 10,
    errors: [],
    warnings: [expect.stringMatching(/ssh/i)],
  });
  expect(invalid.code).toBe(1);
  expect(JSON.parse(invalid.stdout)).toMatchObject({
    isValid: false,
    errors: [expect.stringContaining('pools.p.min')],
  });
});
