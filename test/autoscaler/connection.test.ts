import { describe, expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../src/time/clock.ts';
import { nodeOf, standIn, startRig } from '../support/fleet-rig.ts';

describe('a scale-up', () => {
  it('counts at once, and lists placeholders until Hetzner answers', async () => {
    const rig = await startRig([{}]);
    await rig.call('groups');
    rig.simulator.latency = 8 * SECOND;
    const before = rig.clock.now();
    await rig.call('increase', 'workers', 3);

    expect(rig.clock.now()).toBe(before);
    expect(await rig.call('targetSize', 'workers')).toBe(3);
    const placeholders = await rig.call('instances', 'workers');
    expect(placeholders.map(({ state }) => state)).toEqual(['creating', 'creating', 'creating']);

    await rig.idle(2 * MINUTE);
    expect(await rig.call('instances', 'workers')).toEqual(
      rig.ours().map(({ id }) => ({ id: `hcloud://${id}`, state: 'running' })),
    );
    for (const { id } of placeholders)
      expect((await rig.call('groupOf', standIn(id))).id).toBe('workers');
  });

  it('sends what the pool declares', async () => {
    const rig = await startRig([
      {
        name: 'Big_Pool.1',
        labels: { 'abc.io/l1': '' },
        serverLabels: { backup: 'nightly' },
        nodeLabels: { env: 'prod' },
        network: 'k8s',
        firewalls: ['nodes'],
        sshKeys: ['admin'],
        publicIPv4: false,
      },
    ]);
    const [server] = await rig.grow('Big_Pool.1', 1);
    const { project } = rig.simulator;
    expect(server.createBody).toMatchObject({
      name: expect.stringMatching(/^big-pool-1-\w{10}$/),
      user_data: rig.plan.pools[0].userData,
      networks: [project.networks[0].id],
      firewalls: [{ firewall: project.firewalls[0].id }],
      ssh_keys: [project.sshKeys[0].id],
      public_net: { enable_ipv4: false, enable_ipv6: true },
    });
    expect(server.labels).toMatchObject({
      'abc.io/l1': '',
      backup: 'nightly',
      'hcloud/node-group': 'Big_Pool.1',
    });
    expect(server.labels).not.toHaveProperty('env');
  });

  it('gives each architecture its own image', async () => {
    const rig = await startRig([{ serverTypes: ['cx23', 'cax11'] }]);
    await rig.grow('workers/cx23/fsn1', 1);
    await rig.grow('workers/cax11/fsn1', 1);
    expect(rig.ours().map(({ image }) => image.architecture)).toEqual(['x86', 'arm']);
  });

  it('takes the newest snapshot that a selector matches', async () => {
    const rig = await startRig([{ image: { amd64: 'os=talos' } }], {
      prepare: ({ project }) => project.addSnapshot({ labels: { os: 'talos' } }),
    });
    await rig.idle(6 * MINUTE);
    const newest = rig.simulator.project.addSnapshot({ labels: { os: 'talos' } });
    await rig.idle(5 * MINUTE);
    const [server] = await rig.grow('workers', 1);
    expect(server.image.id).toBe(newest.id);
  });

  it('is refused above the max of the whole pool', async () => {
    const rig = await startRig([{ max: 4, locations: ['fsn1', 'nbg1'] }]);
    await rig.call('refresh');
    await rig.call('increase', 'workers/cx23/fsn1', 3);
    await expect(rig.call('increase', 'workers/cx23/nbg1', 2)).rejects.toThrow(/max is 4/);
    expect((await rig.group('workers/cx23/nbg1')).maxSize).toBe(1);
  });

  it('is refused for a bad delta or an unknown group', async () => {
    const rig = await startRig([{}]);
    await expect(rig.call('increase', 'workers', 0)).rejects.toMatchObject({ reason: 'invalid' });
    await expect(rig.call('decreaseTarget', 'workers', 1)).rejects.toMatchObject({
      reason: 'invalid',
    });
    await expect(rig.call('increase', 'nope', 1)).rejects.toMatchObject({ reason: 'notFound' });
  });

  it('costs little more than one request a server in a burst', async () => {
    const names = ['a', 'b', 'c', 'd', 'e'];
    const rig = await startRig(names.map((name) => ({ name })));
    await rig.run(MINUTE);
    const before = rig.simulator.count();
    for (const name of names) rig.demand[name] = 10;
    await rig.run(100 * SECOND);
    expect(rig.nodes()).toHaveLength(50);
    expect(rig.simulator.count() - before).toBeLessThanOrEqual(55);
  });

  it('waits for a snapshot that takes 15 minutes', async () => {
    const rig = await startRig([{}]);
    rig.simulator.servers.createTime = 15 * MINUTE;
    await rig.call('increase', 'workers', 1);
    await rig.idle(14 * MINUTE);
    expect(await rig.call('instances', 'workers')).toEqual([
      { id: nodeOf(rig.ours()[0]).providerID, state: 'creating' },
    ]);
    await rig.idle(5 * MINUTE);
    expect(await rig.call('instances', 'workers')).toMatchObject([{ state: 'running' }]);
  });
});

describe('DecreaseTargetSize', () => {
  it('cancels what was not yet requested, and deletes nothing', async () => {
    const rig = await startRig([{}]);
    await rig.grow('workers', 2);
    await rig.idle(MINUTE);
    rig.simulator.latency = 5 * SECOND;
    await rig.call('increase', 'workers', 4);
    await rig.clock.advance(SECOND);
    await rig.call('decreaseTarget', 'workers', -6);
    await rig.idle(MINUTE);
    expect(rig.ours()).toHaveLength(3);
    expect(await rig.call('targetSize', 'workers')).toBe(3);
  });
});

describe('options', () => {
  const defaults = { scaleDownUnneededTime: 600_000, scaleDownUnreadyTime: 1_200_000 };

  it('are withheld for a pool that overrides nothing', async () => {
    const rig = await startRig([{}]);
    expect(await rig.call('options', 'workers', defaults)).toBeUndefined();
  });

  it('echo the defaults under the overrides, except while a server is starting', async () => {
    const rig = await startRig([{ autoscaling: { scaleDownUnneededTime: 5000 } }]);
    const merged = { ...defaults, scaleDownUnneededTime: 5000 };
    expect(await rig.call('options', 'workers', defaults)).toEqual(merged);
    rig.demand.workers = 1;
    await rig.run(100 * SECOND);
    expect(await rig.call('options', 'workers', defaults)).toBeUndefined();
    await rig.run(MINUTE);
    expect(await rig.call('options', 'workers', defaults)).toEqual(merged);
  });
});

describe('an idle provider', () => {
  it('sends at most 60 requests an hour with 100 servers, among 500 others', async () => {
    const rig = await startRig([
      { max: 100, network: 'k8s', firewalls: ['nodes'], sshKeys: ['admin'] },
    ]);
    for (let i = 0; i < 500; i++)
      rig.simulator.servers.add({ labels: { 'hcloud/node-group': 'other' } });
    rig.demand.workers = 100;
    await rig.run(5 * MINUTE);
    const before = rig.simulator.count();
    await rig.run(60 * MINUTE);
    expect(rig.nodes()).toHaveLength(100);
    expect(rig.simulator.count() - before).toBeLessThanOrEqual(60);
  });

  it('sends no more on average when every pool has its own image', async () => {
    const names = Array.from({ length: 48 }, (_, i) => `os-${i}`);
    const rig = await startRig(
      names.map((name) => ({ name, image: { amd64: name } })),
      {
        prepare: ({ project }) => names.forEach((name) => project.addSystemImage(name)),
      },
    );
    const before = rig.simulator.count();
    await rig.idle(130 * MINUTE);
    expect(rig.simulator.count() - before).toBeLessThanOrEqual(120);
  });

  it('sends nothing as a standby', async () => {
    const rig = await startRig([{ min: 2 }]);
    const before = rig.simulator.count();
    await rig.clock.advance(60 * MINUTE);
    expect(rig.simulator.count()).toBe(before);
    expect(rig.fleet.report().active).toBe(false);
  });
});
