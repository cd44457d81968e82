import { Leadership } from '../../autoscaler/leadership.ts';
import { viewPool } from '../../autoscaler/pool-view.ts';
import { ScaleUps } from '../../autoscaler/scale-ups.ts';
import type { PoolSnapshot } from '../../disruption/pool-snapshot.ts';
import type { ServerMachine } from '../../fleet/state/machine.ts';
import type { SimulatedCluster } from './simulated-cluster.ts';

/** Buys what the autoscaler would buy to bring each node group up to the minSize that it is shown. */
export function fillMinimum(
  { pool, nodes }: PoolSnapshot,
  cluster: SimulatedCluster,
): ServerMachine[] {
  const { state } = cluster;
  const scaleUps = new ScaleUps(state.clock, new Leadership(state.clock), () => undefined);
  const model = nodes.values().find(({ node }) => node.ready);
  const bought: ServerMachine[] = [];
  for (;;) {
    const { offering } =
      viewPool(pool, state, scaleUps, [])
        .groups.values()
        .find(({ group, targetSize }) => targetSize < group.minSize) ?? {};
    if (!offering) return bought;
    const machine = cluster.buyServer(pool, offering, model);
    state.addresses.claim(machine, pool);
    bought.push(machine);
  }
}
