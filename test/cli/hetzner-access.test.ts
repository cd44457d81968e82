import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { HOUR, SECOND } from '../../src/time/clock.ts';
import { runCli, writeConfig } from '../support/cli.ts';
import { TOKEN, labelsOf, startOperator } from '../support/operator.ts';
import { freePort } from '../support/programs.ts';
import { MAIN, isolatedEnv, startProvider } from '../support/provider.ts';

const COMMANDS = [['status'], ['check', '--live'], ['adopt'], ['purge', '--yes']];
const TIMEOUT_MESSAGE = /^.*GET \/\w+ timed out after 7000 ms/;

/** Accepts connections and never replies, so a TLS handshake or a CONNECT stays pending. */
async function startSilentServer() {
  const server = createServer((socket) => socket.resume().on('error', () => {}));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { address: `127.0.0.1:${server.address().port}`, connected: once(server, 'connection') };
}

function writeKubeconfig(address) {
  const kubeconfig = JSON.stringify({
    clusters: [{ name: 'test', cluster: { server: `https://${address}` } }],
    users: [{ name: 'test', user: { token: 'test' } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    'current-context': 'test',
  });
  return join(dirname(writeConfig('', { kubeconfig })), 'kubeconfig');
}

async function expectAllToFail({ run }, cause) {
  const start = performance.now();
  const results = await Promise.all(COMMANDS.map((command) => run(...command)));
  for (const result of results) {
    expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(cause) });
  }
  // The timeout of 7 s, and time for four programs to start on a busy machine.
  expect(performance.now() - start).toBeLessThan(20 * SECOND);
}

it('every command exits within seconds when nothing listens', async () => {
  const HCLOUD_ENDPOINT = `http://127.0.0.1:${await freePort()}/v1`;
  await expectAllToFail(await startOperator(undefined, { HCLOUD_ENDPOINT }), 'ECONNREFUSED');
});

it.each([
  [{ delay: HOUR }, TIMEOUT_MESSAGE],
  [{ error: 'html' }, 'HTTP 502'],
])('every command exits within seconds when Hetzner has %o', async (fault, cause) => {
  const operator = await startOperator();
  operator.simulator.faults.hook = () => fault;
  await expectAllToFail(operator, cause);
});

it.each(['Hetzner', 'the proxy'])(
  'every command exits within seconds when %s accepts a connection and says nothing',
  async (who) => {
    const { address } = await startSilentServer();
    const HCLOUD_ENDPOINT = `https://${who === 'Hetzner' ? address : 'hetzner.invalid'}/v1`;
    const env = { HCLOUD_ENDPOINT, HTTPS_PROXY: address, NO_PROXY: 'example.com' };
    await expectAllToFail(await startOperator(undefined, env), TIMEOUT_MESSAGE);
  },
);

it('a command exits right after its error when a TLS handshake with Kubernetes hangs', async () => {
  const { address } = await startSilentServer();
  const env = isolatedEnv({ KUBECONFIG: writeKubeconfig(address) });
  const child = spawn(process.execPath, [MAIN, 'release-holds'], { env });
  const closed = once(child, 'close');
  await once(child.stderr, 'data');
  const printedAt = performance.now();
  expect(await closed).toEqual([1, null]);
  expect(performance.now() - printedAt).toBeLessThan(2 * SECOND);
});

it('serve stops at once while connections in both directions are pending', async () => {
  const [hetzner, kubernetes] = [await startSilentServer(), await startSilentServer()];
  const provider = await startProvider({
    config: (await startOperator()).config,
    endpoint: `https://${hetzner.address}/v1`,
    env: { KUBECONFIG: writeKubeconfig(kubernetes.address) },
    until: 'listening',
  });
  onTestFinished(() => provider.stop('SIGKILL'));
  for (const address of [provider.address, provider.metricsAddress]) {
    const socket = connect(Number(address.split(':')[1]), '127.0.0.1').on('error', () => {});
    await once(socket, 'connect');
  }
  await Promise.all([hetzner.connected, kubernetes.connected]);
  const start = performance.now();
  expect(await provider.stop()).toBe(0);
  // Less than the grace period of 5 s that gRPC calls and writes to Hetzner get.
  expect(performance.now() - start).toBeLessThan(4 * SECOND);
});

it('a command writes all of its output to a slow reader before it exits', async () => {
  const { config, endpoint, servers } = await startOperator();
  for (let index = 0; index < 1500; index++) servers.add({ labels: labelsOf('web') });
  const child = spawn(process.execPath, [MAIN, 'status', '--json', '--config', config], {
    env: isolatedEnv({ HCLOUD_ENDPOINT: endpoint, HCLOUD_TOKEN: TOKEN }),
  });
  const closed = once(child, 'close');
  await once(child.stdout, 'readable');
  await delay(SECOND);
  const output = await text(child.stdout);
  // More than the socket's buffer holds.
  expect(output.length).toBeGreaterThan(400_000);
  expect(JSON.parse(output)).toMatchObject({ cluster: 'prod' });
  expect(await closed).toEqual([0, null]);
});

it('a command outlasts a brief outage', async () => {
  const { run, simulator } = await startOperator();
  simulator.faults.failNext('GET /servers', { error: 'html' }, 2);
  expect((await run('status')).code).toBe(0);
});

it.each([
  ['HCLOUD_TOKEN_FILE', { HCLOUD_TOKEN_FILE: TOKEN }],
  ['HCLOUD_TOKEN_FILE', { HCLOUD_TOKEN_FILE: ` ${TOKEN}\n` }],
  ['HCLOUD_ENDPOINT', { HCLOUD_TOKEN: 't', HCLOUD_ENDPOINT: `http://me:${TOKEN}@127.0.0.1:1/v1` }],
  ['HCLOUD_ENDPOINT', { HCLOUD_TOKEN: 't', HCLOUD_ENDPOINT: TOKEN }],
])('a secret in %s is refused, and not printed', async (variable, env) => {
  const { config } = await startOperator();
  for (const command of [['status'], ['serve', '--listen', '127.0.0.1:0']]) {
    const { code, stdout, stderr } = await runCli([...command, '--config', config], { env });
    expect([code, stderr]).toEqual([1, expect.stringContaining(variable)]);
    expect(stdout + stderr).not.toContain(TOKEN);
  }
});
