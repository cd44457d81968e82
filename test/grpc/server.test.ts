import { once } from 'node:events';
import { createConnection } from 'node:net';
import { promisify } from 'node:util';
import { credentials, makeClientConstructor } from '@grpc/grpc-js';
import { service as healthService } from 'grpc-health-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { isLoopback, parseAddress } from '../../src/grpc/address.ts';
import { SERVICE_NAME } from '../../src/grpc/schema.ts';
import { gate, serve } from './harness.ts';

const Health = makeClientConstructor(healthService, 'Health');
const listenOn = (listen, options = {}) => serve({}, { listen, ...options });

describe('the address', () => {
  it.each([
    '127.0.0.1:1',
    '127.8.9.10:1',
    'localhost:1',
    'LocalHost:1',
    '[::1]:1',
    '[0:0:0:0:0:0:0:1]:1',
  ])('%s is loopback', (text) => expect(isLoopback(parseAddress('--listen', text))).toBe(true));

  it('localhost is served in plaintext, and reported with the port that was chosen', async () => {
    const { server, client } = await listenOn('localhost:0');
    expect(server.address).toMatch(/^127\.0\.0\.1:[1-9]\d*$/);
    expect((await client.NodeGroups()).nodeGroups).toHaveLength(1);
  });

  it.each([
    '0.0.0.0:0',
    ':0',
    '[::]:0',
    '0:0',
    '192.0.2.1:0',
    '127.0.0.1.invalid:0',
    'localhost.invalid:0',
  ])('%s is refused in plaintext', (listen) =>
    expect(listenOn(listen)).rejects.toThrow(/not loopback.*--allow-plaintext/),
  );

  it('may be every interface when plaintext is allowed', async () => {
    const { server } = await listenOn('0.0.0.0:0', { allowPlaintext: true });
    expect(server.address).toMatch(/^0\.0\.0\.0:/);
  });

  it.each([
    '',
    '8086',
    '127.0.0.1',
    '127.0.0.1:',
    '127.0.0.1:65536',
    '::1:8086',
    '[nope]:1',
    'http://127.0.0.1:1',
  ])('"%s" is refused with the form to write', (listen) =>
    expect(listenOn(listen)).rejects.toThrow(
      `--listen ${listen} is not an address. Write host:port`,
    ),
  );

  it('is named when its port is in use', async () => {
    const { address } = (await serve()).server;
    await expect(listenOn(address)).rejects.toThrow(
      `Cannot use --listen ${address}: the port is already in use.`,
    );
  });
});

describe('TLS flags', () => {
  it.each([
    [{ cert: 'a', key: 'b' }, 'TLS also needs --tls-client-ca.'],
    [{ clientCa: 'c' }, 'TLS also needs --tls-cert and --tls-key.'],
    [
      { cert: '', key: '', clientCa: '' },
      'TLS also needs --tls-cert and --tls-key and --tls-client-ca.',
    ],
    [{ cert: 'no-such.crt', key: 'b', clientCa: 'c' }, 'Cannot use --tls-cert no-such.crt: ENOENT'],
  ])('%o never fall back to plaintext', async (tls, message) => {
    await expect(listenOn('127.0.0.1:0', { tls, allowPlaintext: true })).rejects.toThrow(message);
  });
});

describe('health', () => {
  it('is NOT_SERVING until the provider says otherwise, and is no sign of an autoscaler', async () => {
    const { server, scaler } = await serve();
    const health = new Health(server.address, credentials.createInsecure());
    onTestFinished(() => health.close());
    const check = promisify(health.Check.bind(health));
    const statuses = async () => [
      (await check({ service: '' })).status,
      (await check({ service: SERVICE_NAME })).status,
    ];
    expect(await statuses()).toEqual(['NOT_SERVING', 'NOT_SERVING']);
    server.setServing(true);
    expect(await statuses()).toEqual(['SERVING', 'SERVING']);
    expect(scaler.beginCall).not.toHaveBeenCalled();
  });
});

describe('closing', () => {
  const LONGER_THAN_THE_TEST = 600_000;

  it('lets a call in progress end, and then waits for no idle connection', async () => {
    const refresh = gate();
    const { server, client, scaler } = await serve({ refresh: () => refresh.opened });
    const call = client.Refresh();
    await refresh.reachedBy(scaler.refresh);
    const closed = server.close(LONGER_THAN_THE_TEST);
    refresh.open();
    await expect(call).resolves.toEqual({});
    await closed;
  });

  it('cuts off a call that never ends, and a peer that never speaks', async () => {
    const refresh = gate();
    const { server, client, scaler } = await serve({ refresh: () => refresh.opened });
    const silent = createConnection(parseAddress('', server.address));
    await once(silent, 'connect');
    const hungUp = once(silent.resume(), 'close');
    const call = client.Refresh().catch((error) => error);
    await refresh.reachedBy(scaler.refresh);
    await server.close(20);
    expect(await call).toBeInstanceOf(Error);
    await hungUp;
  });
});
