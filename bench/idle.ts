// Hetzner requests while nothing happens, with 100 servers of ours among 500 others.
import { loadPlan } from '../src/operations/load-plan.ts';
import { HOUR, MINUTE } from '../src/time/clock.ts';
import { hasAutoscaler, hasInTree } from '../test/support/autoscaler.ts';
import { createRig } from '../test/support/fleet-rig.ts';
import { waitFor } from '../test/support/programs.ts';
import { seedServers, waitForNodes } from '../test/support/seeded-fleet.ts';
import { withProject } from './caller.ts';
import { figure, type Figure } from './figure.ts';
import { numberedPools, startSide, withCluster } from './providers.ts';

const POOLS = numberedPools(5, { min: 20, network: 'k8s', firewalls: ['nodes'] });
const HOURS = 24;

function seed(simulator, config: string, now?: number) {
  for (let i = 0; i < 500; i++) simulator.servers.add();
  return seedServers(simulator, config, 100, now);
}

/** Some of our requests come once an hour, so a whole day runs on a stepped clock. */
const measureOurs = (): Promise<number> =>
  withProject(POOLS, {}, async ({ config }) => {
    const rig = Object.assign(createRig([]), { plan: loadPlan(config) });
    seed(rig.simulator, config, rig.clock.now());
    await rig.start();
    const before = rig.simulator.count();
    await rig.run(HOURS * HOUR);
    return (rig.simulator.count() - before) / HOURS;
  });

/** Its requests come in rounds, so the rate is taken from the start of one to that of another. */
const measureInTree = (): Promise<number> =>
  withCluster(async (cluster) => {
    const { simulator } = cluster;
    cluster.writeConfig(POOLS);
    seed(simulator, cluster.config);
    await waitForNodes(cluster);
    await startSide('inTree', cluster);

    const before = simulator.count();
    const isFirstPage = ({ route, path }) => route === 'GET /servers' && /[?&]page=1\b/.test(path);
    const rounds = () => simulator.requests.slice(before).filter(isFirstPage);
    await waitFor('three listings', () => rounds().length >= 3, { timeout: 10 * MINUTE });
    const [first, , last] = rounds();
    const requests = simulator.requests.indexOf(last) - simulator.requests.indexOf(first);
    return (requests * HOUR) / (last.at - first.at);
  });

export async function idle(): Promise<Figure[]> {
  const ours = await measureOurs();
  const inTree = hasAutoscaler() && hasInTree() ? await measureInTree() : undefined;
  return [figure('Idle, 100 of 600 servers: requests an hour', '', { ours, inTree }, 60)];
}
