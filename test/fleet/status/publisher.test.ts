import { pino } from 'pino';
import { describe, expect, it } from 'vitest';
import { readPublished } from '../../../src/fleet/status/published.ts';
import { Publisher } from '../../../src/fleet/status/publisher.ts';
import { HOUR, MINUTE } from '../../../src/time/clock.ts';
import { TOKEN, startRig } from '../../support/fleet-rig.ts';

async function publishing(pools, writer = {}) {
  const rig = await startRig(pools, { uid: 'this', nodeSync: true });
  const [writes, events, warnings] = [[], [], []];
  const kubernetes = {
    writeStatus: async (_, text) => void writes.push(text),
    recordCondition: async (_, node, event) => void events.push({ node, ...event }),
    ...writer,
  };
  const log = pino({}, { write: (line) => warnings.push(line) });
  const publisher = new Publisher(rig.fleet, kubernetes, rig.provider.nodeSource().isActive, log);
  rig.fleet.events.on('conditions', ({ all, due }) => publisher.update(all, due));
  const published = () => readPublished(writes.at(-1)).conditions;
  return { rig, writes, events, warnings, published };
}

describe("the leader's conditions", () => {
  it('name the pool, the cause, the remedy and the next try, and end with their cause', async () => {
    const { rig, events, published } = await publishing([{}]);
    rig.simulator.servers.quota = 0;
    rig.demand.workers = 1;
    await rig.run(MINUTE);
    const [quota] = published();
    expect(quota).toMatchObject({ reason: 'QuotaExceeded', severity: 'error', pool: 'workers' });
    expect((quota.retryAt - quota.since) / MINUTE).toBeCloseTo(5, 0);
    expect(events).toMatchObject([
      { type: 'Warning', reason: 'QuotaExceeded', node: undefined },
      { type: 'Normal', reason: 'AutoscalerBackoff' },
    ]);
    expect(events[0].message).toMatch(
      /^Pool workers cannot grow: .*limit.* Ask Hetzner.*next try at 2027/,
    );
    rig.simulator.servers.quota = Infinity;
    await rig.run(10 * MINUTE);
    expect(published()).toEqual([]);
  });

  it('put an Event on a dead or cordoned Node, and aggregate many of a kind', async () => {
    const { rig, events, published } = await publishing([{ min: 30, max: 32 }]);
    await rig.run(3 * MINUTE);
    const [dead, ...others] = rig.ours();
    rig.setReady(dead.name, false);
    for (const { name } of others) rig.kubernetes.edit(name, { spec: { unschedulable: true } });
    await rig.run(11 * MINUTE);
    expect(events.find(({ reason }) => reason === 'NodeNotReady').node).toBe(dead.name);
    expect(published()).toHaveLength(7);
    expect(published().at(-1).message).toBe('24 more have the condition NodeCordoned');
  });

  it('name a server that never joins, and then its pool, in Events and for status', async () => {
    const { rig, events, published } = await publishing([{ min: 3 }]);
    rig.joins = () => false;
    await rig.run(10 * MINUTE);
    const named = published().map(({ reason, server }) => `${reason} ${server}`);
    expect(new Set(named)).toEqual(new Set(rig.ours().map(({ name }) => `NoNode ${name}`)));
    await rig.run(10 * MINUTE);
    expect(published()).toContainEqual(
      expect.objectContaining({ reason: 'NotJoining', retryAt: expect.any(Number) }),
    );
    const warnings = events.filter(({ type }) => type === 'Warning').map(({ reason }) => reason);
    expect(warnings).toEqual(['NoNode', 'NoNode', 'NoNode', 'NotJoining']);
  });

  it('cost an idle provider three writes an hour, and a standby none', async () => {
    const { rig, writes, events } = await publishing([{}]);
    rig.fleet.setConditions('config', [
      { reason: 'ConfigRefused', severity: 'error', message: 'no' },
    ]);
    expect([writes, events]).toEqual([[], []]);
    await rig.run(HOUR - MINUTE);
    expect([writes.length, events.length]).toEqual([3, 1]);
  });

  it('give a repeat the id of the first Event, and hold no token', async () => {
    const { rig, events, writes } = await publishing([{}]);
    rig.simulator.project.setStock('cx23', 'fsn1', { announced: true, remaining: 0 });
    rig.demand.workers = 1;
    await rig.run(20 * MINUTE);
    const soldOut = events.filter(({ reason }) => reason === 'SoldOut');
    expect(soldOut.length).toBeGreaterThan(2);
    expect(new Set(soldOut.map(({ id }) => id)).size).toBe(1);
    expect(writes.join()).not.toContain(TOKEN);
  });

  it.each([
    ['hangs', () => new Promise(() => {}), 0],
    ['refuses', () => Promise.reject(new Error('Forbidden')), 2],
  ])('hold up no scaling when Kubernetes %s', async (_, write, warningCount) => {
    const writer = { writeStatus: write, recordCondition: write };
    const { rig, warnings } = await publishing([{ max: 3 }], writer);
    rig.demand.workers = 3;
    await rig.run(30 * MINUTE);
    expect([rig.nodes().length, warnings.length]).toEqual([3, warningCount]);
  });
});
