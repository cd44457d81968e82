import { expect, it } from 'vitest';
import { NodeIndex } from '../../../src/fleet/sync/node-index.ts';
import { nodeOf, startRig } from '../../support/fleet-rig.ts';

const MEBIBYTE = 1024 ** 2;
const POOL = { serverTypes: ['cx23', 'cx33'] };

async function start(count) {
  const rig = await startRig([POOL]);
  const nodes = new NodeIndex();
  rig.provider.nodeSource().setNodes(nodes);
  const template = (type) => rig.call('template', `workers/${type}/fsn1`);
  const predicted = { cx23: await template('cx23'), cx33: await template('cx33') };
  return {
    rig,
    nodes,
    servers: await rig.grow('workers/cx23/fsn1', count),
    /** Its Node shows that many MiB less than was predicted for a cx23. */
    async report(server, less, more = {}) {
      const { capacity, allocatable } = predicted.cx23;
      const memory = allocatable.memory - less * MEBIBYTE;
      const status = { ready: true, capacity, allocatable: { ...allocatable, memory, ...more } };
      nodes.add({ ...nodeOf(server), status });
      await rig.call('refresh');
    },
    shortfall: async (type, name = 'memory') =>
      (predicted[type].allocatable[name] - (await template(type)).allocatable[name]) / MEBIBYTE,
  };
}

it('is learned from a real Node, for every type of the pool, until the user-data changes', async () => {
  const { rig, servers, report, shortfall } = await start(1);
  await report(servers[0], 600, { 'ephemeral-storage': 0 });
  expect([await shortfall('cx23'), await shortfall('cx33')]).toEqual([600, 600]);
  expect(await shortfall('cx23', 'ephemeral-storage')).toBe(0);
  await rig.edit([{ ...POOL, userData: Buffer.from('#cloud-config\n') }]);
  expect(await shortfall('cx23')).toBe(0);
});

it('is not changed by a Node that once reports less', async () => {
  const { servers, report, shortfall } = await start(1);
  await report(servers[0], 600);
  await report(servers[0], 2648);
  expect([await shortfall('cx23'), await shortfall('cx33')]).toEqual([600, 600]);
});

it.each([0, 2648])(
  'is what most Nodes agreed on, also at zero, though the last one showed %i MiB less',
  async (odd) => {
    const { rig, nodes, servers, report, shortfall } = await start(3);
    for (const [i, server] of servers.entries()) await report(server, i === 2 ? odd : 600);
    for (const server of servers) {
      await rig.call('deleteNodes', 'workers/cx23/fsn1', [nodeOf(server)]);
      nodes.delete(server.name);
      await rig.idle(20_000);
      expect(await shortfall('cx23')).toBe(600);
    }
  },
);

it('is not learned from the Node of a server that was rescaled by hand', async () => {
  const { rig, servers, report, shortfall } = await start(1);
  servers[0].type = rig.simulator.project.serverTypes.find(({ name }) => name === 'cx33');
  await rig.idle(300_000);
  await report(servers[0], 0);
  expect(await shortfall('cx33')).toBe(0);
});
