import { describe, expect, it } from 'vitest';
import { serveSimulator } from '../../src/simulator/http.ts';
import { SECOND } from '../../src/time/clock.ts';
import { createRig } from './rig.ts';

describe('a fault', () => {
  it('before the effect buys nothing, and passes', async () => {
    const { simulator, create, call, servers } = createRig();
    simulator.faults.failNext('POST /servers', { error: 'conflict' }, 2);
    const replies = [await call('GET', '/servers'), await create(), await create(), await create()];
    expect(replies.map(({ status }) => status)).toEqual([200, 409, 409, 201]);
    expect(servers.all()).toHaveLength(1);
    expect([simulator.count(), simulator.count('POST /servers')]).toEqual([4, 3]);
  });

  it('after the effect hides a server that was bought', async () => {
    const { simulator, create, servers } = createRig();
    simulator.faults.failNext('POST /servers', { error: 'html', afterEffect: true });
    simulator.faults.failNext('POST /servers', { error: 'no_reply', afterEffect: true });
    expect(await create()).toMatchObject({ status: 502, text: expect.stringContaining('<html>') });
    await expect(create()).rejects.toThrow('fetch failed');
    expect(servers.all()).toHaveLength(2);
  });

  it.each([
    [{ latency: SECOND }, 0],
    [{ delay: SECOND }, 1],
  ])('of %j lists %i of the servers added meanwhile', async (fault, count) => {
    const { simulator, clock, call, servers } = createRig();
    simulator.faults.hook = () => fault;
    const listing = call('GET', '/servers');
    servers.add();
    expect((await clock.run(listing)).servers).toHaveLength(count);
  });

  it('fails every request during an outage', async () => {
    const { simulator, call } = createRig();
    simulator.faults.outage = true;
    expect((await call('GET', '/pricing')).status).toBe(502);
    simulator.faults.clear();
    expect((await call('GET', '/pricing')).status).toBe(200);
  });
});

it('refuses another token', async () => {
  const { call } = createRig({ token: 'right' });
  expect((await call('GET', '/servers', undefined, 'wrong')).status).toBe(401);
  expect((await call('GET', '/servers', undefined, 'right')).status).toBe(200);
});

it('shares a bucket that refills by one request a second', async () => {
  const { simulator, clock, call } = createRig();
  simulator.rateLimit.drain(3599);
  const { headers } = await call('GET', '/servers');
  expect(headers.get('RateLimit-Remaining')).toBe('0');
  expect(headers.get('RateLimit-Reset')).toBe(String(clock.now() / SECOND + 3600));
  expect(await call('GET', '/servers', undefined, 'secret-token')).toMatchObject({
    status: 429,
    error: { message: expect.stringContaining('secret-token') },
  });
  await clock.advance(SECOND);
  expect((await call('GET', '/servers')).status).toBe(200);
});

it('loses a reply over HTTP by closing the connection, and closes with a reply pending', async () => {
  const { simulator } = createRig();
  const { endpoint, close } = await serveSimulator(simulator);
  const list = () => fetch(`${endpoint}/servers`, { headers: { authorization: 'Bearer t' } });
  simulator.faults.failNext('GET /servers', { error: 'no_reply' });
  await expect(list()).rejects.toThrow('fetch failed');
  simulator.latency = SECOND;
  const pending = expect(list()).rejects.toThrow('fetch failed');
  await expect.poll(() => simulator.count(), { timeout: 30_000 }).toBe(2);
  await close();
  await pending;
});
