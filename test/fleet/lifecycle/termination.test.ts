import { describe, expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../../src/time/clock.ts';
import { nodeOf, standIn, startRig } from '../../support/fleet-rig.ts';

async function withServer(pool = {}) {
  const rig = await startRig([pool, { name: 'other' }]);
  const [server] = await rig.grow('workers', 1);
  await rig.call('instances', 'workers');
  return { rig, server, node: nodeOf(server) };
}

describe('a delete', () => {
  it('leaves the target size at once, and its id still resolves while its Node does not', async () => {
    const { rig, node } = await withServer();
    await rig.call('deleteNodes', 'workers', [node]);
    expect(await rig.call('targetSize', 'workers')).toBe(0);
    await rig.idle(2 * MINUTE);
    expect(rig.ours()).toEqual([]);
    expect(await rig.call('instances', 'workers')).toEqual([]);
    expect((await rig.call('groupOf', standIn(node.providerID))).id).toBe('workers');
    expect(await rig.call('groupOf', node)).toBeUndefined();
  });

  it('works by id alone at minimum size', async () => {
    const { rig, node } = await withServer({ min: 1 });
    await rig.call('deleteNodes', 'workers', [standIn(node.providerID)]);
    await rig.idle(10 * SECOND);
    expect(rig.ours()).toEqual([]);
  });

  it('succeeds for a server deleted by hand, whose Node is not ours', async () => {
    const { rig, server, node } = await withServer();
    rig.simulator.servers.remove(server.id);
    await rig.idle(4.5 * MINUTE);
    expect(await rig.call('groupOf', node)).toBeUndefined();
    expect((await rig.call('groupOf', standIn(node.providerID))).id).toBe('workers');
    await expect(rig.call('deleteNodes', 'workers', [node])).resolves.toBeUndefined();
  });

  it("is refused for another pool's server and for a dedicated one", async () => {
    const { rig, node } = await withServer();
    await expect(rig.call('deleteNodes', 'other', [node])).rejects.toThrow(/is in pool "workers"/);
    await expect(
      rig.call('deleteNodes', 'workers', [{ name: 'metal', providerID: 'hrobot://1' }]),
    ).rejects.toMatchObject({ reason: 'invalid' });
    await rig.idle(10 * SECOND);
    expect(rig.ours()).toHaveLength(1);
  });

  it('of a placeholder whose create is in flight removes the server that comes of it', async () => {
    const rig = await startRig([{}]);
    rig.simulator.faults.failNext('POST /servers', { latency: 2 * SECOND });
    await rig.call('increase', 'workers', 1);
    await rig.clock.advance(SECOND);
    const [{ id }] = await rig.call('instances', 'workers');
    await rig.call('deleteNodes', 'workers', [standIn(id)]);
    expect(await rig.call('targetSize', 'workers')).toBe(0);
    await rig.idle(2 * MINUTE);
    expect(rig.simulator.servers.ledger()).toMatchObject([{ deleted: expect.any(Number) }]);
  });

  it.each([
    ['a lock', ({ faults }) => faults.failNext('DELETE /servers/{id}', { error: 'locked' }, 7)],
    ['a failed action', ({ servers }) => servers.failNextAction('delete_server')],
  ])('is repeated after %s', async (_, obstruct) => {
    const { rig, node } = await withServer();
    obstruct(rig.simulator);
    await rig.call('deleteNodes', 'workers', [node]);
    await rig.idle(3 * MINUTE);
    expect(rig.ours()).toEqual([]);
  });

  it('that keeps failing is reported, repeated ever more slowly, and counts toward max', async () => {
    const { rig, node } = await withServer({ max: 1 });
    rig.simulator.servers.actionFault = (command) => (command === 'delete_server' ? {} : undefined);
    await rig.call('deleteNodes', 'workers', [node]);
    await rig.idle(2 * MINUTE);
    await expect(rig.call('increase', 'workers', 1)).rejects.toThrow(/max is 1/);
    await rig.idle(60 * MINUTE);
    expect(rig.ours()).toHaveLength(1);
    expect(rig.fleet.report().pools[0].servers).toMatchObject([
      { problem: { kind: 'delete-refused' } },
    ]);
    expect(rig.simulator.count('DELETE /servers/{id}')).toBeLessThan(12);
  });

  it('of a server known to be protected is reported too', async () => {
    const { rig, server, node } = await withServer();
    rig.simulator.servers.update(server.id, { protected: true });
    await rig.idle(5 * MINUTE);
    await expect(rig.call('deleteNodes', 'workers', [node])).rejects.toThrow(/protected/);
    await rig.call('refresh');
    expect(rig.messages()).toMatch(/refuses to delete.*protected/);
    rig.simulator.servers.update(server.id, { protected: false });
    await rig.idle(5 * MINUTE);
    expect(rig.fleet.report().pools[0].servers[0].problem).toBeUndefined();
  });

  it('of a server that has just been protected is refused, and the server counts', async () => {
    const { rig, server, node } = await withServer();
    rig.simulator.servers.update(server.id, { protected: true });
    await expect(rig.call('deleteNodes', 'workers', [node])).rejects.toThrow(/protected/);
    expect(await rig.call('targetSize', 'workers')).toBe(1);
  });

  it('is refused in an outage, within the time of a call, and is not carried out later', async () => {
    const { rig, node } = await withServer();
    rig.simulator.faults.outage = true;
    const askedAt = rig.clock.now();
    await expect(rig.call('deleteNodes', 'workers', [node])).rejects.toThrow(/is not deleted/);
    expect(rig.clock.now() - askedAt).toBeLessThan(5 * SECOND);
    rig.simulator.faults.outage = false;
    await rig.idle(10 * MINUTE);
    expect(rig.ours()).toHaveLength(1);
    expect(await rig.call('targetSize', 'workers')).toBe(1);
  });

  it('is accepted while only the reserve of the rate limit is left', async () => {
    const { rig, node } = await withServer();
    rig.simulator.rateLimit.drain(3400);
    await rig.grow('other', 10);
    await rig.call('deleteNodes', 'workers', [node]);
    await rig.idle(10 * SECOND);
    expect(rig.ours('workers')).toEqual([]);
  });
});

describe('a delete that is accepted while the server is locked', () => {
  async function accept(asked = (node) => node) {
    const { rig, server, node } = await withServer();
    rig.simulator.servers.update(server.id, { locked: true });
    await rig.call('deleteNodes', 'workers', [asked(node)]);
    const unlock = (more) => rig.simulator.servers.update(server.id, { locked: false, ...more });
    return { rig, server, node, unlock };
  }

  it.each([
    ['a restart of the provider', (rig) => rig.start()],
    ['a pause in the calls', (rig) => rig.clock.advance(20 * MINUTE)],
    ['a change of leader', (rig) => rig.restartAutoscaler()],
  ])('is finished after %s if its Node is gone', async (_, interrupt) => {
    const { rig, unlock } = await accept();
    rig.joins = () => false;
    await interrupt(rig);
    expect(await rig.call('targetSize', 'workers')).toBe(0);
    unlock();
    await rig.run(10 * MINUTE);
    expect(rig.ours()).toEqual([]);
  });

  it('is taken back when it was for a server without a Node, and that joins after all', async () => {
    const { rig, server, node, unlock } = await accept(({ providerID }) => standIn(providerID));
    await rig.start();
    unlock();
    rig.demand.workers = 1;
    await rig.call('groupOf', node);
    await rig.idle(MINUTE);
    expect(rig.ours()).toEqual([server]);
    expect(server.labels).not.toHaveProperty(['hcloud-pools/deleting']);
    expect(await rig.call('targetSize', 'workers')).toBe(1);
  });

  it('is taken back when a person protects the server', async () => {
    const { rig, unlock } = await accept();
    unlock({ protected: true });
    await rig.idle(MINUTE);
    expect(await rig.call('targetSize', 'workers')).toBe(1);
  });
});

describe('with min: 1 and a node in each of two locations', () => {
  const GROUPS = ['workers/cx23/fsn1', 'workers/cx23/nbg1'];

  it.each([0, 1])('either may go, and then the other may not (%i first)', async (first) => {
    const rig = await startRig([{ min: 1, locations: ['fsn1', 'nbg1'] }]);
    for (const group of GROUPS) await rig.grow(group, 1);
    expect(await rig.call('groups')).toMatchObject([{ minSize: 0 }, { minSize: 0 }]);

    const nodes = rig.ours().map(nodeOf);
    const atOnce = [first, 1 - first].map((i) => rig.rpc('deleteNodes', GROUPS[i], [nodes[i]]));
    expect(await rig.clock.run(Promise.allSettled(atOnce))).toMatchObject([
      { status: 'fulfilled' },
      { reason: { message: expect.stringContaining('below its min of 1') } },
    ]);
    await rig.idle(MINUTE);
    expect(rig.ours().map(nodeOf)).toEqual([nodes[1 - first]]);
    expect(await rig.group(GROUPS[1 - first])).toMatchObject({ minSize: 1 });
  });
});

describe('a delete that Hetzner cannot carry out at once', () => {
  const lock = (rig, { id }, locked = true) => rig.simulator.servers.update(id, { locked });

  it('never follows a refusal, although the reply to its mark was lost', async () => {
    const { rig, server, node } = await withServer();
    lock(rig, server);
    rig.simulator.faults.failNext(
      'PUT /servers/{id}',
      {
        error: 'server_error',
        afterEffect: true,
      },
      5,
    );
    await expect(rig.call('deleteNodes', 'workers', [node])).rejects.toThrow(/is not deleted/);
    lock(rig, server, false);
    await rig.idle(10 * MINUTE);
    expect(rig.ours()).toEqual([server]);
    expect(await rig.call('targetSize', 'workers')).toBe(1);
  });

  it('is finished although its autoscaler reconnects before it has a mark', async () => {
    const { rig, node } = await withServer();
    rig.simulator.servers.failNextAction('delete_server');
    await rig.call('deleteNodes', 'workers', [node]);
    rig.joins = () => false;
    rig.disconnect();
    await rig.clock.advance(10 * SECOND);
    await rig.run(3 * MINUTE);
    expect(rig.ours()).toEqual([]);
  });

  it('is finished after a restart without its pool', async () => {
    const { rig, server } = await withServer();
    rig.joins = () => false;
    server.labels['hcloud-pools/deleting'] = 'unregistered';
    await rig.edit([{ name: 'other' }]);
    await rig.start();
    await rig.run(3 * MINUTE);
    expect(rig.ours()).toEqual([]);
  });

  it("is nobody's problem once a person has taken the mark off", async () => {
    const { rig, server, node } = await withServer();
    lock(rig, server);
    await rig.call('deleteNodes', 'workers', [node]);
    await rig.idle(MINUTE);
    rig.scalesDown = false;
    delete server.labels['hcloud-pools/deleting'];
    await rig.run(3 * MINUTE);
    expect(rig.fleet.report().pools[0].servers).toMatchObject([{ problem: undefined }]);
  });

  it('of a protected server that failed to start backs its offering off once', async () => {
    const rig = await startRig([{}]);
    rig.simulator.servers.failNextAction('start_server');
    await rig.call('increase', 'workers', 1);
    await rig.idle(SECOND);
    rig.simulator.servers.update(rig.ours()[0].id, { protected: true });
    await rig.idle(60 * MINUTE);
    expect(rig.messages().match(/No server/g)).toHaveLength(1);
    expect(await rig.group('workers')).toMatchObject({ maxSize: 10 });
  });
});

describe('without an autoscaler', () => {
  it("a person's call waits for a slow listing", async () => {
    const rig = await startRig([{}]);
    await rig.clock.advance(MINUTE);
    rig.simulator.latency = 5 * SECOND;
    expect(await rig.callByHand('groups')).toHaveLength(1);
  });

  it("a person's failed order does not hold max for ever", async () => {
    const rig = await startRig([{ max: 3 }]);
    rig.simulator.project.setStock('cx23', 'fsn1', { announced: true, remaining: 0 });
    await rig.callByHand('increase', 'workers', 3);
    await rig.clock.advance(40 * MINUTE);
    expect(await rig.callByHand('targetSize', 'workers')).toBe(0);
  });
});
