import { execFileSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { connect as connectHttp2 } from 'node:http2';
import { join } from 'node:path';
import { credentials, status } from '@grpc/grpc-js';
import { expect, onTestFinished, test } from 'vitest';
import { runCli, tempDir } from '../support/cli.ts';
import { connectExpander, podBytes } from '../support/expander.ts';
import { connect } from '../support/grpc-client.ts';
import { TOKEN, startOperator } from '../support/operator.ts';
import { startProvider } from '../support/provider.ts';

const MEBIBYTE = 1024 ** 2;
const POOLS = {
  dear: { serverType: 'ccx13' },
  cheap: { serverType: 'cx23' },
  unreachable: { serverType: 'cx23', publicIPv4: false },
};
const POD = podBytes('a', { cpu: '1', memory: '1Gi' });
const optionsOf = (ids, pods = { podBytes: [POD] }) =>
  ids.map((nodeGroupId) => ({ nodeGroupId, nodeCount: 1, ...pods }));

async function serve(cert = join(tempDir(), 'expander.crt'), pools = POOLS) {
  const { config, endpoint } = await startOperator(pools);
  const args = ['--expander-listen=127.0.0.1:0', `--expander-cert=${cert}`];
  const provider = await startProvider({ config, endpoint, args, env: { HCLOUD_TOKEN: TOKEN } });
  const client = connectExpander(provider.expanderAddress, cert);
  onTestFinished(() => (client.close(), provider.stop('SIGKILL')));
  return { ...client, provider, cert };
}

test('it ranks by price in every wire generation, IPv4 included, and logs why', async () => {
  const { bestOptions, provider } = await serve();
  for (const pods of [{ pod: [POD] }, { podBytes: [POD] }, { pod: [POD], podBytes: [POD] }]) {
    expect(await bestOptions(optionsOf(['dear', 'cheap'], pods))).toEqual(['cheap']);
  }
  expect(await bestOptions(optionsOf(Object.keys(POOLS)))).toEqual(['unreachable']);
  const line = /Chose 1 of cheap \(0.0096 an hour\) for 1 pod: it costs the least/g;
  await provider.waitFor('three lines', () => provider.logs().match(line)?.length === 3);
});

test('it never rules out every option', async () => {
  const { bestOptions } = await serve();
  expect(await bestOptions(optionsOf(['gone', 'dear/outdated']))).toHaveLength(2);
  expect(await bestOptions(optionsOf(['gone', 'dear']))).toEqual(['dear']);
});

test('an oversized or truncated pod is refused and logged, and the next request is served', async () => {
  const { bestOptions, provider } = await serve();
  const callWith = (pod) => bestOptions(optionsOf(['cheap'], { podBytes: [pod] }));
  await expect(callWith(Buffer.alloc(5 * MEBIBYTE))).rejects.toThrow('over the limit of 4194304');
  await expect(callWith(POD.subarray(0, 99))).rejects.toThrow('cannot read the pod');
  expect(await bestOptions(optionsOf(['dear', 'cheap']))).toEqual(['cheap']);
  await provider.waitFor('the choice', () => provider.logs().includes('for 1 pod'));
  expect(provider.logs().match(/Cannot rank/g)).toHaveLength(2);
});

test.each([
  ['over 1 GiB', [0, 0x40, 0, 0, 1], status.RESOURCE_EXHAUSTED, 'over the limit'],
  ['compressed', [1, 0, 0, 0, 0], status.UNIMPLEMENTED, 'compressed'],
  ['truncated', [0, 0, 0, 0, 9, 10, 7], status.INVALID_ARGUMENT, 'truncated at byte 7'],
  ['not protobuf', [0, 0, 0, 0, 1, 15], status.INVALID_ARGUMENT, 'wire type 7'],
])('a request that is %s is refused', async (_name, bytes, expectedCode, expectedMessage) => {
  const { provider, cert } = await serve();
  const session = connectHttp2(`https://${provider.expanderAddress}`, { ca: readFileSync(cert) });
  onTestFinished(() => session.destroy());
  const request = session.request({
    ':method': 'POST',
    ':path': '/grpcplugin.Expander/BestOptions',
  });
  const [headers] = await once(request.end(Buffer.from(bytes)), 'response');
  expect(Number(headers['grpc-status'])).toBe(expectedCode);
  expect(decodeURIComponent(headers['grpc-message'])).toContain(expectedMessage);
});

test('it ranks 5,000 pods of 4 KB over 7 offerings without holding the request', async () => {
  const serverType = ['ccx33', 'ccx23', 'ccx13', 'cx23', 'cpx42', 'cpx32', 'cpx22'];
  const { bestOptions, provider } = await serve(undefined, {
    web: { serverType, pick: 'cheapest' },
  });
  const pods = Array.from({ length: 5000 }, (_, index) => podBytes(`uid-${index}`, { cpu: '1' }));
  const groupIds = serverType.map((name) => `web/${name}/fsn1`);
  const readResidentBytes = () =>
    1024 * Number(execFileSync('ps', ['-o', 'rss=', '-p', provider.pid], { encoding: 'utf8' }));
  const initialBytes = readResidentBytes();

  expect(await bestOptions(optionsOf(groupIds, { podBytes: pods }))).toEqual(['web/cx23/fsn1']);

  const requestBytes = groupIds.length * pods.length * pods[0].length;
  expect(readResidentBytes() - initialBytes).toBeLessThan(requestBytes);
  await provider.waitFor('the choice', () => provider.logs().includes('for 5000 pods'));
});

test('the port only ranks', async () => {
  const { provider, cert } = await serve();
  const address = provider.expanderAddress.replace('127.0.0.1', 'localhost');
  const client = connect(address, credentials.createSsl(readFileSync(cert)));
  onTestFinished(() => client.close());
  await expect(client.NodeGroupIncreaseSize({ id: 'cheap', delta: 1 })).rejects.toMatchObject({
    code: status.UNIMPLEMENTED,
  });
});

test('its certificate is for loopback and ten years, and outlives a restart', async () => {
  const { cert, provider } = await serve();
  const pem = readFileSync(cert, 'utf8');
  const { subjectAltName, validTo } = new X509Certificate(pem);
  expect(subjectAltName).toBe('DNS:localhost, IP Address:127.0.0.1');
  expect(new Date(validTo).getFullYear()).toBeGreaterThanOrEqual(new Date().getFullYear() + 10);
  expect(statSync(`${cert}.key`).mode & 0o777).toBe(0o600);

  await provider.stop('SIGKILL');
  expect(await (await serve(cert)).bestOptions(optionsOf(['dear']))).toEqual(['dear']);
  expect(readFileSync(cert, 'utf8')).toBe(pem);
});

test.each([
  [['--expander-listen=127.0.0.1:0'], 'Give --expander-cert FILE'],
  [['--expander-cert=a.crt'], '--expander-cert needs --expander-listen'],
  [
    ['--expander-listen=127.0.0.1:0', '--expander-cert=no-such-folder/a.crt'],
    'Cannot write --expander-cert no-such-folder/a.crt',
  ],
])('serve %j says what is wrong', async (args, cause) => {
  const { code, stderr } = await runCli(['serve', '--simulate', '--listen=127.0.0.1:0', ...args]);
  expect(code).toBe(1);
  expect(stderr).toContain(cause);
});
