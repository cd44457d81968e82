import type { ClusterPod } from '../kubernetes/objects/pod.ts';
import { createSuccessor, formatPodName } from '../scheduling/pod-info.ts';
import { checkFit, schedulePendingPods } from '../scheduling/simulate.ts';
import type { Snapshot } from './baseline.ts';
import type { PlanningContext } from './planning-context.ts';
import { listMovablePods, simulateDrain } from './simulate-drain.ts';
import { closeCandidate } from './simulated-nodes.ts';
import { blockOn, type Deferral, type DisruptionCommand } from './types.ts';

/** Present unless the scheduler will place every pod of the candidates, after the pending pods. */
export function simulateCommand(
  command: DisruptionCommand,
  context: PlanningContext,
): Deferral | undefined {
  const { view, reservations } = context;
  // A dead node's pods have stopped already, and lose nothing by waiting for capacity.
  const working = command.candidates.filter(({ machine }) => !machine.dead);
  const pods = working.flatMap((candidate) => listMovablePods(candidate, view));
  if (pods.length === 0) return undefined;

  const snapshot = context.forkSnapshot();
  const names = reservations.addReplacements(snapshot, command);
  const [competitor] = schedulePendingPods(snapshot).keys();
  for (const candidate of command.candidates) closeCandidate(snapshot, candidate);
  const hasSpareCapacity = competitor && canPlaceOn(snapshot.fork(), pods, names);
  const { blocker } = simulateDrain(snapshot, pods, view, names);
  if (!competitor) return blocker && blockOn(blocker);
  // Once a pending pod runs on the replacement, a rollback can no longer give the server back.
  if (hasSpareCapacity && !blocker) return undefined;
  return blockOn({
    detail: `the pending pod ${formatPodName(competitor)} would take its replacement`,
    action: "If that pod stays pending, raise the pool's max",
  });
}

/** Whether these Nodes hold the pods without the rest of the cluster. It changes `snapshot`. */
function canPlaceOn(
  snapshot: Snapshot,
  pods: readonly ClusterPod[],
  nodeNames: readonly string[],
): boolean {
  return pods.every((pod) => {
    const successor = createSuccessor(pod);
    snapshot.removePod(pod);
    const nodeName = nodeNames.find(
      (name) => snapshot.getNode(name) && checkFit(snapshot, successor, name).length === 0,
    );
    if (nodeName) snapshot.addPod(successor, nodeName);
    return nodeName !== undefined;
  });
}
