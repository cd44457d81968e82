import { describe, expect, it } from 'vitest';
import { startServing } from '../support/serving.ts';

/** A running server, and the calls that an autoscaler makes about it. */
async function start() {
  const serving = await startServing({ web: {} });
  await serving.increase('web');
  const { id, name } = await serving.loopUntil('a server', () => serving.servers.all()[0]);
  const standIn = { name: `hcloud://${id}`, providerID: `hcloud://${id}` };
  return {
    serving,
    name,
    async loop(...nodes) {
      await serving.call('Refresh');
      for (const node of [...nodes, standIn]) await serving.call('NodeGroupForNode', { node });
    },
    remove: () => serving.call('NodeGroupDeleteNodes', { id: 'web', nodes: [standIn] }),
  };
}

describe('a server that the autoscaler takes for unregistered', () => {
  it('is kept while a Node has its name, across a restart, and goes once the Node has', async () => {
    const { serving, name, loop, remove } = await start();
    const node = { name, providerID: '' };
    await loop(node);
    await expect(remove()).rejects.toThrow('it has a Node');

    await serving.restart();
    await expect(remove()).rejects.toThrow('it may have a Node');
    for (let i = 0; i < 3; i++) {
      await loop(node);
      await expect(remove()).rejects.toThrow('it has a Node');
    }
    expect(serving.simulator.count('DELETE /servers/{id}')).toBe(0);

    await loop();
    await loop();
    await remove();
    await serving.loopUntil('the delete', () => serving.names().length === 0);
  });
});
