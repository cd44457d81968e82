import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { hasAutoscaler } from '../support/autoscaler.ts';
import { startCluster } from '../support/cluster.ts';
import { CONTROL_PLANE_PROGRAMS } from '../support/control-plane.ts';
import { hasPrograms, waitFor } from '../support/programs.ts';
import { seedServers, waitForNodes } from '../support/seeded-fleet.ts';

const NODES = 12;
const PROVISION_SECONDS = 20;

it.runIf(hasAutoscaler() && hasPrograms(...CONTROL_PLANE_PROGRAMS))(
  'a standby that has waited longer than the provision time takes over without deleting a node',
  async () => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    const autoscaling = { maxNodeProvisionTime: `${PROVISION_SECONDS}s` };
    cluster.writeConfig({
      other: { location: ['fsn1', 'nbg1', 'hel1'], taints: ['x=y:NoSchedule'] },
      workers: { min: NODES, autoscaling },
    });
    // Without Node sync, only the autoscaler's calls tell a provider which servers have Nodes.
    const startProvider = () => cluster.startProvider({ env: {} });
    const leader = await cluster.startAutoscaler({
      provider: (await startProvider()).address,
      args: ['--scan-interval=1s', '--enforce-node-group-min-size'],
    });
    await waitFor('the minimum', async () => (await cluster.listNodes()).length === NODES);
    const standby = await startProvider();
    await sleep((PROVISION_SECONDS + 5) * 1000);

    await leader.stop('SIGKILL');
    // A slow listing and a pending pod make its first loop overlap its first read of instances.
    cluster.simulator.latency = 300;
    await cluster.addPods(1, { requests: { cpu: '100' } });
    const successor = await cluster.startAutoscaler({
      provider: standby.address,
      args: ['--frequent-loops-enabled'],
    });
    await successor.waitForLoops(2);

    expect(standby.logs()).not.toContain('has no Node');
    expect(cluster.simulator.count('DELETE /servers/{id}')).toBe(0);
  },
);

it.runIf(hasAutoscaler())(
  'in a large fleet, a new leader is refused no call, buys what is needed, and deletes nothing',
  async () => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    cluster.writeConfig({ workers: { max: 2000 } });
    seedServers(cluster.simulator, cluster.config, 1100);
    cluster.writeConfig({ workers: { max: 2000 }, empty: { labels: ['empty'] } });
    await waitForNodes(cluster);
    const standby = await cluster.startProvider();
    await sleep(6000);

    cluster.simulator.latency = 300;
    // A pending pod starts the first loop at once, while the listing is on its way.
    await cluster.addPods(2, { nodeSelector: { empty: '' } });
    const leader = await cluster.startAutoscaler({
      provider: standby.address,
      args: ['--frequent-loops-enabled'],
    });
    await leader.waitFor('a server', () => cluster.bought()['empty cx23 fsn1']);
    await leader.waitForLoops(3);

    const metrics = await (await fetch(`http://${standby.metricsAddress}/metrics`)).text();
    expect(metrics).not.toContain('code="UNAVAILABLE"');
    expect(cluster.bought()['empty cx23 fsn1']).toBe(2);
    expect(cluster.simulator.count('DELETE /servers/{id}')).toBe(0);
  },
);
