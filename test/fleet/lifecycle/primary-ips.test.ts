import { describe, expect, it } from 'vitest';
import { formatStatus } from '../../../src/cli/output/status-table.ts';
import { HOUR, MINUTE, SECOND } from '../../../src/time/clock.ts';
import { nodeOf, startRig } from '../../support/fleet-rig.ts';

const EGRESS = { name: 'egress', primaryIPs: 'use=egress' };

/** `addresses` has a location, or a location and more fields, for each. */
function start(pools, addresses) {
  const prepare = ({ project }) =>
    addresses.forEach((address, i) => {
      const [location, fields] = [address].flat();
      project.addPrimaryIp(`ip-${i}`, location, { labels: { use: 'egress' }, ...fields });
    });
  return startRig(pools, { prepare });
}

const taken = (rig) => rig.ours().map(({ primaryIp }) => primaryIp?.name);
const headroom = async (rig, id) =>
  (await rig.group(id)).maxSize - (await rig.call('targetSize', id));

describe('primaryIPs', () => {
  it("bounds each offering by its location's free IPv4 addresses that match", async () => {
    const others = [{ labels: {} }, { type: 'ipv6' }, { assignee: 7 }].map((f) => ['fsn1', f]);
    const pool = { ...EGRESS, locations: ['fsn1', 'nbg1'] };
    const rig = await start([pool], ['fsn1', 'fsn1', 'nbg1', 'hel1', ...others]);
    expect((await rig.call('groups')).map(({ maxSize }) => maxSize)).toEqual([2, 1]);
    expect(formatStatus(rig.fleet.report())).toMatch(/IPS\negress +fsn1 +2\negress +nbg1 +1$/m);

    rig.demand.egress = 5;
    await rig.run(10 * MINUTE);
    expect(taken(rig).sort()).toEqual(['ip-0', 'ip-1', 'ip-2']);
    expect(rig.messages()).toContain('it has no free primary IPs in fsn1 or nbg1');
    const [{ id }] = await rig.call('groups');
    await expect(rig.call('increase', id, 1)).rejects.toThrow(
      'it has no free primary IPs in fsn1 (primaryIPs: use=egress)',
    );
  });

  it('gives an address to one of two pools whose selectors overlap', async () => {
    const rig = await start([EGRESS, { name: 'any', primaryIPs: 'use' }], Array(3).fill('fsn1'));
    await rig.call('refresh');
    expect(await headroom(rig, 'any')).toBe(3);
    await rig.rpc('increase', 'egress', 2);
    await expect(rig.rpc('increase', 'any', 2)).rejects.toThrow('1 free primary IP in');
    expect(await headroom(rig, 'any')).toBe(1);
    await rig.grow('any', 1);
    expect(taken(rig).sort()).toEqual(['ip-0', 'ip-1', 'ip-2']);
    expect(rig.simulator.count('POST /servers')).toBe(3);
  });

  it.each([false, true])(
    'uses an address again within a minute (restart: %s)',
    async (restarts) => {
      const rig = await start([EGRESS], ['fsn1']);
      const [server] = await rig.grow('egress', 1);
      if (restarts) await rig.start();
      await rig.idle(30 * SECOND);
      expect(await headroom(rig, 'egress')).toBe(0);
      await rig.call('deleteNodes', 'egress', [nodeOf(server)]);
      await rig.idle(40 * SECOND);
      const [next] = await rig.grow('egress', 1);
      expect([next.id !== server.id, next.primaryIp.name]).toEqual([true, 'ip-0']);
    },
  );

  it.each([
    ['taken', (simulator, primaryIp) => simulator.servers.add({ primaryIp })],
    ['deleted', ({ project }) => project.primaryIps.shift()],
  ])('takes another when one was %s meanwhile, and never a new one', async (_, change) => {
    const rig = await start([EGRESS], ['fsn1', 'fsn1']);
    change(rig.simulator, rig.simulator.project.primaryIps[0]);
    await rig.grow('egress', 2);
    expect(taken(rig)).toEqual(['ip-1']);
    expect(await rig.call('targetSize', 'egress')).toBe(1);
  });

  it('frees the address of a create that was sold out, for the next type', async () => {
    const rig = await start([{ ...EGRESS, serverTypes: ['cx23', 'cpx22'] }], ['fsn1']);
    rig.simulator.project.setStock('cx23', 'fsn1', { remaining: 0 });
    rig.demand.egress = 1;
    await rig.run(MINUTE);
    expect(rig.ours()).toMatchObject([{ type: { name: 'cpx22' }, primaryIp: { name: 'ip-0' } }]);
  });

  it('tries a location that is flagged as sold out when only that one has addresses', async () => {
    const rig = await start([{ ...EGRESS, locations: ['fsn1', 'nbg1'] }], ['nbg1']);
    rig.simulator.project.setStock('cx23', 'nbg1', { announced: false });
    await rig.idle(6 * MINUTE);
    rig.demand.egress = 1;
    await rig.run(MINUTE);
    expect(taken(rig)).toEqual(['ip-0']);
  });

  it('refuses an address with auto_delete by name, and a blocked one', async () => {
    const addresses = [{ autoDelete: true }, { blocked: true }, {}].map((f) => ['fsn1', f]);
    const rig = await start([EGRESS], addresses);
    rig.demand.egress = 3;
    await rig.run(2 * MINUTE);
    expect(taken(rig)).toEqual(['ip-2']);
    expect(rig.messages()).toMatch(/"ip-0" \(198\S+\) has auto_delete[^]*"ip-1" \S+ is blocked/);
  });

  it('keeps a server whose address has been given auto_delete, until that is undone', async () => {
    const rig = await start([EGRESS], ['fsn1']);
    const [server] = await rig.grow('egress', 1);
    const remove = async (autoDelete) => {
      server.primaryIp.autoDelete = autoDelete;
      await rig.idle(6 * MINUTE);
      await rig.call('deleteNodes', 'egress', [nodeOf(server)]);
    };
    await expect(remove(true)).rejects.toThrow(/"ip-0" \S+ has auto_delete/);
    await remove(false);
    await rig.idle(MINUTE);
    expect([rig.ours().length, rig.simulator.project.primaryIps.length]).toEqual([0, 1]);
  });

  it('stops only the pool whose selector matches nothing, or is malformed', async () => {
    const rig = await start([EGRESS, { name: 'bad', primaryIPs: 'a in (' }, { name: 'web' }], []);
    const problems = rig.fleet.report().pools.map((pool) => pool.problems.join());
    const none = (selector) => `no usable primary IPv4 address in fsn1 matches "${selector}"`;
    expect(problems).toEqual([none('use=egress'), none('a in ('), '']);
  });

  it('sends no create that was waiting when the pool got the key', async () => {
    const rig = await start([{ name: 'egress' }], ['fsn1']);
    await rig.call('refresh');
    rig.simulator.faults.failNext('POST /servers', { error: 'conflict', latency: 5 * SECOND });
    await rig.call('increase', 'egress', 1);
    await rig.edit([EGRESS]);
    rig.demand.egress = 1;
    await rig.run(MINUTE);
    expect(taken(rig)).toEqual(['ip-0']);
  });

  it('outdates servers when it is set or changed, and prices the address once', async () => {
    const rig = await start([{ name: 'egress' }], ['fsn1']);
    const servers = () => rig.fleet.report().pools[0].servers;
    await rig.grow('egress', 1);
    await rig.edit([EGRESS]);
    await rig.grow('egress', 1);
    expect(servers().map(({ outdated }) => outdated)).toEqual(['network', undefined]);
    expect(servers()[1].hourlyCost).toBe(servers()[0].hourlyCost);
    await rig.edit([{ ...EGRESS, primaryIPs: 'use' }]);
    expect(servers()[1].outdated).toBe('network');
  });

  it('lists a selector 12 times an hour when idle, however many pools share it', async () => {
    const rig = await start([EGRESS, { ...EGRESS, name: 'more' }], ['fsn1']);
    await rig.idle(HOUR);
    expect(rig.simulator.count('GET /primary_ips')).toBe(12);
  });
});
