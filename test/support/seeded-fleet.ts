import { loadPlan } from '../../src/operations/load-plan.ts';
import { launchLabels, revisionOf } from '../../src/fleet/stored-labels.ts';
import { offeringsOf } from '../../src/pools/offerings.ts';
import { lookUp } from '../../src/simulator/project.ts';
import { SECOND } from '../../src/time/clock.ts';
import { waitFor } from './programs.ts';

/** Running servers, as either provider would have left them, spread over the config's pools. */
export function seedServers(simulator, config: string, count: number, now = Date.now()) {
  const plan = loadPlan(config);
  return Array.from({ length: count }, (_, i) => {
    const poolPlan = plan.pools[i % plan.pools.length];
    const { pool, userData } = poolPlan;
    const server = simulator.servers.add({
      type: offeringsOf(pool)[0].serverType,
      location: pool.locations[0],
      labels: launchLabels(plan.config, poolPlan, revisionOf(pool)),
      created: now - 3600 * SECOND,
      firewalls: pool.firewalls.map((name) => lookUp(simulator.project.firewalls, name).id),
      userData,
    });
    server.image = simulator.project.images.find(({ name }) => name === pool.image.amd64);
    return server;
  });
}

/** Waits until every server is a Ready Node, and then frees the CPU that watching them takes. */
export async function waitForNodes(cluster) {
  const isSettled = async () => {
    const ready = (await cluster.listNodes()).filter(({ spec }) => !spec.taints);
    return ready.length === cluster.simulator.servers.all().filter(cluster.nodes.joins).length;
  };
  await waitFor('the Nodes', isSettled, { timeout: 600 * SECOND, interval: 2 * SECOND });
  await cluster.nodes.stop();
}
