import { hashLaunchSettings } from '../../disruption/budget.ts';
import type { ActiveRebuild } from '../../disruption/rebuild-status.ts';
import { isSchedulable } from '../../disruption/simulated-nodes.ts';
import { isAwaitingRebuild, isBooting } from '../../fleet/state/machine.ts';
import { withRebuild } from '../../fleet/stored-rebuild.ts';
import type { SimulatedCluster } from './simulated-cluster.ts';
import { editServer } from './simulated-servers.ts';

/**
 * Lets the servers that are booting or being rebuilt join. Returns the rebuilds whose request is
 * still to be sent.
 */
export function finishLaunches(cluster: SimulatedCluster): ActiveRebuild[] {
  const { state } = cluster;
  const resumed: ActiveRebuild[] = [];
  for (const { pool, nodes, rebuilds } of cluster.read().pools) {
    const model = nodes.values().find(({ node }) => isSchedulable(node, state));
    const joining = new Set(
      [...state.store.ofPool(pool.name)].filter(
        (machine) => isBooting(machine, state.clock.monotonic()) && !isAwaitingRebuild(machine),
      ),
    );
    for (const rebuild of rebuilds) {
      const { machine, stored, status } = rebuild;
      // An edit has a failed rebuild repeated.
      const isDue =
        status === 'failed'
          ? stored.launchSettings !== hashLaunchSettings(pool)
          : status === 'running' && isAwaitingRebuild(machine);
      if (isDue) {
        if (cluster.rebuildNode(machine, pool, model)) resumed.push(rebuild);
      } else if (status === 'running' || status === 'joined') {
        editServer(machine, { labels: withRebuild(machine.server.labels, undefined) }, state);
        if (machine.phase.name !== 'ready') joining.add(machine);
      }
    }
    for (const machine of joining) {
      const { serverType, location } = machine.spec;
      const offering = pool.resolved.offerings.find(
        (each) => each.serverType === serverType && each.location === location,
      );
      if (machine.server && offering) cluster.joinNode(machine, pool, offering, model);
    }
  }
  return resumed;
}
