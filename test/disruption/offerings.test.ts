import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../src/time/clock.ts';
import { NEW_IMAGE, setStock, startFullPool } from './scenario.ts';

describe('a replacement', () => {
  it("is bought in the candidate's location, while its pool lists that", async () => {
    const rig = await startFullPool(1, { locations: ['nbg1'] });
    const listLocations = () => rig.ours().map(({ location }) => location.name);
    await rig.editPool({ ...NEW_IMAGE, locations: ['fsn1', 'nbg1'] });
    expect(await rig.finishRoll()).toBe(true);
    expect(listLocations()).toEqual(['nbg1']);
    const [candidate] = rig.ours();
    await rig.editPool({ ...NEW_IMAGE, locations: ['hel1'] });
    await rig.waitUntil('the delete', () => !rig.exists(candidate));
    expect(listLocations()).toEqual(['hel1']);
  });

  it('is bought only of a type that holds the pods', async () => {
    const rig = await startFullPool(1, { serverTypes: ['cx33'] });
    rig.web.scale(2);
    await rig.editPool({ serverTypes: ['cx23'] });
    await rig.runFor(2 * MINUTE);
    expect(rig.getCounts().boughtCount).toBe(0);
    expect(rig.getProgress(rig.originals[0]).detail).toMatch(/no other node can run .*web.*cpu/);
    await rig.editPool({ serverTypes: ['cx23', 'cpx32'] });
    await rig.finishRoll();
    expect(rig.ours().map(({ type }) => type.name)).toEqual(['cpx32']);
  });

  it("waits for the previous candidate's primary IP without reporting a blocker", async () => {
    const rig = await startFullPool(3, { primaryIPs: 'use=egress' }, ({ project }) => {
      for (const name of 'abcd') project.addPrimaryIp(name, 'fsn1', { labels: { use: 'egress' } });
    });
    await rig.editPool(NEW_IMAGE);
    expect(await rig.finishRoll()).toBe(true);
    expect(rig.messages()).not.toContain('cannot be replaced');
  });
});

describe('a sold-out type', () => {
  it('pauses the roll at few requests, and the roll continues once it is in stock', async () => {
    const rig = await startFullPool(3);
    rig.simulator.project.setStock('cx23', 'fsn1', { announced: true, remaining: 0 });
    await rig.editPool(NEW_IMAGE);
    await rig.runFor(29 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 3, boughtCount: 0, cordonedCount: 0 });
    expect(rig.simulator.count('POST /servers') - 3).toBeLessThanOrEqual(11);
    const { detail, action, retryAt } = rig.getProgress(rig.originals[0]);
    expect(detail).toMatch(/cx23 cannot be bought in fsn1/);
    expect(action).toMatch(/List more server types/);
    expect(Math.abs(retryAt - rig.clock.now())).toBeLessThanOrEqual(3 * MINUTE);
    setStock(rig.simulator, 'cx23', 'fsn1', Infinity);
    expect(await rig.runUntil(() => rig.getCounts().boughtCount === 1, 4 * MINUTE)).toBe(true);
  });
});
