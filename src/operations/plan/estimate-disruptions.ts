// Without Kubernetes no pod is known, so each candidate is taken to get one replacement, or a rebuild.
import { findMethod } from '../../disruption/methods/index.ts';
import type { DisruptionCommand } from '../../disruption/types.ts';
import { findNodeBlocker } from '../../disruption/validate.ts';
import { openOfferings } from '../../fleet/capacity/stock.ts';
import { isWorthRebuilding } from '../../fleet/state/rebuilds.ts';
import { createOutcome, type DisruptionOutcome } from './simulate-disruptions.ts';
import type { SimulatedCluster } from './simulated-cluster.ts';

export function estimateDisruptions(cluster: SimulatedCluster): DisruptionOutcome {
  const { state } = cluster;
  const outcome = createOutcome();
  for (const snapshot of cluster.read().pools) {
    const { pool } = snapshot;
    const open = pool.resolved.problems.length > 0 ? [] : openOfferings(pool, state);
    for (const [machine, candidate] of snapshot.nodes) {
      const method = findMethod(candidate, snapshot, state);
      if (!method || method.needsPodsToConfirm) continue;
      const { reason } = method;
      const local = open.filter(({ location }) => location === machine.spec.location);
      const offering =
        local.find(({ serverType }) => serverType === machine.spec.serverType) ??
        local[0] ??
        open[0];
      const blocker = findNodeBlocker(candidate, reason);
      const isRebuild = isWorthRebuilding(candidate.machine, pool, state);
      if (blocker || !(offering ?? isRebuild)) {
        const detail = `pool ${pool.name} can buy no server`;
        outcome.blocked.set(machine, { reason, detail, ...blocker });
        continue;
      }
      const command: DisruptionCommand = {
        reason,
        pool,
        candidates: [candidate],
        replacements: offering && !isRebuild ? [{ kind: 'purchase', offering }] : [],
        isRebuild,
      };
      const { purchases } = cluster.applyCommand(command, () => undefined);
      outcome.commands.push({
        command,
        purchases,
        awaitedPodCount: 0,
        duration: 0,
        isVoluntary: method.isVoluntary,
      });
    }
  }
  return outcome;
}
