// The autoscaler removes its taints when it restarts, and a person can uncordon a Node. A Node that
// was drained when its delete was accepted can therefore run pods again by the time it is sent.
import type { RequestOptions } from '../../hetzner/transport.ts';
import type { Kubernetes } from '../../kubernetes/contract.ts';
import { isBeingRemoved } from '../../kubernetes/node.ts';
import type { ClusterPod } from '../../kubernetes/objects/pod.ts';
import { formatPodName } from '../../scheduling/pod-info.ts';
import type { Context } from '../context.ts';
import { DURATIONS } from '../durations.ts';
import { FleetError, OperationCancelledError } from '../errors.ts';
import type { Requester, ServerMachine } from '../state/machine.ts';
import { NodeIndex, type ObservedNode } from '../sync/node-index.ts';

export const NODE_UNREADABLE = 'its Node cannot be read from Kubernetes';

export type NodeReader = Pick<Kubernetes, 'listNodes' | 'listNodePods'>;

export class NodeInUseError extends FleetError {
  constructor(message: string) {
    super('refused', message);
  }
}

/** Checks that a server's Node is still out of service when its delete is sent. */
export class DeleteGuard {
  /** Undefined without Node sync. */
  nodeReader?: NodeReader;
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
  }

  /**
   * Returns `options` for a delete request that is sent only while the check is fresh. `checkedAt`
   * is when the caller saw the Node drained, and `requester` is who was told that the delete is
   * accepted. Rejects with NodeInUseError, as the request can, if the delete must be cancelled.
   */
  async guardRequest(
    machine: ServerMachine,
    options: RequestOptions,
    checkedAt: number,
    requester?: Requester,
  ): Promise<RequestOptions> {
    const { clock, nodeOf } = this.context;
    const isExpired = (time: number): boolean => clock.monotonic() - time > DURATIONS.nodeCheck;
    const wasUnschedulable = isUnschedulable(nodeOf(machine.server));
    if (isExpired(checkedAt)) {
      if (this.nodeReader) await this.#assertDrained(machine, this.nodeReader);
      else this.#assertTaintKept(machine, requester);
      checkedAt = clock.monotonic();
    }
    return {
      // The check would expire in the rate limit's queue. The preceding GET has waited there.
      isUrgent: true,
      beforeSend() {
        options.beforeSend?.();
        const node = nodeOf(machine.server);
        if (wasUnschedulable && node?.status && !isUnschedulable(node)) {
          throw createSchedulableError(node);
        }
        if (isExpired(checkedAt)) throw new OperationCancelledError();
      },
    };
  }

  /** Reads from the API server, since the informer's cache can be stale or not yet synced. */
  async #assertDrained(machine: ServerMachine, reader: NodeReader): Promise<void> {
    const rethrow = (error: unknown): never => {
      const { pool, name } = machine;
      this.context.log.warn(
        { pool, server: name },
        `Delete postponed: ${(error as Error).message}`,
      );
      throw new FleetError('unavailable', NODE_UNREADABLE);
    };
    const nodes = new NodeIndex();
    // Only if no Node is known for the server are all of them listed.
    const knownName = this.context.nodeOf(machine.server)?.name;
    for (const status of await reader.listNodes(undefined, knownName).catch(rethrow)) {
      nodes.add({ name: status.name, providerID: status.providerID, status });
    }
    const node = nodes.nodeOf(machine.server);
    if (!node) return;
    // Pods on a Node that is not Ready never finish terminating, so they do not count.
    if (!node.status?.ready && (machine.dead || isUnschedulable(node))) return;
    if (!isUnschedulable(node)) throw createSchedulableError(node);
    const pod = (await reader.listNodePods(node.name).catch(rethrow)).find(isWorkloadPod);
    if (pod) throw new NodeInUseError(`its Node ${node.name} runs the pod ${formatPodName(pod)}`);
  }

  /** Without Node sync, only an unbroken connection shows that the autoscaler has not restarted. */
  #assertTaintKept(machine: ServerMachine, requester?: Requester): void {
    if (requester?.isRequestActive()) return;
    const node = this.context.nodeOf(machine.server);
    if (node) {
      const cause = 'the autoscaler may have restarted and removed its taint';
      throw new NodeInUseError(`its Node ${node.name} may be in use, since ${cause}`);
    }
    // The Node may exist until the autoscaler has named all Nodes.
    if (machine.nodelessSince === undefined) throw new OperationCancelledError();
  }
}

function isUnschedulable(node: ObservedNode | undefined): boolean {
  return node?.status?.cordoned === true || isBeingRemoved(node?.status);
}

export function isWorkloadPod(pod: ClusterPod): boolean {
  // An operator puts a Node-bound pod back after every eviction.
  const isNodeBound =
    pod.hasPresetNodeName && pod.controller !== undefined && !pod.runsToCompletion;
  return !pod.isDaemon && !pod.isPlaceholder && !isNodeBound;
}

function createSchedulableError({ name }: ObservedNode): NodeInUseError {
  return new NodeInUseError(`its Node ${name} is neither cordoned nor tainted for deletion`);
}
