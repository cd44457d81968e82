import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../src/time/clock.ts';
import { nodeOf, startRig } from '../support/fleet-rig.ts';
import { aPlan } from '../support/pools.ts';

async function withNode(pool = {}) {
  const rig = await startRig([pool]);
  rig.demand.workers = 1;
  await rig.run(3 * MINUTE);
  return { rig, node: nodeOf(rig.ours()[0]) };
}

async function nextGroups(rig) {
  await rig.call('refresh');
  return (await rig.call('groups')).map(({ id }) => id);
}

describe('an edit of the shape', () => {
  it.each([
    { labels: { new: '' } },
    { taints: [{ key: 'a', value: '', effect: 'NoSchedule' }] },
    { kubelet: { maxPods: 50, kubeReserved: {}, systemReserved: {}, evictionHard: {} } },
    { serverTypes: ['cx33'] },
    { locations: ['nbg1'] },
  ])('moves old servers aside at Refresh, and hides the group for one loop: %o', async (edit) => {
    const { rig, node } = await withNode();
    await rig.edit([edit]);
    expect((await rig.call('groupOf', node)).id).toBe('workers');
    expect(await nextGroups(rig)).toEqual(['workers/outdated']);
    expect(await nextGroups(rig)).toEqual(['workers', 'workers/outdated']);
    expect(await rig.call('groupOf', node)).toMatchObject({ id: 'workers/outdated', maxSize: 1 });
    expect(rig.serverOf(node)).toMatchObject({
      outdated: 'shape',
      launched: { taints: [] },
    });
    await expect(rig.call('increase', 'workers/outdated', 1)).rejects.toThrow(/only shrinks/);
  });

  it('made while the provider was down hides the group for one loop too', async () => {
    const { rig } = await withNode();
    rig.plan = aPlan([{ labels: { new: '' } }]);
    await rig.start();
    expect(await nextGroups(rig)).toEqual(['workers/outdated']);
    expect(await nextGroups(rig)).toEqual(['workers', 'workers/outdated']);
  });

  it('that is undone brings the servers back, and hides no group that has some', async () => {
    const { rig } = await withNode();
    await rig.edit([{ labels: { new: '' } }]);
    await nextGroups(rig);
    await rig.edit([{}]);
    expect(await nextGroups(rig)).toEqual(['workers']);
  });

  it('withholds headroom while a create of the old shape is in flight', async () => {
    const { rig } = await withNode();
    rig.simulator.faults.failNext('POST /servers', { latency: MINUTE / 3 });
    await rig.call('increase', 'workers', 1);
    await rig.edit([{ labels: { new: '' } }]);
    await nextGroups(rig);
    await nextGroups(rig);
    expect(await rig.group('workers')).toMatchObject({ maxSize: 0 });
  });

  it('counts old servers toward min and max, and says when they block growth', async () => {
    const { rig } = await withNode({ min: 1, max: 1 });
    await rig.edit([{ min: 1, max: 1, labels: { new: '' } }]);
    await rig.run(MINUTE);
    expect(await rig.call('groups')).toMatchObject([
      { minSize: 0, maxSize: 0 },
      { minSize: 1, maxSize: 1 },
    ]);
    expect(rig.messages()).toMatch(/outdated servers count toward its max of 1/);
  });
});

describe('other edits', () => {
  it.each([
    ['image', { image: { amd64: 'debian-12' } }],
    ['user-data', { userData: Buffer.from('#cloud-config\n') }],
    ['network', { network: 'k8s' }],
    ['network', { publicIPv4: false }],
    [undefined, { max: 20, serverLabels: { a: 'b' } }],
  ])('keep the group, and mark the Node as outdated by: %s', async (reason, edit) => {
    const { rig, node } = await withNode();
    await rig.edit([edit]);
    expect(await nextGroups(rig)).toEqual(['workers']);
    expect(rig.serverOf(node).outdated).toBe(reason);
  });

  it('answer zero for the id of a removed pool, whose servers stay as strays', async () => {
    const { rig, node } = await withNode();
    await rig.edit([]);
    expect(await nextGroups(rig)).toEqual([]);
    expect(await rig.call('targetSize', 'workers')).toBe(0);
    expect(await rig.call('instances', 'workers')).toEqual([]);
    await expect(rig.call('deleteNodes', 'workers', [node])).rejects.toThrow(
      /no longer in the config/,
    );
    await rig.run(30 * MINUTE);
    expect(rig.fleet.report().strayServers).toMatchObject([{ name: node.name }]);
    expect(rig.messages()).toMatch(/Stray servers/);
  });

  it('let max: 0 stop growth and the pool shrink', async () => {
    const { rig } = await withNode();
    await rig.edit([{ max: 0 }]);
    rig.demand.workers = 3;
    await rig.run(MINUTE);
    expect(rig.ours()).toHaveLength(1);
    rig.demand.workers = 0;
    await rig.run(MINUTE);
    expect(rig.ours()).toEqual([]);
  });

  it('cannot change the cluster', async () => {
    const { rig } = await withNode();
    await expect(rig.fleet.reload(aPlan([{}], { cluster: 'other' }))).rejects.toThrow(
      /cluster cannot change/,
    );
  });
});

it('a group whose server type is unknown still has a template, on which nothing fits', async () => {
  const rig = await startRig([{ serverTypes: ['cx23', 'cx99'] }]);
  expect((await rig.call('template', 'workers/cx99/fsn1')).allocatable.cpu).toBe(0);
});
