import { describe, expect, it } from 'vitest';
import { tokenIdOf } from '../../../src/fleet/lifecycle/join-tokens.ts';
import { HOUR, MINUTE, SECOND } from '../../../src/time/clock.ts';
import { tokenOf } from '../../support/fake-tokens.ts';
import { nodeOf, startRig } from '../../support/fleet-rig.ts';

const userData = Buffer.from('#cloud-config\nruncmd: [join __JOIN_TOKEN__]\n');
const start = (pool, options) =>
  startRig([{ userData, ...pool }, { name: 'plain' }], { uid: 'u', nodeSync: true, ...options });
const valid = (rig) => rig.tokens.valid().map(({ id, secret }) => [id, secret]);

describe('join tokens', () => {
  it('have ids that every later release must derive alike', () => {
    expect(tokenIdOf('workers-0000000001')).toMatchInlineSnapshot(`"t7nzns"`);
  });

  it.each([true, false])(
    'are one a server, until it is Ready (Node sync: %s)',
    async (nodeSync) => {
      const rig = await start({}, { nodeSync });
      rig.demand = { workers: 3, plain: 1 };
      await rig.run(MINUTE);
      expect(valid(rig)).toEqual(rig.ours('workers').map(tokenOf));
      expect(new Set(valid(rig).flat()).size).toBe(6);
      await rig.run(2 * MINUTE);
      expect(valid(rig)).toEqual([]);

      const shown = JSON.stringify([rig.logs, rig.fleet.report(), rig.ours().map((s) => s.labels)]);
      for (const { secret } of rig.tokens.all) expect(shown).not.toContain(secret);
      expect(rig.fleet.report().pools[0].servers.map((s) => s.outdated)).toEqual(
        Array(3).fill(undefined),
      );
    },
  );

  it("outlive the pool's provision time, whatever this machine's date", async () => {
    const rig = await start({ autoscaling: { maxNodeProvisionTime: HOUR } });
    rig.clockSkew = -5 * HOUR;
    const [{ created }] = await rig.grow('workers', 1);
    expect((rig.tokens.all[0].expiresAt - created) / MINUTE).toBeCloseTo(130, 1);
  });

  it('are revoked after a crash, also once the pool has stopped using them', async () => {
    const rig = await start();
    await rig.grow('workers', 2);
    await rig.edit([{}]);
    await rig.start();
    rig.simulator.servers.remove(rig.ours()[0].id);
    rig.demand.workers = 1;
    expect(valid(rig)).toHaveLength(2);
    await rig.run(5 * MINUTE);
    expect(valid(rig)).toEqual([]);
  });

  it('are revoked when the server is deleted, or was never made', async () => {
    const rig = await start();
    rig.joins = () => false;
    const [server] = await rig.grow('workers', 1);
    rig.simulator.project.setStock('cx23', 'fsn1', { remaining: 0 });
    await rig.grow('workers', 1);
    expect([rig.tokens.all.length, valid(rig)]).toEqual([2, [tokenOf(server)]]);
    await rig.call('deleteNodes', 'workers', [nodeOf(server)]);
    await rig.idle(10 * SECOND);
    expect(valid(rig)).toEqual([]);
  });

  it('are revoked once Kubernetes is back', async () => {
    const rig = await start();
    rig.tokens.fault = (method) => method === 'delete' && { status: 503 };
    await rig.grow('workers', 1);
    await rig.idle(2 * MINUTE);
    expect(rig.messages()).toContain('Revoking join tokens failed: Kubernetes answered 503');
    rig.tokens.fault = undefined;
    await rig.idle(70 * SECOND);
    expect(valid(rig)).toEqual([]);
  });

  it.each([
    { error: 'no_reply' },
    { error: 'service_error', message: 'placement group 7 contains already 10 servers' },
  ])('stay the same in a create that is repeated after $error', async (fault) => {
    const rig = await start({ placementGroup: 'auto' });
    rig.simulator.faults.failNext('POST /servers', fault);
    await rig.grow('workers', 1);
    const creates = rig.simulator.requests.filter(({ route }) => route === 'POST /servers');
    const sent = creates.map(({ body }) => tokenOf({ userData: body.user_data }));
    expect(sent).toEqual([...valid(rig), ...valid(rig)]);
  });

  it('are not sent once a wait has left them too little time', async () => {
    const rig = await start();
    rig.simulator.faults.failNext('POST /servers', { error: 'conflict', delay: 11 * MINUTE });
    await rig.call('increase', 'workers', 1);
    await rig.idle(13 * MINUTE);
    expect([rig.ours(), valid(rig)]).toEqual([[], []]);
  });

  it("leave another's token with the same id alone, and the server gets another name", async () => {
    const rig = await start();
    const theirs = { id: tokenIdOf('workers-0000000001'), secret: 's', expiresAt: Infinity };
    rig.tokens.all.push({ ...theirs });
    rig.demand.workers = 1;
    await rig.run(3 * MINUTE);
    expect(rig.ours()).toMatchObject([{ name: 'workers-0000000002' }]);
    expect(rig.tokens.valid()).toEqual([theirs]);
  });

  it('that cannot be made stop their pool alone, which names the chart value', async () => {
    const rig = await start({ serverTypes: ['cx23', 'cpx22'] });
    rig.tokens.fault = () => ({ status: 403 });
    rig.demand = { workers: 3, plain: 1 };
    await rig.run(30 * SECOND);
    expect(rig.simulator.count('POST /servers')).toBe(1);
    expect(rig.fleet.report().pools[0].problems.join()).toMatch(
      /__JOIN_TOKEN__.*403.*joinTokens.enabled/,
    );
    rig.tokens.fault = undefined;
    await rig.run(3 * MINUTE);
    expect(rig.ours('workers')).toHaveLength(3);
  });

  it('and addresses add no Hetzner request to a burst, and little time', async () => {
    async function burst(pool) {
      const prepare = ({ project }) => {
        for (let i = 0; i < 100; i++)
          project.addPrimaryIp(`ip-${i}`, 'fsn1', { labels: { a: '' } });
      };
      const rig = await startRig([{ max: 100, ...pool }], { uid: 'u', nodeSync: true, prepare });
      const [before, began] = [rig.simulator.count(), rig.clock.now()];
      rig.demand.workers = 100;
      await rig.run(2 * MINUTE);
      expect(rig.nodes()).toHaveLength(100);
      const time = Math.max(...rig.ours().map(({ booted }) => booted)) - began;
      return { requests: rig.simulator.count() - before, time };
    }
    const [plain, both] = [await burst({}), await burst({ userData, primaryIPs: 'a' })];
    expect(both.requests).toBe(plain.requests);
    expect(both.requests).toBeLessThanOrEqual(120);
    expect(both.time).toBeLessThan(plain.time * 1.01);
  });
});
