import { describe, expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../../src/time/clock.ts';
import { TOKEN, createRig, nodeOf, startRig } from '../../support/fleet-rig.ts';

const IN_SUBNET = { network: 'k8s', subnet: '10.0.1.0/24', publicIPv4: false };

describe('a create', () => {
  it.each([
    { error: 'no_reply', afterEffect: true },
    { error: 'server_error', afterEffect: true },
    { error: 'html' },
    { error: 'conflict' },
    { error: 'rate_limit_exceeded' },
  ])('makes exactly one known server after %o', async (fault) => {
    const rig = await startRig([{}]);
    rig.simulator.faults.failNext('POST /servers', fault);
    const servers = await rig.grow('workers', 1);
    expect(rig.simulator.servers.ledger()).toHaveLength(1);
    expect(await rig.call('instances', 'workers')).toEqual([
      { id: nodeOf(servers[0]).providerID, state: 'running' },
    ]);
  });

  it('that keeps failing is reported in the end', async () => {
    const rig = await startRig([{}]);
    rig.simulator.faults.failNext('POST /servers', { error: 'server_error' }, 100);
    await rig.grow('workers', 2);
    expect(await rig.call('instances', 'workers')).toMatchObject(
      Array(2).fill({ error: { code: 'server_error' } }),
    );
    expect(rig.simulator.count('POST /servers')).toBe(5);
  });

  it.each(
    ['create_server', 'start_server', 'attach_to_network'].flatMap((step) => [
      [step, { network: 'k8s' }],
      [step, IN_SUBNET],
    ]),
  )('whose %s fails is logged, and its server deleted (%o)', async (step, pool) => {
    const rig = await startRig([pool]);
    rig.simulator.servers.failNextAction(step);
    await rig.call('increase', 'workers', 1);
    await rig.idle(MINUTE);
    expect(rig.messages()).toContain(`No server: ${step} failed`);
    expect(await rig.group('workers')).toMatchObject({ maxSize: 0 });
    expect(rig.ours()).toEqual([]);
  });

  it('whose start always fails is repeated ever less often', async () => {
    const rig = await startRig([IN_SUBNET]);
    rig.simulator.servers.actionFault = (command) =>
      command === 'attach_to_network' ? {} : undefined;
    rig.demand.workers = 10;
    await rig.run(60 * MINUTE);
    const firstHour = rig.simulator.servers.ledger().length;
    await rig.run(60 * MINUTE);
    expect(firstHour).toBeLessThanOrEqual(50);
    expect(rig.simulator.servers.ledger().length - firstHour).toBeLessThanOrEqual(20);
  });

  it('is not undone by a listing that began before it', async () => {
    const rig = await startRig([{}]);
    await rig.idle(MINUTE);
    rig.simulator.faults.failNext('GET /servers', { latency: 25 * SECOND });
    while (rig.simulator.requests.at(-1).status) await rig.idle(10 * SECOND);
    await rig.call('increase', 'workers', 1);
    for (let i = 0; i < 30; i++) {
      await rig.clock.advance(SECOND);
      expect(await rig.call('targetSize', 'workers')).toBe(1);
    }
  });
});

describe('after kill -9 at any instant', () => {
  const instants = Array.from({ length: 30 }, (_, i) =>
    i < 10 ? i * 100 : 20_000 + (i - 10) * 200,
  );

  it.each([{}, { ...IN_SUBNET, placementGroup: 'auto' }])(
    'three wanted are three running (%o)',
    async (pool) => {
      for (const instant of instants) {
        const rig = await startRig([pool]);
        rig.demand.workers = 3;
        await rig.loop();
        await rig.idle(instant);
        await rig.start();
        await rig.run(4 * MINUTE);
        const servers = rig.simulator.servers.ledger();
        expect(
          servers.map(({ status }) => status),
          `at ${instant} ms`,
        ).toEqual(Array(3).fill('running'));
        expect(await rig.call('targetSize', 'workers')).toBe(3);
        if (!pool.subnet) continue;
        expect(servers.map(({ attachments }) => attachments[0].subnet)).toEqual(
          Array(3).fill(pool.subnet),
        );
        expect(rig.simulator.project.placementGroups).toHaveLength(1);
      }
    },
  );

  it('a server whose start failed meanwhile is deleted', async () => {
    const rig = await startRig([{}]);
    rig.simulator.servers.failNextAction('start_server');
    await rig.call('increase', 'workers', 1);
    await rig.clock.advance(2 * SECOND);
    rig.kill();
    await rig.clock.advance(MINUTE);
    await rig.start();
    await rig.idle(30 * SECOND);
    expect(rig.simulator.servers.ledger()).toMatchObject([{ deleted: expect.any(Number) }]);
  });

  it.each([{}, IN_SUBNET])(
    'a server that a person has stopped is left as it is (%o)',
    async (pool) => {
      const rig = await startRig([pool]);
      const [server] = await rig.grow('workers', 1);
      rig.simulator.servers.update(server.id, { status: 'off' });
      await rig.start();
      await rig.idle(5 * MINUTE);
      expect(rig.ours()).toMatchObject([{ status: 'off' }]);
    },
  );
});

describe('a new autoscaler process', () => {
  it('is shown no headroom until the booting servers have joined', async () => {
    const rig = await startRig([{ max: 20 }]);
    rig.demand.workers = 5;
    await rig.run(20 * SECOND);
    rig.restartAutoscaler();
    await rig.run(3 * MINUTE);
    expect(rig.simulator.servers.ledger()).toHaveLength(5);
    expect((await rig.group('workers')).maxSize).toBe(20);
  });

  it('is shown it again after a limited time if they never do', async () => {
    const rig = await startRig([{}]);
    await rig.grow('workers', 1);
    rig.restartAutoscaler();
    expect((await rig.group('workers')).maxSize).toBe(1);
    await rig.idle(5 * MINUTE);
    expect((await rig.group('workers')).maxSize).toBe(10);
  });
});

describe('while Hetzner is unreachable', () => {
  it('a provider that has never listed is not ready', async () => {
    const rig = createRig([{}]);
    rig.simulator.faults.outage = true;
    void rig.spawn();
    await expect(rig.call('groups')).rejects.toMatchObject({ reason: 'unavailable' });
    expect(rig.fleet.isReady).toBe(false);
  });

  it.each(['GET /pricing', 'GET /ssh_keys'])(
    'in part (%s), the pools that can work do',
    async (route) => {
      const rig = await startRig([{ min: 1 }, { name: 'keyed', sshKeys: ['admin'] }], {
        prepare: ({ faults }) => faults.failNext(route, { error: 'server_error' }, Infinity),
      });
      await rig.run(MINUTE);
      expect(rig.ours('workers')).toHaveLength(1);
    },
  );

  it('the last good state is served, few requests are sent, and requests survive', async () => {
    const rig = await startRig([{ max: 50 }]);
    await rig.grow('workers', 2);
    rig.simulator.faults.outage = true;
    const before = rig.simulator.count();
    await rig.call('increase', 'workers', 30);
    await rig.idle(10 * MINUTE);
    expect(await rig.call('targetSize', 'workers')).toBe(32);
    expect(rig.simulator.count() - before).toBeLessThan(30);
    rig.simulator.faults.outage = false;
    await rig.idle(2 * MINUTE);
    expect(rig.ours()).toHaveLength(32);
  });

  it('a standby that becomes leader answers only from a fresh listing', async () => {
    const rig = await startRig([{}]);
    const [server] = await rig.grow('workers', 1);
    rig.disconnect();
    await rig.clock.advance(2 * MINUTE);
    rig.simulator.servers.add({ labels: server.labels });
    rig.simulator.faults.outage = true;
    await expect(rig.call('targetSize', 'workers')).rejects.toMatchObject({
      reason: 'unavailable',
    });
    rig.simulator.faults.outage = false;
    await rig.clock.advance(5 * SECOND);
    expect(await rig.call('targetSize', 'workers')).toBe(2);
  });
});

describe('the rate limit', () => {
  it('is not spent on requests that were taken back', async () => {
    const rig = await startRig(['a', 'b', 'c'].map((name) => ({ name })));
    for (const name of ['a', 'b', 'c']) await rig.call('increase', name, 1);
    await rig.idle(10 * SECOND);
    rig.simulator.rateLimit.drain(3400);
    await rig.idle(10 * SECOND);
    for (const name of ['a', 'b', 'c']) await rig.call('increase', name, 9);
    rig.disconnect();
    await rig.clock.advance(15 * SECOND);
    await rig.call('groups').catch(() => {});
    await rig.clock.advance(11 * SECOND);
    expect(await rig.call('targetSize', 'a')).toBe(rig.ours('a').length);
  });

  it('keeps a reserve for others, and no token reaches the log', async () => {
    const rig = await startRig([{ max: 500 }]);
    const { rateLimit } = rig.simulator;
    rateLimit.drain(rateLimit.remaining - 800);
    await rig.call('increase', 'workers', 400);
    let lowest = Infinity;
    for (let i = 0; i < 60; i++) {
      await rig.idle(10 * SECOND);
      lowest = Math.min(lowest, rateLimit.remaining);
    }
    expect(lowest).toBeGreaterThan(700);
    expect(rig.ours()).toHaveLength(400);

    rig.fetch = (...request) => {
      rateLimit.drain(3600);
      return rig.simulator.fetch(...request);
    };
    await rig.idle(6 * MINUTE);
    expect(rig.messages()).toContain('rate_limit_exceeded');
    expect(rig.logs.join()).not.toContain(TOKEN.slice(0, 8));
  });
});

describe('placementGroup: auto', () => {
  it('leaves a group that holds a stranger, and seldom looks again', async () => {
    const rig = await startRig([{ placementGroup: 'auto' }]);
    const [{ id }] = await rig.grow('workers', 1);
    rig.simulator.servers.update(id, { labels: {} });
    await rig.idle(60 * MINUTE);
    expect(rig.simulator.project.placementGroups).toHaveLength(1);
    expect(rig.simulator.count('GET /placement_groups')).toBeLessThan(8);
  });

  it('fills groups of ten from parallel creates, and clears them away', async () => {
    const rig = await startRig([{ max: 30, placementGroup: 'auto', locations: ['fsn1', 'nbg1'] }]);
    await rig.call('increase', 'workers/cx23/fsn1', 11);
    await rig.grow('workers/cx23/nbg1', 10);
    const { project } = rig.simulator;
    expect(project.placementGroups.map(({ servers }) => servers.size)).toEqual([10, 10, 1]);
    expect(rig.simulator.count('POST /servers')).toBe(21);
    const handMade = project.addPlacementGroup('hand-made');
    await rig.run(5 * MINUTE);
    expect(project.placementGroups).toEqual([handMade]);
  });
});
