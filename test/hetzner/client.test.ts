import * as fc from 'fast-check';
import { afterEach, describe, expect, it } from 'vitest';
import { HetznerClient } from '../../src/hetzner/client.ts';
import { HetznerError } from '../../src/hetzner/errors.ts';
import { redact } from '../../src/hetzner/refusal.ts';
import { serveSimulator } from '../../src/simulator/http.ts';
import { Simulator } from '../../src/simulator/simulator.ts';
import { HOUR } from '../../src/time/clock.ts';
import { TOKEN } from '../support/fleet-rig.ts';
import { createSteppedClock } from '../support/stepped-clock.ts';

function setUp(fetchOf = (simulator) => simulator.fetch) {
  const clock = createSteppedClock();
  const simulator = new Simulator({ clock, latency: 100 });
  const { endpoint } = simulator;
  const client = new HetznerClient({
    endpoint,
    token: () => TOKEN,
    clock,
    fetch: fetchOf(simulator),
  });
  return { clock, simulator, client };
}

const replying = (status, body) => () => async () => new Response(JSON.stringify(body), { status });

describe('over real HTTP', () => {
  let http;
  afterEach(() => http.close());

  it('follows pages when last_page is unknown', async () => {
    const simulator = new Simulator();
    simulator.knowsLastPage = false;
    for (let i = 0; i < 120; i++) simulator.servers.add({ labels: { a: 'b' } });
    http = await serveSimulator(simulator);
    const client = new HetznerClient({ endpoint: http.endpoint, token: () => TOKEN });
    const { items, steady } = await client.listServers('a=b');
    expect([new Set(items.map(({ id }) => id)).size, steady]).toEqual([120, true]);
  });
});

it('says when servers went between pages', async () => {
  const { clock, simulator, client } = setUp();
  const servers = Array.from({ length: 60 }, () => simulator.servers.add({ labels: { a: '' } }));
  void clock.sleep(50).then(() => simulator.servers.remove(servers.at(-1).id));
  expect(await clock.run(client.listServers('a'))).toMatchObject({ steady: false });
});

it.each([1, 3, 120])('does not trust a listing that is short of its total of %i', async (count) => {
  const { clock, simulator, client } = setUp();
  for (let i = 0; i < count; i++) simulator.servers.add({ labels: { a: '' } });
  const newestOnly = () => client.listServers('a', Infinity);
  expect(await clock.run(newestOnly())).toMatchObject({ steady: true });
  simulator.faults.hook = () => ({ listing: 'short' });
  for (const list of [() => client.listServers('a'), newestOnly]) {
    expect(await clock.run(list())).toMatchObject({ steady: false });
  }
  await expect(clock.run(client.networks())).rejects.toThrow('the listing is incomplete');
});

it('without a timeout, sends again after an hour of outage', async () => {
  const { clock, simulator, client } = setUp();
  simulator.faults.outage = true;
  while (clock.monotonic() < HOUR) await clock.run(client.networks().catch(() => {}));
  expect(simulator.count()).toBeLessThan(130);
  simulator.faults.outage = false;
  expect(await clock.run(client.networks())).toHaveLength(1);
});

it('repeats a read a few times, and a POST never', async () => {
  const { clock, simulator, client } = setUp();
  simulator.faults.outage = true;
  await expect(clock.run(client.networks())).rejects.toMatchObject({ kind: 'transient' });
  await expect(clock.run(client.powerOn(1))).rejects.toMatchObject({ unclear: true });
  expect(simulator.requests.map(({ route }) => route.split(' ')[0]).join()).toBe(
    'GET,GET,GET,POST',
  );
});

it.each(['no_reply', 'html', 'timeout'])(
  'sends a rebuild once when its reply is %s',
  async (error) => {
    const { clock, simulator, client } = setUp();
    const { id, image } = simulator.servers.add();
    const route = 'POST /servers/{id}/actions/rebuild';
    simulator.faults.failNext(route, { error, afterEffect: true });
    await expect(clock.run(client.rebuildServer(id, { image: image.id }))).rejects.toMatchObject({
      unclear: true,
    });
    expect(await clock.run(client.serverActions(id))).toMatchObject([
      { command: 'rebuild_server' },
    ]);
    expect(simulator.count(route)).toBe(1);
  },
);

it('returns the action of a rebuild without the root password', async () => {
  const { clock, simulator, client } = setUp();
  const { id, image } = simulator.servers.add({ hasSshKey: false });
  expect(await clock.run(client.rebuildServer(id, { image: image.id, user_data: 'new' }))).toEqual({
    id: expect.any(Number),
    command: 'rebuild_server',
    status: 'running',
    error: null,
  });
});

it('bounds the requests in flight', async () => {
  const { clock, simulator, client } = setUp();
  const all = Promise.all(Array.from({ length: 100 }, () => client.networks()));
  await clock.advance(50);
  expect(simulator.count()).toBe(30);
  await clock.run(all);
});

it('names the field of a reply that it cannot read', async () => {
  const { clock, client } = setUp(replying(200, { pricing: { currency: 5, primary_ips: [] } }));
  await expect(clock.run(client.pricing())).rejects.toThrow(/could not read pricing.currency/);
});

it("does not take a proxy's 404 for a server that is gone", async () => {
  const { clock, client } = setUp(replying(404, 'Not Found'));
  await expect(clock.run(client.getServer(1))).rejects.toMatchObject({ kind: 'transient' });
});

it.each([
  [412, 'resource_unavailable', 'soldOut'],
  [422, 'placement_error', 'soldOut'],
  [undefined, 'placement_error', 'soldOut'],
  [403, 'resource_limit_exceeded', 'quota'],
  [404, 'not_found', 'notFound'],
  [401, 'unauthorized', 'token'],
  [401, 'token_readonly', 'token'],
  [403, 'forbidden', 'token'],
  [409, 'conflict', 'transient'],
  [409, 'uniqueness_error', 'nameTaken'],
  [422, 'service_error', 'transient'],
  [502, 'bad_reply', 'transient'],
  [undefined, 'no_reply', 'transient'],
  [403, 'maintenance', 'transient'],
  [422, 'invalid_input', 'config'],
  [423, 'locked', 'transient'],
  [423, 'protected', 'protected'],
  [429, 'rate_limit_exceeded', 'transient'],
  [503, 'anything', 'transient'],
])('sorts %s %s as %s', (status, code, kind) => {
  expect(new HetznerError(code, '', status).kind).toBe(kind);
});

it.each([
  ['service_error', 'placement group 7 contains already 10 servers', 'groupFull'],
  ['service_error', 'error within a service', 'transient'],
  ['placement_error', 'error during placement', 'soldOut'],
  ['invalid_input', 'invalid input', 'config'],
])('does not delay the next request after 422 %s, "%s"', async (error, message, kind) => {
  const { clock, simulator, client } = setUp();
  simulator.faults.failNext('POST /servers', { error, message });
  await expect(clock.run(client.createServer({}))).rejects.toMatchObject({ kind, unclear: false });
  const failedAt = clock.now();
  await clock.run(client.networks());
  expect(simulator.requests.at(-1).at).toBe(failedAt);
});

it('redacts any part of a secret that is long enough to matter', async () => {
  await fc.assert(
    fc.property(fc.nat(56), fc.integer({ min: 8, max: 64 }), (start, length) => {
      const part = TOKEN.slice(start, start + length);
      expect(redact(`limit reached for (${part}) today`, () => [TOKEN])).toBe(
        'limit reached for ([redacted]) today',
      );
    }),
    { seed: 1 },
  );
});
