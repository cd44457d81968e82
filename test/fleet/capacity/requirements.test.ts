import { describe, expect, it } from 'vitest';
import { TypeSelectorWatch } from '../../../src/autoscaler/type-selectors.ts';
import { MINUTE } from '../../../src/time/clock.ts';
import { startRig } from '../../support/fleet-rig.ts';
import { byRequirement } from '../../support/pools.ts';

const LARGE = byRequirement({ minCores: 8, maxCores: 16, cpuType: 'shared' });
const SOLD_OUT = { announced: false, remaining: 0 };

const listGroups = async (rig) => {
  await rig.call('refresh');
  return rig.call('groups');
};
const listShownTypes = async (rig) => (await listGroups(rig)).map(({ id }) => id.split('/')[1]);
const listOutdated = (rig) => rig.fleet.report().pools[0].servers.map(({ outdated }) => outdated);
const findType = ({ project }, name) => project.serverTypes.find((type) => type.name === name);

describe('the groups of a pool by requirement', () => {
  it('leave out a type for which one in stock is at least as large and no dearer', async () => {
    const rig = await startRig([LARGE]);
    // cx53 substitutes for cpx42, and has a smaller disk than cpx52. cpx41 and cpx51 are retired.
    expect(await listShownTypes(rig)).toEqual(['cx43', 'cx53', 'cpx52', 'cpx62']);
  });

  it('do not substitute one location or architecture for another', async () => {
    const architecture = ['amd64', 'arm64'];
    const pool = byRequirement({ architecture, minCores: 8, maxCores: 8, maxMemory: 16 });
    const rig = await startRig([{ ...pool, locations: ['fsn1', 'sin'] }]);
    const ids = (await listGroups(rig)).map(({ id }) => id);
    expect(ids).toEqual(expect.arrayContaining(['workers/cax31/fsn1', 'workers/cpx42/sin']));
  });

  it('give cx53, and not cpx42, when cx43 is sold out', async () => {
    const prepare = ({ project }) => project.setStock('cx43', 'fsn1', SOLD_OUT);
    const rig = await startRig([{ ...LARGE, min: 1 }], { prepare });
    await rig.run(2 * MINUTE);
    expect(rig.ours().map(({ type }) => type.name)).toEqual(['cx53']);
  });

  it('gain a type at the next Refresh after its substitutes prove sold out', async () => {
    const prepare = ({ project }) => {
      for (const type of ['cx43', 'cx53']) project.setStock(type, 'fsn1', { remaining: 0 });
    };
    const rig = await startRig([LARGE], { prepare });
    rig.demand.workers = 2;
    await rig.run(MINUTE);
    expect(rig.ours().map(({ type }) => type.name)).toEqual(['cpx42', 'cpx42']);
  });

  it('do not change in the middle of a loop', async () => {
    const rig = await startRig([LARGE]);
    const before = (await listGroups(rig)).map(({ id }) => id);
    rig.simulator.project.setStock('cx53', 'fsn1', { remaining: 0 });
    await rig.call('increase', 'workers/cx53/fsn1', 1);
    await rig.clock.advance(5000);
    expect((await rig.call('groups')).map(({ id }) => id)).toEqual(before);
    expect(await listShownTypes(rig)).toContain('cpx42');
  });

  it('keep a dominated type while it has servers, and give it no headroom', async () => {
    const prepare = ({ project }) => project.setStock('cx53', 'fsn1', SOLD_OUT);
    const rig = await startRig([LARGE], { prepare });
    await rig.call('refresh');
    await rig.grow('workers/cpx42/fsn1', 1);
    rig.simulator.project.setStock('cx53', 'fsn1', { announced: true, remaining: 10 });
    await rig.idle(6 * MINUTE);
    expect(await rig.group('workers/cpx42/fsn1')).toMatchObject({ minSize: 0, maxSize: 1 });
    expect(listOutdated(rig)).toEqual([undefined]);
  });

  it('include what a pending pod selects by instance type, while it is pending', async () => {
    const rig = await startRig([byRequirement({ maxCores: 4 })]);
    const key = 'node.kubernetes.io/instance-type';
    const matchExpressions = [{ key, operator: 'In', values: ['ccx13', 'cpx12', 'cpx22'] }];
    let pending = [[{ source: 'node affinity', terms: [{ matchExpressions }] }]];
    const kubernetes = { watchPendingSelectors: () => ({ list: () => pending }) };
    rig.provider.typeSelectors = new TypeSelectorWatch(kubernetes, rig.provider.log);
    const whilePending = await listShownTypes(rig);
    pending = [];
    const afterwards = new Set(await listShownTypes(rig));
    expect(whilePending.filter((type) => !afterwards.has(type))).toEqual([
      'cpx12',
      'cpx22',
      'ccx13',
    ]);
  });

  it('skip a type whose disk is too small for the image, without a warning', async () => {
    const prepare = ({ project }) => project.addSnapshot({ labels: { os: 'a' }, diskSize: 100 });
    const pool = { ...byRequirement(), image: { amd64: 'os=a' } };
    const rig = await startRig([pool], { prepare });
    expect((await listShownTypes(rig))[0]).toBe('cx43');
    expect(rig.fleet.report().conditions).toEqual([]);
  });
});

describe('a change in the catalog', () => {
  it('offers a new type without an edit, and outdates nothing', async () => {
    const rig = await startRig([{ ...LARGE, min: 1 }]);
    await rig.run(3 * MINUTE);
    const cx43 = findType(rig.simulator, 'cx43');
    const offerings = cx43.offerings.map((offering) => ({ ...offering, monthlyPrice: 12 }));
    rig.simulator.project.serverTypes.push({ ...cx43, id: 999, name: 'cx44', offerings });
    await rig.idle(6 * MINUTE);
    rig.demand.workers = 2;
    await rig.run(3 * MINUTE);
    expect(rig.ours().map(({ type }) => type.name)).toEqual(['cx43', 'cx44']);
    expect(listOutdated(rig)).toEqual([undefined, undefined]);
  });

  it.each([
    ['sold out', (simulator) => simulator.project.setStock('cx43', 'fsn1', SOLD_OUT)],
    ['retired', (simulator) => simulator.project.setStock('cx43', 'fsn1', { retiresAt: 1 })],
    ['gone from the location', (simulator) => findType(simulator, 'cx43').offerings.shift()],
    [
      'delisted',
      (simulator) => {
        const { serverTypes } = simulator.project;
        serverTypes.splice(serverTypes.indexOf(findType(simulator, 'cx43')), 1);
      },
    ],
  ])('outdates no server whose type is %s, before or after a restart', async (_, change) => {
    const rig = await startRig([{ ...LARGE, min: 1 }]);
    await rig.run(3 * MINUTE);
    change(rig.simulator);
    await rig.run(6 * MINUTE);
    const beforeRestart = listOutdated(rig);
    await rig.start();
    expect({ beforeRestart, afterRestart: listOutdated(rig) }).toEqual({
      beforeRestart: [undefined],
      afterRestart: [undefined],
    });
    expect(await listShownTypes(rig)).toContain('cx43');
    expect(rig.fleet.report().pools[0]).toMatchObject({ problems: [], warnings: [] });
  });
});

describe('an edit', () => {
  it('from a name to requirements outdates only the servers that fail them', async () => {
    const rig = await startRig([{ serverTypes: ['cx23', 'cpx42'] }]);
    await rig.call('refresh');
    await rig.grow('workers/cx23/fsn1', 1);
    await rig.grow('workers/cpx42/fsn1', 1);
    await rig.edit([LARGE]);
    expect(listOutdated(rig)).toEqual(['shape', undefined]);
  });

  it('to requirements that match nothing stops the pool, and names the nearest types', async () => {
    const rig = await startRig([LARGE]);
    await rig.edit([byRequirement({ minCores: 64 })]);
    expect(await listGroups(rig)).toEqual([]);
    expect(rig.fleet.report().pools[0].problems).toEqual([
      expect.stringMatching(/^no server type in fsn1 meets .*minCores: 64.*Nearest: ccx63 \(48 /),
    ]);
  });
});
