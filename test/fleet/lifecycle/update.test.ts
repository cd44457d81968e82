import { describe, expect, it } from 'vitest';
import { adoptedLabels } from '../../../src/fleet/stored-labels.ts';
import { withRecord } from '../../../src/fleet/stored-record.ts';
import { MINUTE } from '../../../src/time/clock.ts';
import { createRandom } from '../../simulation/random.ts';
import { aPlan } from '../../support/pools.ts';
import { startRig } from '../../support/fleet-rig.ts';

const GROUP = 'workers';

/** One running node. `origin` is `format 1` for a server without a record, or `adopted`. */
async function oneNode(pool, { origin, nodeSync = true, count = 1 } = {}) {
  const prepare = ({ project }) => [...'abcdefghij'].forEach((name) => project.addFirewall(name));
  const rig = await startRig([{ min: count, max: count, ...pool }], {
    uid: 'this',
    nodeSync,
    prepare,
  });
  await rig.run(3 * MINUTE);
  const [server] = rig.ours();
  const own = (labels) =>
    Object.entries(labels).filter(([key]) => !/hcloud|\.io|hetzner/.test(key));
  if (origin) {
    const inTree = { ...Object.fromEntries(own(server.labels)), 'hcloud/node-group': 'workers' };
    server.labels =
      origin === 'adopted'
        ? adoptedLabels({ cluster: 'prod', uid: 'this' }, 'workers', inTree)
        : withRecord(server.labels, undefined);
    await rig.start();
    await rig.run(MINUTE);
  }
  const metadata = () =>
    rig.kubernetes?.get(server.name).metadata ?? { labels: {}, annotations: {} };
  return Object.assign(rig, {
    server,
    async change(keys, { whileDown } = {}) {
      const pools = [{ min: count, max: count, ...keys }];
      if (whileDown) await Object.assign(rig, { plan: aPlan(pools) }).start();
      else await rig.edit(pools);
      await rig.run(MINUTE);
    },
    onServer: () => Object.fromEntries(own(server.labels)),
    onNode: () => Object.fromEntries(own(metadata().labels)),
    annotations: () => Object.fromEntries(own(metadata().annotations)),
    firewalls: () =>
      rig.simulator.project.firewalls
        .filter(({ id }) => server.firewalls.includes(id))
        .map(({ name }) => name),
    outdated: () => rig.fleet.report().pools[0].servers[0].outdated,
  });
}

describe('an added label', () => {
  const before = { labels: { a: '1' } };
  const after = { labels: { a: '1', b: '2' }, nodeLabels: { c: '3' } };

  it.each([
    [undefined, false],
    [undefined, true],
    ['format 1', false],
  ])(
    'reaches server and Node, and outdates nothing (%s, while down: %s)',
    async (origin, whileDown) => {
      const rig = await oneNode(before, { origin });
      await rig.change(after, { whileDown });
      await rig.start();
      await rig.run(MINUTE);
      expect(rig.onServer()).toEqual({ a: '1', b: '2' });
      expect(rig.onNode()).toEqual({ a: '1', b: '2', c: '3' });
      expect(rig.outdated()).toBeUndefined();
      expect(await rig.call('targetSize', GROUP)).toBe(1);
      expect(rig.kubernetes.events.filter(({ message }) => /[bc]=/.test(message))).toEqual([]);
    },
  );

  it.each(['adopted', 'format 1'])(
    'reaches a server whose launch is not known (%s)',
    async (origin) => {
      const rig = await oneNode(before, { origin });
      await rig.change(after, { whileDown: true });
      expect([rig.onServer(), rig.onNode()]).toEqual([after.labels, { a: '1', b: '2', c: '3' }]);
      expect(rig.outdated()).toBe('shape');
    },
  );

  it('outdates without Node sync', async () => {
    const rig = await oneNode(before, { nodeSync: false });
    await rig.change(after);
    expect(rig.outdated()).toBe('shape');
  });

  it.each([
    ['changed', { labels: { a: '1', b: '9' }, nodeLabels: { c: '3' } }],
    ['removed', before],
    ['changed since the launch', { ...after, labels: { a: '9', b: '2' } }],
  ])('outdates once %s, and stays as it was until that is undone', async (_, edited) => {
    const rig = await oneNode(before);
    await rig.change(after);
    await rig.change(edited);
    expect(rig.outdated()).toBe('shape');
    expect([rig.onServer(), rig.onNode()]).toEqual([after.labels, { a: '1', b: '2', c: '3' }]);
    await rig.change(after, { whileDown: true });
    expect(rig.outdated()).toBeUndefined();
  });

  it('does not come back once a person has removed it', async () => {
    const rig = await oneNode(before);
    await rig.change(after);
    rig.kubernetes.edit(rig.server.name, { metadata: { labels: { b: null } } });
    delete rig.server.labels.b;
    await rig.run(10 * MINUTE);
    expect([rig.onServer(), rig.onNode()]).toEqual([{ a: '1' }, { a: '1', c: '3' }]);
  });
});

describe('serverLabels, firewalls and nodeAnnotations', () => {
  it("follow any series of edits, and leave a person's own alone", async () => {
    const random = createRandom(1);
    const some = (keys) => [...keys].filter(() => random.chance(0.5));
    const map = () => Object.fromEntries(some('xyz').map((key) => [key, String(random.int(0, 2))]));
    const rig = await oneNode({ serverLabels: { x: '7' }, firewalls: ['a'] });
    rig.server.labels.mine = 'yes';
    rig.server.firewalls = [...rig.server.firewalls, rig.simulator.project.firewalls.at(-1).id];
    rig.kubernetes.edit(rig.server.name, { metadata: { annotations: { mine: 'yes' } } });
    for (let round = 0; round < 25; round++) {
      const pool = {
        serverLabels: map(),
        nodeAnnotations: map(),
        firewalls: some('abcdefgh').slice(0, 4),
      };
      await rig.change(pool, { whileDown: random.chance(0.3) });
      expect(rig.onServer()).toEqual({ ...pool.serverLabels, mine: 'yes' });
      expect(rig.annotations()).toEqual({ ...pool.nodeAnnotations, mine: 'yes' });
      expect(rig.firewalls()).toEqual([...pool.firewalls, 'j']);
      expect(rig.outdated()).toBeUndefined();
    }
  });

  it.each([
    ['adopted', false],
    ['format 1', true],
  ])('lose nothing that there is no record of (%s)', async (origin, whileDown) => {
    const rig = await oneNode({ serverLabels: { x: '1' }, firewalls: ['a'] }, { origin });
    await rig.change({ serverLabels: { y: '2' }, firewalls: ['b'] }, { whileDown });
    expect([rig.onServer(), rig.firewalls()]).toEqual([{ x: '1', y: '2' }, ['a', 'b']]);
    await rig.change({}, { whileDown: true });
    expect([rig.onServer(), rig.firewalls()]).toEqual([{ x: '1' }, ['a']]);
  });

  it('never leave a server without a firewall, even when all five change', async () => {
    const rig = await oneNode({ firewalls: [...'abcde'] });
    let fewest = 5;
    rig.simulator.faults.hook = () => void (fewest = Math.min(fewest, rig.server.firewalls.length));
    await rig.change({ firewalls: [...'fghij'] });
    expect([rig.firewalls(), fewest]).toEqual([[...'fghij'], 4]);
  });

  it('keep the firewalls while a name cannot be looked up', async () => {
    const rig = await oneNode({ firewalls: ['a'] });
    await rig.change({ firewalls: ['typo'] });
    expect(rig.firewalls()).toEqual(['a']);
  });

  it('follow in a pool that cannot grow', async () => {
    const rig = await oneNode({});
    await rig.change({ firewalls: ['a'], sshKeys: ['typo'] });
    expect(rig.firewalls()).toEqual(['a']);
  });

  it('cost no request while nothing differs, and two for each server that does', async () => {
    const pool = { labels: { a: '1' }, serverLabels: { x: '1' }, firewalls: ['a'] };
    const rig = await oneNode(pool, { origin: 'format 1', count: 10 });
    const requests = () =>
      ['GET', 'PUT'].map((method) => rig.simulator.count(`${method} /servers/{id}`));
    expect(requests()).toEqual([0, 0]);
    await rig.change({ ...pool, serverLabels: { x: '2' } });
    await rig.run(20 * MINUTE);
    expect(requests()).toEqual([10, 10]);
  });

  it('give up on a change that does not last', async () => {
    const rig = await oneNode({ firewalls: ['a'] });
    const attached = [...rig.server.firewalls];
    rig.simulator.faults.hook = () => void (rig.server.firewalls = [...attached]);
    await rig.change({});
    await rig.run(10 * MINUTE);
    expect(rig.simulator.count('POST /firewalls/{id}/actions/remove_from_resources')).toBe(25);
    expect(rig.messages()).toMatch(/cannot be updated.*reverting/);
  });

  it('reach the other servers when the actions of some fail, and those are named', async () => {
    const rig = await oneNode({}, { count: 6 });
    const failing = rig.ours().slice(1);
    const failure = { code: 'action_failed', message: 'Action failed' };
    rig.fetch = async (url, init) => {
      const id = JSON.parse(init.body ?? '{}').apply_to?.[0].server.id;
      if (!failing.some((each) => each.id === id)) return rig.simulator.fetch(url, init);
      const action = { id: 1, command: 'apply_firewall', status: 'error', error: failure };
      return Response.json({ actions: [action] }, { status: 201 });
    };
    await rig.change({ firewalls: ['a'] });
    expect(rig.firewalls()).toEqual(['a']);
    expect(rig.messages().match(/cannot be updated.*Action failed/g)).toHaveLength(5);
  });

  it('wait while the rate limit is low, and report a refusal', async () => {
    const rig = await oneNode({});
    rig.simulator.rateLimit.drain(rig.simulator.rateLimit.remaining - 1900);
    await rig.change({ serverLabels: { x: '1' } }, { whileDown: true });
    expect(rig.onServer()).toEqual({});
    await rig.run(6 * MINUTE);
    expect(rig.onServer()).toEqual({ x: '1' });
    rig.server.firewalls = rig.simulator.project.firewalls.slice(-5).map(({ id }) => id);
    await rig.change({ firewalls: ['a'] });
    await rig.run(5 * MINUTE);
    expect(rig.messages()).toMatch(/cannot be updated.*firewall limit/);
    expect(rig.simulator.count('POST /firewalls/{id}/actions/apply_to_resources')).toBe(1);
  });
});
