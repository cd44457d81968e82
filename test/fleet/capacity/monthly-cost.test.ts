import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../../src/time/clock.ts';
import { NEW_IMAGE, setStock, startFullPool } from '../../disruption/scenario.ts';
import { startRig } from '../../support/fleet-rig.ts';

// With their IPv4 addresses, cx23 costs 5.99 a month, cx33 8.99, cx53 29.99 and cpx22 19.99.
const listTypes = (rig) => rig.ours().map(({ type }) => type.name);
const findCondition = (rig) =>
  rig.fleet.report().conditions.find(({ reason }) => reason === 'AtMaxMonthlyCost');

describe('maxMonthlyCost', () => {
  it('bounds the headroom of each group, and refuses a request beyond it', async () => {
    const rig = await startRig([{ serverTypes: ['cx23', 'cx53'], maxMonthlyCost: 35 }]);
    const groups = await rig.call('groups');
    expect(groups.map(({ maxSize }) => maxSize)).toEqual([5, 1]);
    await rig.call('increase', 'workers/cx53/fsn1', 1);
    await expect(rig.call('increase', 'workers/cx23/fsn1', 1)).rejects.toThrow(
      'its maxMonthlyCost of 35 allows no more cx23 at 5.99 a month',
    );
  });

  it.each([
    { maxMonthlyCost: 17.97, publicIPv4: true, expectedCount: 3 },
    { maxMonthlyCost: 17.96, publicIPv4: true, expectedCount: 2 },
    { maxMonthlyCost: 16.47, publicIPv4: false, expectedCount: 3 },
  ])('of $maxMonthlyCost buys $expectedCount servers', async ({ expectedCount, ...pool }) => {
    const rig = await startRig([pool]);
    rig.demand.workers = 8;
    await rig.run(5 * MINUTE);
    expect(rig.simulator.count('POST /servers')).toBe(expectedCount);
    expect(findCondition(rig)).toMatchObject({ severity: 'info', pool: 'workers' });
  });

  it('deletes no server when it is lowered, and cancels those that are not yet sent', async () => {
    const rig = await startRig([{ maxMonthlyCost: 100 }]);
    await rig.call('refresh');
    await rig.grow('workers', 3);
    await rig.rpc('increase', 'workers', 5).then(() => rig.edit([{ maxMonthlyCost: 6 }]));
    await rig.idle(2 * MINUTE);
    const serverCount = rig.ours().length;
    rig.demand.workers = 8;
    await rig.run(30 * MINUTE);
    expect(rig.simulator.servers.ledger()).toHaveLength(serverCount);
    expect(rig.ours()).toHaveLength(serverCount);
    expect(serverCount).toBeGreaterThanOrEqual(3);
    expect(serverCount).toBeLessThan(8);
  });

  it('leaves enough for min, rather than spend it on the preferred type', async () => {
    const rig = await startRig([{ serverTypes: ['cx53', 'cx23'], min: 3, maxMonthlyCost: 65 }]);
    await rig.run(5 * MINUTE);
    expect(listTypes(rig)).toEqual(['cx53', 'cx23', 'cx23']);
  });

  it('wins over min, which is then an error', async () => {
    const rig = await startRig([{ min: 5, maxMonthlyCost: 12 }]);
    const refusals = [];
    rig.onCall = () => (error) => error && refusals.push(error.message);
    await rig.run(5 * MINUTE);
    expect({ types: listTypes(rig), refusals }).toEqual({ types: ['cx23', 'cx23'], refusals: [] });
    expect(findCondition(rig)).toMatchObject({
      severity: 'error',
      message: expect.stringContaining('it costs 11.98 a month'),
    });
  });
});

describe('a replacement under maxMonthlyCost', () => {
  it.each([12, 6])('at the same price passes a limit of %i', async (maxMonthlyCost) => {
    const rig = await startFullPool(2);
    await rig.editPool({ ...NEW_IMAGE, maxMonthlyCost });
    await rig.finishRoll();
    expect(rig.getCounts()).toMatchObject({ keptCount: 0, serverCount: 2, pendingCount: 0 });
  });

  it.each([1, 3])('is dearer only as far as the limit allows, with surge %i', async (surge) => {
    const replace = { when: ['outdated'], surge };
    const rig = await startFullPool(3, { maxMonthlyCost: 24, replace });
    await rig.editPool({ serverTypes: ['cx33'] });
    await rig.runFor(30 * MINUTE);
    expect(listTypes(rig)).toEqual(['cx23', 'cx33', 'cx33']);
    const messages = rig.fleet.report().conditions.map(({ message }) => message);
    expect(messages).toContainEqual(expect.stringContaining('allows no more cx33'));
  });

  it('takes no dearer fallback that would end above the limit', async () => {
    const rig = await startFullPool(1, { serverTypes: ['cx23', 'cpx22'], maxMonthlyCost: 10 });
    setStock(rig.simulator, 'cx23', 'fsn1', 0);
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(20 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, boughtCount: 0 });
  });
});
