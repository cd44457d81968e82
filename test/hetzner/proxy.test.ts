import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, request as forward } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { describe, expect, it, onTestFinished } from 'vitest';
import { proxyFor } from '../../src/hetzner/proxy.ts';
import { createAuthority } from '../support/certificates.ts';
import { runCli, tempDir } from '../support/cli.ts';
import { TOKEN, startOperator } from '../support/operator.ts';
import { hasPrograms } from '../support/programs.ts';
import { startProvider } from '../support/provider.ts';

const API = 'https://api.example.com/v1';

describe('the choice of a proxy', () => {
  it.each([
    [{ HTTPS_PROXY: 'a:1', https_proxy: 'b:1' }, API, 'http://a:1/'],
    [{ HTTPS_PROXY: '', https_proxy: 'https://b' }, API, 'https://b/'],
    [{ HTTP_PROXY: 'a:1' }, API, undefined],
    [{ HTTP_PROXY: 'a:1', HTTPS_PROXY: 'b:1' }, 'http://api.example.com', 'http://a:1/'],
  ])('with %j, for %s, is %s', (env, endpoint, proxy) => {
    expect(proxyFor(endpoint, env)?.href).toBe(proxy);
  });

  it.each([
    ['', 'https://localhost', true],
    ['', 'https://127.0.0.2:8443', true],
    ['', 'https://[::1]', true],
    ['a, *', API, true],
    ['a,, EXAMPLE.com', API, true],
    ['api.example.com', API, true],
    ['ample.com', API, false],
    ['*.example.com', API, true],
    ['.api.example.com', API, false],
    ['example.com:443', API, true],
    ['example.com:80', API, false],
    ['192.0.2.0/24', 'https://192.0.2.7', true],
    ['192.0.2.0/30,192.0.2.0/99,::/0', 'https://192.0.2.7', false],
    ['[2001:db8::1]:443', 'https://[2001:db8::1]', true],
    ['2001:db8::/32', 'https://[2001:db8::1]', true],
  ])('with NO_PROXY=%s, exempts %s: %s', (NO_PROXY, endpoint, isExempt) => {
    expect(proxyFor(endpoint, { HTTPS_PROXY: 'a:1', NO_PROXY }) === undefined).toBe(isExempt);
  });

  it('refuses a bad URL without showing it', () => {
    expect(() => proxyFor(API, { HTTPS_PROXY: 'http://me:se/cret@a:1' })).toThrow(
      /^HTTPS_PROXY must be a URL such as http:\/\/proxy.example.com:3128.$/,
    );
  });
});

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

function splice(socket, port) {
  const other = connect(port, '127.0.0.1');
  for (const end of [socket, other]) end.on('error', () => end.destroy());
  socket.pipe(other).pipe(socket);
}

/** A proxy with a password, which alone knows that hetzner.invalid is the simulator. */
async function startProxy() {
  const { config, endpoint } = await startOperator();
  const { port } = new URL(endpoint);
  const authority = createAuthority('test');
  const pair = authority.issue('api', 'DNS:hetzner.invalid');
  const tlsPort = await listen(createTlsServer(pair, (socket) => splice(socket, port)));
  const seen = new Set();
  const proxy = createServer((request, response) => {
    const { method, headers, url } = request;
    seen.add(`${method} ${new URL(url).origin}`);
    forward({ host: '127.0.0.1', port, path: url, method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    ).end();
  }).on('connect', ({ url, headers }, socket) => {
    if (headers['proxy-authorization'] !== `Basic ${btoa('me:secret')}`) {
      return socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    }
    seen.add(`CONNECT ${url}`);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    splice(socket, tlsPort);
  });
  const address = `127.0.0.1:${await listen(proxy)}`;
  const caFile = join(tempDir(), 'ca.crt');
  writeFileSync(caFile, authority.cert);
  const env = {
    HCLOUD_TOKEN: TOKEN,
    HCLOUD_ENDPOINT: 'https://hetzner.invalid/v1',
    HTTPS_PROXY: `http://me:secret@${address}`,
    HTTP_PROXY: address,
    NO_PROXY: 'example.com',
    NODE_EXTRA_CA_CERTS: caFile,
  };
  const status = (changes) =>
    runCli(['status', '--config', config], { env: { ...env, ...changes } });
  return { config, env, address, seen, status };
}

describe.runIf(hasPrograms('openssl'))('through a proxy', () => {
  it('serve becomes ready, and status works over HTTPS and HTTP', async () => {
    const { config, env, seen, status } = await startProxy();
    await (await startProvider({ config, endpoint: env.HCLOUD_ENDPOINT, env })).stop();
    expect(await status()).toMatchObject({ code: 0, stderr: '' });
    expect((await status({ HCLOUD_ENDPOINT: 'http://hetzner.invalid/v1' })).code).toBe(0);
    expect([...seen]).toEqual(['CONNECT hetzner.invalid:443', 'GET http://hetzner.invalid']);
  });

  it("the proxy's refusal is named, and its password is not", async () => {
    const { address, status } = await startProxy();
    const { code, stderr } = await status({ HTTPS_PROXY: `http://me:mistyped@${address}` });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/Proxy.*407/)]);
    expect(stderr).not.toContain('mistyped');
  });
});
