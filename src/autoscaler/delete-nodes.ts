import { FleetError, OperationCancelledError } from '../fleet/errors.ts';
import { serverIdIn } from '../fleet/provider-id.ts';
import type { Machine } from '../fleet/state/machine.ts';
import {
  findConflictingNodeName,
  type NodeRef,
  type ObservedNode,
} from '../fleet/sync/node-index.ts';
import { HetznerError } from '../hetzner/errors.ts';
import { isBeingRemoved } from '../kubernetes/node.ts';
import { poolOfGroup } from '../pools/offerings.ts';
import { waitAtMost } from '../time/clock.ts';
import { machineFor, placeholderIn } from './instance-id.ts';
import type { Session } from './leadership.ts';
import { isRealNode } from './named-nodes.ts';
import type { Provider } from './provider.ts';

interface Request {
  readonly provider: Provider;
  readonly session: Session;
  readonly groupId: string;
  /** When the call must be answered. */
  readonly deadline: number;
  /** Whether the caller has set a gRPC deadline, as the autoscaler always does. */
  readonly hasDeadline: boolean;
}

const NO_ANSWER = 'the delete request timed out, and Hetzner may still execute it';

/**
 * Resolves only when every delete would be finished after a crash. After an OK the autoscaler
 * counts the node as gone, and if it stayed, would remove a healthy one in its place. One that is
 * refused does not keep the others. Tested in termination.test.ts.
 */
export async function deleteNodes(request: Request, nodes: readonly NodeRef[]): Promise<void> {
  const { groups, fleet, scaleUps } = request.provider;
  const machines = groups.view(request.groupId)?.machines ?? [];
  const unknown = nodes.find(({ providerID: id }) => !serverIdIn(id) && !placeholderIn(id));
  if (unknown) {
    const { name, providerID } = unknown;
    const message = `node "${name}" with providerID "${providerID}" is not a Hetzner Cloud server`;
    throw new FleetError('invalid', message);
  }
  // The autoscaler deletes an instance without a Node only when it backs the group off.
  if (!nodes.every(isRealNode)) scaleUps.noteAbandoned(machines, request.groupId);
  // After it has deleted unregistered servers, it may scale their group up in the same loop.
  const isUnregistered = nodes.every((node) => !isRealNode(node) && serverIdIn(node.providerID));
  if (!isUnregistered) request.session.listedLimits.delete(request.groupId);

  const { clock, store } = fleet.state;
  const refusals = new Map<Machine, string>();
  const deleting = nodes.map(async (node) => {
    // A server that we do not know has vanished, or was never ours. Either way, nothing is sent.
    const machine = machineFor(node.providerID, store);
    if (!machine) return;
    refusals.set(machine, NO_ANSWER);
    try {
      await deleteMachine(machine, node, request);
      refusals.delete(machine);
    } catch (error) {
      if (error instanceof OperationCancelledError) return;
      if (!(error instanceof FleetError || error instanceof HetznerError)) throw error;
      refusals.set(machine, error.message);
    }
  });
  const timeLeft = request.deadline - clock.monotonic();
  await waitAtMost(
    clock,
    timeLeft,
    fleet.tasks.run('A delete', () => Promise.all(deleting), nodes),
  );
  if (refusals.size === 0) return;
  for (const [{ name, pool }, why] of refusals) {
    if (why !== NO_ANSWER) continue;
    request.provider.log.warn({ pool, server: name }, `Refused a delete: ${why}`);
    fleet.events.emit('failure', { pool, cause: 'delete_refused' });
  }
  const reasons = [...refusals].map(([{ name }, why]) => `server ${name} is not deleted: ${why}`);
  throw new FleetError('refused', reasons.join('; '));
}

async function deleteMachine(machine: Machine, node: NodeRef, request: Request): Promise<void> {
  const { launcher, registration, termination, state } = request.provider.fleet;
  const pool = poolOfGroup(request.groupId);
  if (machine.pool !== pool) {
    throw new FleetError('refused', `it is in pool "${machine.pool}", not "${pool}"`);
  }
  // Only the create's reply can say whether there is a server to delete.
  if (machine.phase.name === 'creating') await launcher.settled((each) => each === machine);
  if (!machine.server) {
    state.store.remove(machine);
    return;
  }
  const { session, deadline } = request;
  if (!isRealNode(node)) return registration.giveUp(machine, session, deadline);
  const ownName = findConflictingNodeName(node, machine.server, state.nodeOf);
  if (ownName) throw new FleetError('refused', `its Node is ${ownName}, not ${node.name}`);
  const reason = isManualDelete(state.nodeOf(machine.server), request) ? 'manual' : 'requested';
  // The autoscaler may have chosen the drained Node just before the rebuild deleted it.
  if (reason === 'requested' && machine.stored.rebuild)
    throw new FleetError('refused', 'it is being rebuilt');
  await termination.terminate(machine, reason, session, deadline);
}

/** An autoscaler that has reconnected can call DeleteNodes before the Refresh that identifies it. */
function isManualDelete(
  node: ObservedNode | undefined,
  { session, hasDeadline }: Request,
): boolean {
  if (session.isAutoscaler) return false;
  return node?.status ? !isBeingRemoved(node.status) : !hasDeadline;
}
