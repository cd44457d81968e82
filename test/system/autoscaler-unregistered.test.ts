import { expect } from 'vitest';
import { it } from '../support/autoscaler-test.ts';
import { freePort, waitFor } from '../support/programs.ts';

for (const nodeSync of [true, false]) {
  it(`keeps working Nodes without a providerID across a restart (Node sync: ${nodeSync})`, async ({
    cluster,
  }) => {
    cluster.nodes.providerID = () => undefined;
    cluster.writeConfig({ workers: { max: 2 } });
    await cluster.addPods(2);
    const args = ['--listen', `127.0.0.1:${await freePort()}`];
    const options = { args, ...(!nodeSync && { env: {} }) };
    const first = await cluster.startProvider(options);
    const autoscaler = await cluster.startAutoscaler(first, ['--max-node-provision-time=20s']);
    const refusals = () => autoscaler.logs().match(/is not deleted/g)?.length ?? 0;
    await cluster.waitUntilScheduled();
    await waitFor('a refused delete', refusals);

    await first.stop('SIGKILL');
    await cluster.startProvider(options);
    const before = refusals();
    const deletes = () => cluster.simulator.count('DELETE /servers/{id}');
    await waitFor('more requests to delete', () => refusals() > before + 6 || deletes() > 0);
    expect(deletes()).toBe(0);
    expect(cluster.bought()).toEqual({ 'workers cx23 fsn1': 2 });
  });
}
