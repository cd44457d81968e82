// Takes a drained server through its rebuild. Its memory holds timers only, so a new leader carries on.
import type { FleetState } from '../fleet/context.ts';
import { BACKOFFS, DURATIONS } from '../fleet/durations.ts';
import { LaunchError, OperationCancelledError } from '../fleet/errors.ts';
import { NodeInUseError, isWorkloadPod } from '../fleet/lifecycle/delete-guard.ts';
import type { ServerMachine } from '../fleet/state/machine.ts';
import { findRebuildOffering, needsNewServer } from '../fleet/state/rebuilds.ts';
import type { ReplacementReason } from '../fleet/state/replacement.ts';
import { hashLaunch } from '../fleet/stored-labels.ts';
import { KubernetesError } from '../kubernetes/errors.ts';
import type { ClusterNode } from '../kubernetes/node.ts';
import type { ClusterPod } from '../kubernetes/objects/pod.ts';
import { cordonPatch } from '../nodes/cordon.ts';
import { readMarks } from '../nodes/marks.ts';
import { hasPassedProbation, hashLaunchSettings, isLaunchProven } from './budget.ts';
import type { WriteContext } from './command-writer.ts';
import { hasReturned } from './drain.ts';
import type { PoolSnapshot } from './pool-snapshot.ts';
import { hasJoined, type ActiveRebuild } from './rebuild-status.ts';
import type { Progress } from './types.ts';

const RETRY_ACTION = "To try again now, set the server's label hcloud-pools/rebuild to accepted";

export const REBUILDING: Progress = { step: 'rebuilding', detail: 'it is being rebuilt in place' };

interface Timer {
  /** The step that `dueAt` is for. */
  readonly step: string;
  readonly dueAt: number;
  /** Of the last attempt. */
  readonly error?: string;
}

/** Ends a command whose candidate has just been verified as drained. */
export async function beginRebuild(
  machine: ServerMachine,
  reason: ReplacementReason,
  context: WriteContext,
): Promise<void> {
  const { fleet } = context;
  // Only the deletion of a dead Node makes Kubernetes detach its volumes.
  if (!machine.dead && (await fleet.reread(machine)) && machine.server.volumes.length > 0)
    throw new Error(`volume ${machine.server.volumes.join(', ')} is still attached to its server`);
  await fleet.rebuilder.accept(machine, reason);
  await deleteDrainedNode(machine, context).catch(async (error: unknown) => {
    // After any other error the Node may be gone, and the rebuild has to go on.
    const isRefused =
      error instanceof LaunchError ||
      error instanceof NodeInUseError ||
      (error instanceof KubernetesError && error.status === 403);
    if (isRefused) await fleet.rebuilder.cancel(machine, error.message);
    throw error;
  });
}

/** Decides on live reads. Rejects with NodeInUseError if the Node has to stay. */
async function deleteDrainedNode(machine: ServerMachine, context: WriteContext): Promise<void> {
  const { fleet, kubernetes } = context;
  const { rebuilder, state } = fleet;
  const name = state.nodeOf(machine.server)?.name ?? machine.name;
  const [node] = await kubernetes.listNodes(undefined, name);
  if (!node) return;
  const pool = state.pools.get(machine.pool);
  if (!pool || !findRebuildOffering(machine, pool) || machine.server.protection.delete)
    throw new NodeInUseError('its server can no longer be rebuilt');
  await rebuilder.issueJoinToken(machine);
  const { drain } = readMarks(node.annotations);
  const isDrained = node.cordoned && drain?.verifiedAt !== undefined;
  const pods = node.ready ? await kubernetes.listNodePods(name) : [];
  // As `isRecurring`, without a view of the cluster.
  const mayStay = (pod: ClusterPod): boolean =>
    (pod.hasPresetNodeName && pod.controller !== undefined) ||
    (drain !== undefined && hasReturned(pod, drain));
  const hasNewPod = pods.some((pod) => isWorkloadPod(pod) && !mayStay(pod));
  // A Node without a providerID has the cloud controller's taint, and needs no drain.
  if ((!isDrained && node.providerID !== '') || hasNewPod)
    throw new NodeInUseError(`its Node ${name} is in service again`);
  await deleteNode(node, context);
}

/** The chart's admission policy allows it only for a Node with a drain mark. */
async function deleteNode(node: ClusterNode, context: WriteContext): Promise<void> {
  const { fleet, kubernetes, owner, writer } = context;
  if (!readMarks(node.annotations).drain)
    await writer.patchNode(
      node,
      cordonPatch(node, { owner, evictAt: fleet.state.getRemoteDate() }),
    );
  writer.requireLeadership();
  await kubernetes.deleteNode(node);
}

/** After a failed rebuild. A dead node gets one, unless an unproven edit may be the cause of the failure. */
function isUnrecoverable(
  machine: ServerMachine,
  snapshot: PoolSnapshot,
  state: FleetState,
): boolean {
  const { server, stored } = machine;
  const { pool } = snapshot;
  if (!stored.replacesDeadNode || state.nodeOf(server)) return false;
  const launch = hashLaunch(pool.revision, findRebuildOffering(machine, pool)?.image.id);
  return launch === stored.replacedLaunch || isLaunchProven(snapshot, state);
}

export class RebuildExecutor {
  readonly #timers = new WeakMap<ServerMachine, Timer>();
  readonly #context: WriteContext;

  constructor(context: WriteContext) {
    this.#context = context;
  }

  /** Starts the steps that are due, and waits for none of them. */
  advance(pools: readonly PoolSnapshot[]): void {
    const { fleet } = this.#context;
    for (const snapshot of pools) {
      for (const rebuild of snapshot.rebuilds) {
        const { machine, stored } = rebuild;
        const timer = this.#timers.get(machine);
        if (timer?.step === stored.step && fleet.state.clock.monotonic() < timer.dueAt) continue;
        void fleet.tasks.run(`Rebuilding ${machine.name}`, () => this.#run(rebuild, snapshot));
      }
    }
  }

  /** Undefined once the server is in service again. */
  getProgress({ machine, stored, status }: ActiveRebuild): Progress | undefined {
    if (status === 'joined' || status === 'superseded') return undefined;
    const error = this.#timers.get(machine)?.error;
    if (error) return { step: 'blocked', detail: `its rebuild cannot continue: ${error}` };
    if (stored.step === 'failed') {
      return {
        step: 'blocked',
        detail: 'Hetzner failed to rebuild it',
        action: `See the provider's log. ${RETRY_ACTION}`,
        retryAt: stored.since + BACKOFFS.replacement.first,
      };
    }
    if (stored.step !== 'booting') return REBUILDING;
    if (status === 'running')
      return { step: 'launching', detail: 'it is rebuilt, and its new Node must stay Ready' };
    return {
      step: 'blocked',
      detail: 'it is rebuilt, but has no Node that takes pods',
      action: `Fix or undo the edit. ${RETRY_ACTION}`,
    };
  }

  async #run(rebuild: ActiveRebuild, snapshot: PoolSnapshot): Promise<void> {
    const { clock } = this.#context.fleet.state;
    const { machine, stored } = rebuild;
    const requeueAfter = (delayMs: number, error?: string): void =>
      void this.#timers.set(machine, {
        step: stored.step,
        dueAt: clock.monotonic() + delayMs,
        error,
      });
    try {
      requeueAfter(await this.#step(rebuild, snapshot));
    } catch (error) {
      if (error instanceof OperationCancelledError) requeueAfter(DURATIONS.evictionRetry);
      else requeueAfter(DURATIONS.rebuildRetry, (error as Error).message);
      throw error;
    }
  }

  /** Resolves to the delay until the same step is due again. */
  async #step(rebuild: ActiveRebuild, snapshot: PoolSnapshot): Promise<number> {
    const { fleet, writer } = this.#context;
    const { rebuilder, state } = fleet;
    const { machine, stored } = rebuild;
    if (stored.step === 'accepted') await this.#send(rebuild, snapshot);
    else if (stored.step === 'requested') {
      const node = writer.getNode(state.nodeOf(machine.server)?.name ?? '');
      const outcome = await rebuilder.poll(machine);
      if (outcome === 'unsent') await this.#send(rebuild, snapshot);
      // No kubelet runs during the action, so the old one registered this Node before the power-off.
      if (outcome === 'running' && node) await deleteNode(node, this.#context);
      const elapsed = state.getRemoteDate() - stored.since;
      return Math.min(Math.max(DURATIONS.rebuildPoll, elapsed / 4), DURATIONS.pauseAfterFailure);
    } else {
      const poolNode = snapshot.nodes.get(machine);
      if (!poolNode) await this.#recover(rebuild, snapshot);
      else if (hasJoined(poolNode, state) && hasPassedProbation(poolNode, state))
        await rebuilder.finish(machine);
    }
    return 0;
  }

  async #send({ machine, stored }: ActiveRebuild, { pool }: PoolSnapshot): Promise<void> {
    const { fleet, kubernetes } = this.#context;
    try {
      // `stored` may come from a stale listing.
      if (!(await fleet.reread(machine)) || machine.stored.rebuild?.step !== stored.step) return;
      await deleteDrainedNode(machine, this.#context);
      if (needsNewServer(machine, pool)) await fleet.termination.terminate(machine, 'unregistered');
      else await fleet.rebuilder.send(machine, kubernetes, hashLaunchSettings);
    } catch (error) {
      if (!(error instanceof NodeInUseError)) throw error;
      await fleet.rebuilder.cancel(machine, error.message);
    }
  }

  /** For a server that has no usable Node after its request has ended. */
  async #recover(
    { machine, stored, status }: ActiveRebuild,
    snapshot: PoolSnapshot,
  ): Promise<void> {
    const { pool } = snapshot;
    const { rebuilder, state, termination } = this.#context.fleet;
    const elapsed = state.getRemoteDate() - stored.since;
    const isEdited =
      stored.launchSettings !== hashLaunchSettings(pool) || needsNewServer(machine, pool);
    if (stored.step === 'booting' && status === 'running' && elapsed < DURATIONS.longestBoot)
      return;
    if (isEdited) await rebuilder.accept(machine, stored.reason);
    else if (status !== 'failed') return;
    else if (isUnrecoverable(machine, snapshot, state))
      await termination.terminate(machine, 'unregistered');
    else if (stored.step === 'failed' && elapsed >= BACKOFFS.replacement.first)
      await rebuilder.accept(machine, stored.reason);
  }
}
