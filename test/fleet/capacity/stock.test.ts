import { describe, expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../../src/time/clock.ts';
import { standIn, startRig } from '../../support/fleet-rig.ts';

const SIX = { serverTypes: ['cx23', 'cpx22'], locations: ['fsn1', 'nbg1', 'hel1'], max: 20 };
const FIRST_FOUR = [
  ['cx23', 'fsn1'],
  ['cx23', 'nbg1'],
  ['cx23', 'hel1'],
  ['cpx22', 'fsn1'],
];

const soldOut = (offerings, stock) => ({
  prepare({ project }) {
    for (const [type, location] of offerings)
      project.setStock(type, location, { remaining: 0, ...stock });
  },
});
const bought = (rig) => rig.ours().map(({ type, location }) => `${type.name}/${location.name}`);

describe('with the first four of six offerings sold out', () => {
  it.each([
    ['announced', { announced: false }, 10],
    ['unannounced', {}, 14],
  ])('%s, ten servers come from the fifth within seconds', async (_, stock, creates) => {
    const rig = await startRig([SIX], soldOut(FIRST_FOUR, stock));
    const [start, before] = [rig.clock.now(), rig.simulator.count()];
    rig.demand.workers = 10;
    await rig.run(100 * SECOND);
    expect(bought(rig)).toEqual(Array(10).fill('cpx22/nbg1'));
    expect(rig.ours().at(-1).created - start).toBeLessThan(5 * SECOND);
    expect(rig.simulator.count('POST /servers')).toBe(creates);
    expect(rig.simulator.count() - before).toBeLessThanOrEqual(30);
  });

  it('a placement error in a failed action counts as sold out too', async () => {
    const rig = await startRig([SIX], soldOut(FIRST_FOUR.slice(0, 1), { refusal: 'action' }));
    rig.demand.workers = 3;
    await rig.run(3 * MINUTE);
    expect(bought(rig)).toEqual(Array(3).fill('cx23/nbg1'));
  });

  it.each([{ announced: false }, {}])(
    'the first is used again when it is back (%o)',
    async (stock) => {
      const rig = await startRig([SIX], soldOut(FIRST_FOUR, stock));
      rig.demand.workers = 1;
      await rig.run(MINUTE);
      rig.simulator.project.setStock('cx23', 'fsn1', { announced: true, remaining: Infinity });
      await rig.run(6 * MINUTE);
      rig.demand.workers = 2;
      await rig.run(20 * SECOND);
      expect(bought(rig)).toEqual(['cpx22/nbg1', 'cx23/fsn1']);
    },
  );

  it('the minimum is filled from one that can', async () => {
    const rig = await startRig([{ ...SIX, min: 2 }], soldOut(FIRST_FOUR, {}));
    await rig.run(20 * SECOND);
    expect(bought(rig)).toEqual(['cpx22/nbg1', 'cpx22/nbg1']);
  });
});

describe('running out', () => {
  it('after six of ten buys exactly four more', async () => {
    const rig = await startRig([SIX], soldOut(FIRST_FOUR.slice(0, 1), { remaining: 6 }));
    rig.demand.workers = 10;
    await rig.run(3 * MINUTE);
    expect(rig.simulator.servers.ledger()).toHaveLength(10);
    expect(bought(rig).filter((name) => name === 'cx23/nbg1')).toHaveLength(4);
  });

  it('is only a hint, which is tried when nothing else is left', async () => {
    const rig = await startRig(
      [{}],
      soldOut([['cx23', 'fsn1']], { announced: false, remaining: 5 }),
    );
    rig.demand.workers = 1;
    await rig.run(10 * SECOND);
    expect(bought(rig)).toEqual(['cx23/fsn1']);
  });

  it('with no fallback is an error that counts until it is deleted', async () => {
    const rig = await startRig([{}], soldOut([['cx23', 'fsn1']], {}));
    await rig.call('increase', 'workers', 3);
    await rig.idle(30 * SECOND);
    const instances = await rig.call('instances', 'workers');
    const error = { code: 'resource_unavailable', outOfResources: true };
    expect(instances).toMatchObject(Array(3).fill({ state: 'creating', error }));
    expect(rig.simulator.count('POST /servers')).toBe(1);
    expect(await rig.call('targetSize', 'workers')).toBe(3);
    await rig.call(
      'deleteNodes',
      'workers',
      instances.map(({ id }) => standIn(id)),
    );
    expect(await rig.group('workers')).toMatchObject({ maxSize: 0 });
  });
});

describe('a quota with room for two of five', () => {
  it.each([0, 5])('keeps two, names the cause and does not storm (min %i)', async (min) => {
    const rig = await startRig([{ ...SIX, min }]);
    rig.simulator.servers.quota = 2;
    rig.demand.workers = 5;
    await rig.run(4 * MINUTE);
    expect(rig.nodes()).toHaveLength(2);
    expect(rig.simulator.count('POST /servers')).toBeLessThanOrEqual(6);
    const [pool] = rig.fleet.report().pools;
    expect(pool.problems.join()).toContain('resource_limit_exceeded');
    expect(pool.offerings.map(({ stock }) => stock)).toEqual(Array(6).fill('available'));
  });
});

describe('a pool that cannot work', () => {
  it.each([
    [{ serverTypes: ['cx32x'] }, /server type "cx32x" does not exist/],
    [{ serverTypes: ['cpx21'] }, /cpx21 was retired in fsn1/],
    [{ image: { amd64: 'ubuntu-99' } }, /no amd64 image matches "ubuntu-99"/],
    [{ network: 'k8z' }, /network "k8z" does not exist. Did you mean "k8s"/],
    [{ network: 'k8s', subnet: '10.9.0.0/24' }, /no subnet 10.9.0.0\/24/],
  ])('says why, still shrinks, and affects no other: %o', async (edit, cause) => {
    const rig = await startRig([{}, { name: 'fine' }]);
    rig.demand.workers = 1;
    await rig.run(2 * MINUTE);
    await rig.edit([edit, { name: 'fine' }]);
    rig.demand = { workers: 3, fine: 1 };
    await rig.run(MINUTE);
    expect(rig.messages()).toMatch(cause);
    await expect(rig.call('increase', 'workers', 1)).rejects.toThrow(cause);
    expect([rig.ours('workers').length, rig.ours('fine').length]).toEqual([1, 1]);
    rig.demand.workers = 0;
    await rig.run(MINUTE);
    expect(rig.ours('workers')).toEqual([]);
  });

  it('recovers when what it lacked appears', async () => {
    const rig = await startRig([{ network: 'later', min: 1 }]);
    await rig.run(MINUTE);
    rig.simulator.project.addNetwork('later');
    await rig.run(5 * MINUTE);
    expect(rig.ours()).toHaveLength(1);
  });

  it('is announced with the date when its type is due to be retired', async () => {
    const retiresAt = Date.parse('2027-06-01T00:00:00Z');
    const rig = await startRig([{}], {
      prepare: ({ project }) => project.setStock('cx23', 'fsn1', { retiresAt }),
    });
    expect(rig.messages()).toContain('cx23 will be retired in fsn1 on 2027-06-01');
  });
});
