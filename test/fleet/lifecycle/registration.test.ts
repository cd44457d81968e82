import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../../src/time/clock.ts';
import { nodeOf, standIn, startRig } from '../../support/fleet-rig.ts';

describe('servers that never join', () => {
  it('are cleared away at minimum size, and then only probed, until the user-data changes', async () => {
    const rig = await startRig([{ min: 3 }]);
    rig.joins = ({ userData }) => userData.includes('fresh');
    await rig.run(20 * MINUTE);
    expect(rig.ours()).toEqual([]);
    expect(rig.messages()).toMatch(/cannot grow: its new servers do not join/);

    await rig.run(120 * MINUTE);
    expect(rig.simulator.servers.ledger().length).toBeOneOf([5, 6]);

    await rig.edit([{ min: 3, userData: Buffer.from('#cloud-config\n# fresh\n') }]);
    await rig.run(25 * MINUTE);
    expect(rig.nodes()).toHaveLength(3);
  });

  it('stop the buying under a scan interval of a minute too', async () => {
    const rig = await startRig([{}]);
    rig.joins = () => false;
    rig.demand.workers = 5;
    await rig.run(120 * MINUTE, MINUTE);
    expect(rig.simulator.servers.ledger().length).toBeLessThan(10);
    expect(rig.messages()).toMatch(/its new servers do not join/);
  });

  it('stop nothing when their siblings join', async () => {
    const rig = await startRig([{}]);
    rig.joins = ({ name }) => !/0[123]$/.test(name);
    rig.demand.workers = 6;
    await rig.run(25 * MINUTE);
    expect(rig.nodes()).toHaveLength(6);
    expect(rig.fleet.report().pools[0].problems).toEqual([]);
  });

  it('get no error while the autoscaler is not looking at Nodes', async () => {
    const rig = await startRig([{ min: 1 }]);
    await rig.grow('workers', 1);
    await rig.idle(30 * MINUTE);
    expect(await rig.call('instances', 'workers')).toMatchObject([{ state: 'running' }]);
  });
});

describe('a Node with another kind of providerID', () => {
  it('is named loudly, and its working server is kept', async () => {
    const rig = await startRig([{}]);
    const [server] = await rig.grow('workers', 1);
    rig.nodes = rig.allNodes = () => [{ name: server.name, providerID: `k3s://${server.name}` }];
    await rig.run(MINUTE / 2);
    expect(rig.logs.join()).toMatch(/"level":50.*has providerID k3s:.*--cloud-provider=external/);
    await rig.run(30 * MINUTE);
    await expect(
      rig.call('deleteNodes', 'workers', [standIn(nodeOf(server).providerID)]),
    ).rejects.toThrow(/k3s:/);
    expect(rig.ours()).toEqual([server]);
  });
});

describe('a working server gets no error', () => {
  it('from a standby that takes over after an hour, while its Nodes are still being named', async () => {
    const rig = await startRig([{ min: 3 }]);
    await rig.run(3 * MINUTE);
    await rig.start();
    await rig.clock.advance(60 * MINUTE);
    await rig.call('groupOf', rig.nodes()[0]);
    expect((await rig.call('instances', 'workers')).map(({ error }) => error)).toEqual(
      Array(3).fill(undefined),
    );
  });

  it.each([{}, { providerID: '' }])(
    'and is not deleted when its Node appears at the last moment (%o)',
    async (atFirst) => {
      const rig = await startRig([{ min: 1 }]);
      rig.joins = () => false;
      await rig.run(15 * MINUTE);
      const node = nodeOf(rig.ours()[0]);
      await rig.call('groupOf', { ...node, ...atFirst });
      await expect(rig.call('deleteNodes', 'workers', [standIn(node.providerID)])).rejects.toThrow(
        /it has a Node/,
      );
    },
  );
});

describe('once the user-data is fixed', () => {
  const FIXED = { userData: Buffer.from('#cloud-config\n# fixed\n') };

  it('servers of the old one are given up 10 minutes after they started', async () => {
    const rig = await startRig([{}]);
    rig.joins = ({ userData }) => userData.includes('fixed');
    rig.demand.workers = 2;
    await rig.run(4 * MINUTE);
    await rig.edit([FIXED]);
    await rig.run(6 * MINUTE);
    expect(rig.simulator.count('DELETE /servers/{id}')).toBe(0);
    await rig.run(3 * MINUTE);
    expect([rig.ours().length, rig.nodes().length]).toEqual([2, 2]);
  });

  it('one of them is kept if a Node has its name', async () => {
    const rig = await startRig([{}]);
    const [{ name }] = await rig.grow('workers', 1);
    rig.nodes = rig.allNodes = () => [{ name, providerID: '' }];
    await rig.edit([FIXED]);
    await rig.run(40 * MINUTE);
    expect(rig.ours()).toMatchObject([{ name }]);
  });
});

it.each([
  ['is never built', ({ servers }) => servers.failNextAction('create_server', { hang: true })],
  ['never joins, and is protected', undefined],
])('a server that %s does not stop its pool for good, and is reported', async (_, obstruct) => {
  const rig = await startRig([{}]);
  obstruct?.(rig.simulator);
  rig.joins = ({ name }) => !name.endsWith('01');
  const [stuck] = await rig.grow('workers', 1);
  if (!obstruct) rig.simulator.servers.update(stuck.id, { protected: true });
  rig.restartAutoscaler();
  rig.demand.workers = 2;
  await rig.run(30 * MINUTE);
  expect(rig.nodes()).toHaveLength(2);
  expect(rig.messages()).toContain('Pool workers: it shows no headroom');
  expect(rig.fleet.report().pools[0].servers[0]).toMatchObject({
    name: stuck.name,
    problem: { kind: 'delete-refused' },
  });
});

it('a server that Hetzner never finishes is replaced, even at minimum size', async () => {
  const rig = await startRig([{ min: 1 }]);
  rig.simulator.servers.createTime = 40 * MINUTE;
  await rig.run(MINUTE);
  rig.simulator.servers.createTime = MINUTE;
  await rig.run(30 * MINUTE);
  expect(rig.messages()).toMatch(/is still initializing at Hetzner/);
  expect(rig.nodes()).toHaveLength(1);
  await rig.run(15 * MINUTE);
  expect(rig.ours()).toHaveLength(1);
});
