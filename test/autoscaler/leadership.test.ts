import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { nodeOf, standIn, startRig } from '../support/fleet-rig.ts';

/** Servers that another replica has bought, with the labels of `like`. */
function buyElsewhere(rig, like, count, age = 0) {
  const created = rig.clock.now() - age;
  for (let i = 0; i < count; i++) rig.simulator.servers.add({ labels: like.labels, created });
}

/** Thirty servers are asked for, and Hetzner is slow enough for most to be still unsent. */
async function inMidBurst() {
  const rig = await startRig([{ max: 30 }]);
  await rig.call('refresh');
  rig.simulator.latency = 2 * SECOND;
  await rig.call('increase', 'workers', 30);
  await rig.clock.advance(SECOND);
  return rig;
}

describe("an autoscaler's order", () => {
  it.each(['groups', 'refresh'])("survives a person's call of %s", async (method) => {
    const rig = await inMidBurst();
    await rig.callByHand(method);
    await rig.idle(MINUTE);
    expect(rig.ours()).toHaveLength(30);
  });

  it('is dropped, as far as it is unsent, when its own connection ends', async () => {
    const rig = await inMidBurst();
    rig.disconnect();
    await rig.clock.advance(MINUTE);
    expect(rig.ours()).toHaveLength(1);
    expect(await rig.call('targetSize', 'workers')).toBe(1);
  });

  it('is dropped after 5 minutes without a call, though the connection is open', async () => {
    const rig = await startRig([{}]);
    await rig.call('refresh');
    rig.simulator.faults.outage = true;
    await rig.call('increase', 'workers', 3);
    await rig.clock.advance(5 * MINUTE);
    rig.simulator.faults.outage = false;
    await rig.clock.advance(5 * MINUTE);
    expect(rig.fleet.report().active).toBe(false);
    expect(rig.ours()).toEqual([]);
  });

  it.each([-HOUR, HOUR])('is not held up when the clock steps by %i ms', async (step) => {
    const rig = await inMidBurst();
    rig.clockSkew = step;
    await rig.idle(20 * SECOND);
    expect(rig.ours()).toHaveLength(30);
  });
});

describe("a person's order, with no autoscaler", () => {
  it('is built to the end, and deleted again', async () => {
    const rig = await startRig([{ max: 30, network: 'k8s', subnet: '10.0.1.0/24' }]);
    await rig.callByHand('increase', 'workers', 30);
    const [{ id }] = await rig.callByHand('instances', 'workers').then((all) => all.slice(-1));
    await rig.callByHand('deleteNodes', 'workers', [standIn(id)]);
    await rig.clock.advance(3 * MINUTE);
    expect(rig.ours().map(({ status }) => status)).toEqual(Array(29).fill('running'));
    expect(rig.fleet.report().active).toBe(false);

    const before = rig.simulator.count();
    await rig.clock.advance(HOUR);
    expect(rig.simulator.count()).toBe(before);
  });
});

describe('a new leader', () => {
  it.each([0, -HOUR, HOUR])(
    "does not buy another replica's booting servers again, with a clock that is off by %i ms",
    async (skew) => {
      const rig = await startRig([{}]);
      rig.demand.workers = 1;
      await rig.run(3 * MINUTE);
      rig.disconnect();
      await rig.clock.advance(15 * SECOND);
      buyElsewhere(rig, rig.ours()[0], 3);
      Object.assign(rig, { clockSkew: skew, demand: { workers: 4 } }).restartAutoscaler();
      await rig.run(5 * MINUTE);
      expect(rig.simulator.servers.ledger()).toHaveLength(4);
    },
  );

  it('of 5,000 servers has no call refused, or held until the autoscaler gives up', async () => {
    const rig = await startRig([{ max: 5000 }]);
    const [first] = await rig.grow('workers', 1);
    rig.disconnect();
    await rig.clock.advance(HOUR);
    buyElsewhere(rig, first, 4999, 30 * MINUTE);
    const start = rig.clock.now();
    expect((await rig.call('groupOf', nodeOf(rig.ours().at(-1)))).id).toBe('workers');
    expect(rig.clock.now() - start).toBeLessThan(2 * SECOND);
  });
});

it.each([MINUTE, 2 * MINUTE])(
  'a scan interval of %i ms scales, though a listing takes 10 s',
  async (interval) => {
    const rig = await startRig([{}]);
    rig.simulator.faults.hook = ({ route }) =>
      route === 'GET /servers' ? { latency: 10_000 } : {};
    await rig.clock.advance(MINUTE);
    for (const demand of [2, 5]) {
      rig.demand.workers = demand;
      await rig.run(4 * MINUTE, interval);
      expect(rig.nodes()).toHaveLength(demand);
    }
  },
);
