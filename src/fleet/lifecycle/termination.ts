import type { RequestOptions } from '../../hetzner/transport.ts';
import { HetznerError, isKind } from '../../hetzner/errors.ts';
import { backoffDelay } from '../../time/retry.ts';
import { isAlive } from '../capacity/minimum.ts';
import { getSurplusByLocation } from '../capacity/spread.ts';
import { whileLeading, type Context } from '../context.ts';
import { BACKOFFS, DURATIONS } from '../durations.ts';
import { FleetError, OperationCancelledError } from '../errors.ts';
import { isBuilding, type Machine, type Requester, type ServerMachine } from '../state/machine.ts';
import { countOnce } from '../state/replacements.ts';
import { withTermination, type TerminationReason } from '../stored-labels.ts';
import { rereadServer, writeLabels } from '../sync/server.ts';
import { DeleteGuard, NodeInUseError, type NodeReader } from './delete-guard.ts';
import { addressAtRisk } from './primary-ips.ts';

export const PROTECTED = 'it is protected from deletion';
const ROUNDS_WITHOUT_LEADER = 3;

/**
 * Deletes servers. A delete counts as accepted once Hetzner has it, or once the server has our
 * mark, so that whichever process leads next finishes it.
 */
export class Termination {
  /** Machines whose delete is being sent, which no longer count toward their pool's min. */
  readonly #sending = new Set<Machine>();
  /** Machines that may have our mark although their delete was refused. */
  readonly #refused = new WeakSet<Machine>();
  /** Who was last told that the machine's delete is accepted. */
  readonly #requesters = new WeakMap<Machine, Requester | undefined>();
  readonly #guard: DeleteGuard;
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
    this.#guard = new DeleteGuard(context);
  }

  setNodeReader(nodeReader: NodeReader): void {
    this.#guard.nodeReader = nodeReader;
  }

  /**
   * Resolves when the delete is accepted, and rejects when it is not. `deadline` is when a waiting
   * caller is told that it is refused. Until then, its requests go ahead of others. With reason
   * `requested`, the Node must be drained, and stay cordoned or tainted by the autoscaler.
   */
  async terminate(
    machine: ServerMachine,
    reason: TerminationReason,
    requester?: Requester,
    deadline = Infinity,
  ): Promise<void> {
    const { clock } = this.context;
    const options = this.#options(machine, reason, requester, deadline);
    const calledAt = clock.monotonic();
    // If this call is refused, the autoscaler removes its taint although it stays connected.
    this.#requesters.delete(machine);
    if (reason !== 'unregistered') this.#requireSurplus(machine);
    // A disruption has no requester, and has chosen its replacement's location already.
    if (reason === 'requested' && requester) this.#requireLocationSurplus(machine);
    this.#refuseKnownFailure(machine);
    this.#sending.add(machine);
    try {
      if (!(await rereadServer(machine, this.context, options))) return;
      if (machine.phase.name === 'deleting' && !this.#refused.has(machine)) {
        const isOverride = reason === 'manual' && machine.stored.termination;
        if (isOverride) await this.#mark(machine, reason, options);
      } else {
        this.#refuseKnownFailure(machine);
        await this.#delete(machine, reason, options, calledAt).catch(async (error: unknown) => {
          if (!isKind(error, 'transient')) throw error;
          this.#refused.add(machine);
          await this.#mark(machine, reason, options);
        });
      }
      if (clock.monotonic() > deadline) return;
      this.#requesters.set(machine, requester);
      this.#refused.delete(machine);
      this.#finishInBackground(machine, reason, requester);
    } catch (error) {
      const isLasting = error instanceof HetznerError && error.kind !== 'transient';
      if (isLasting) this.#noteFailure(machine, error.message);
      throw error;
    } finally {
      this.#sending.delete(machine);
      if (this.#refused.has(machine)) this.#finishInBackground(machine, undefined, requester);
    }
  }

  /** Takes up the deletes that an earlier process, or a person, has begun. */
  resume(): void {
    const { store } = this.context;
    for (const machine of store.servers()) {
      if (machine.phase.name === 'deleting' && store.ownership(machine) === 'ours') {
        this.#finishInBackground(machine);
      }
    }
  }

  /** The autoscaler asks again in every loop, which must not cost requests each time. */
  #refuseKnownFailure(machine: ServerMachine): void {
    const { server, deleteFailure: failure, phase } = machine;
    if (server.protection.delete) {
      if (failure?.cause !== PROTECTED) this.#noteFailure(machine, PROTECTED);
      throw new FleetError('refused', PROTECTED);
    }
    const isRecent =
      failure && this.context.clock.monotonic() - failure.at < DURATIONS.pauseAfterFailure;
    if (isRecent && phase.name !== 'deleting') throw new FleetError('refused', failure.cause);
  }

  /** The autoscaler checks a minimum group by group, and may pick a node in each at once. */
  #requireSurplus(machine: ServerMachine): void {
    const { pools, store } = this.context;
    const min = pools.get(machine.pool)?.plan.pool.min ?? 0;
    if (min === 0) return;
    const isStaying = (each: Machine): boolean =>
      isAlive(each) && each.phase.name !== 'failed' && !this.#sending.has(each);
    const after = countOnce(machine.pool, store, (each) => each !== machine && isStaying(each));
    if (after < min && after < countOnce(machine.pool, store, isStaying)) {
      throw new FleetError('refused', `its pool would fall below its min of ${min}`);
    }
  }

  /** As `#requireSurplus`, for the several groups of one location in a pool with `spread`. */
  #requireLocationSurplus(machine: ServerMachine): void {
    const pool = this.context.pools.get(machine.pool);
    // The group of older shapes spans locations, so its minSize cannot express their shares.
    if (!pool?.offeringOf(machine.spec) || !isAlive(machine) || this.#sending.has(machine)) return;
    const { min } = pool.plan.pool;
    const { location } = machine.spec;
    const surplus = getSurplusByLocation(pool, this.context, (each) => this.#sending.has(each));
    if (surplus?.get(location) === 0) {
      throw new FleetError(
        'refused',
        `${location} would fall below its share of its pool's min of ${min}`,
      );
    }
  }

  /** Why a server must not be deleted for this reason, if so. */
  #obstacle(machine: ServerMachine, reason: TerminationReason): string | undefined {
    const { nodeOf, pools, store } = this.context;
    if (store.ownership(machine) !== 'ours') {
      return "it carries a cluster UID, and this cluster's cannot be read from Kubernetes";
    }
    const isBegun = machine.phase.name === 'deleting';
    if (!pools.get(machine.pool) && !isBegun) return 'its pool is no longer in the config';
    const addressLoss = addressAtRisk(machine, pools.get(machine.pool));
    if (addressLoss || reason !== 'unregistered') return addressLoss;
    const node = nodeOf(machine.server);
    if (node) return `it has a Node, ${node.name}, with ${node.providerID || 'no providerID'}`;
    // A process that has just started has heard of no Node, which does not say that there is none.
    const isKnownNodeless =
      machine.nodelessSince !== undefined ||
      (machine.requester !== undefined && (isBegun || machine.phase.name === 'provisioning')) ||
      (isBuilding(machine) && machine.server.status !== 'running');
    return isKnownNodeless
      ? undefined
      : "it may have a Node. Give the Node's name as well as the providerID";
  }

  /** Checks everything again when a request's turn has come, which can be much later. */
  #options(
    machine: ServerMachine,
    reason: TerminationReason,
    requester?: Requester,
    deadline = Infinity,
  ): RequestOptions {
    const { clock, mayAct } = this.context;
    return {
      isUrgent: deadline < Infinity,
      beforeSend: () => {
        const obstacle = this.#obstacle(machine, reason);
        if (obstacle) throw new FleetError('refused', obstacle);
        const isTooLate = clock.monotonic() > deadline - DURATIONS.usualReply;
        if (!mayAct(requester) || isTooLate) throw new OperationCancelledError();
      },
    };
  }

  /** `checkedAt` is when the Node was last known to be drained. */
  async #delete(
    machine: ServerMachine,
    reason: TerminationReason,
    options: RequestOptions,
    checkedAt: number,
  ): Promise<void> {
    const { client, log, store } = this.context;
    const { id, name } = machine.server;
    const guarded =
      reason === 'requested'
        ? await this.#guard.guardRequest(machine, options, checkedAt, this.#requesters.get(machine))
        : options;
    await client.deleteServer(id, guarded);
    log.info({ pool: machine.pool, server: name, id }, 'Deleted');
    if (store.has(machine)) store.observe({ ...machine.server, status: 'deleting' }, store.tick());
  }

  #mark(
    machine: ServerMachine,
    reason: TerminationReason | undefined,
    options: RequestOptions,
  ): Promise<void> {
    const labels = withTermination(machine.server.labels, reason);
    return writeLabels(machine, labels, this.context, options);
  }

  #finishInBackground(
    machine: ServerMachine,
    reason?: TerminationReason,
    requester?: Requester,
  ): void {
    const { mayAct, store, tasks } = this.context;
    void tasks.run(`Deleting ${machine.name}`, async () => {
      for (let round = 1; ; round++) {
        await tasks.sleep(backoffDelay(BACKOFFS.termination, round));
        // An autoscaler may only be reconnecting, and a delete that has no mark yet would be lost.
        if (!mayAct(requester) && round > ROUNDS_WITHOUT_LEADER) return;
        if (!mayAct(requester) || this.#sending.has(machine)) continue;
        // Once the mark is on the server it alone counts, so that a person can take it off.
        if (machine.stored.termination) reason = undefined;
        const isOver = await this.#pursue(machine, reason, requester).catch((error: unknown) => {
          if (error instanceof OperationCancelledError) return;
          if (!(error instanceof HetznerError || error instanceof FleetError)) throw error;
          this.#noteFailure(machine, error.message);
        });
        if (!isOver) continue;
        if (store.has(machine) && !machine.server.protection.delete)
          store.update(machine, { deleteFailure: undefined });
        return;
      }
    });
  }

  /** One more look at an accepted delete. True when the server is gone, or is to stay after all. */
  async #pursue(
    machine: ServerMachine,
    unmarkedReason?: TerminationReason,
    requester?: Requester,
  ): Promise<boolean> {
    const { log, nodeOf } = this.context;
    if (!(await rereadServer(machine, this.context))) return true;
    const { server, stored } = machine;
    if (server.status === 'deleting') return false;
    const reason = stored.termination ?? unmarkedReason;
    if (!reason) return true;
    const unguarded = whileLeading(this.context, requester);
    // After a refusal the autoscaler lets pods back onto the Node, so no later delete may follow.
    const isCalledOff = this.#refused.has(machine) || (reason === 'unregistered' && nodeOf(server));
    if (server.protection.delete || isCalledOff) {
      if (stored.termination) await this.#mark(machine, undefined, unguarded);
      return true;
    }
    if (!stored.termination) {
      await this.#mark(machine, reason, unguarded);
      this.#noteFailure(machine, 'the delete request was accepted, but the server still exists');
    }
    try {
      await this.#delete(machine, reason, this.#options(machine, reason, requester), -Infinity);
      return false;
    } catch (error) {
      if (!(error instanceof NodeInUseError)) throw error;
      await this.#mark(machine, undefined, unguarded);
      log.warn({ pool: machine.pool, server: machine.name }, `Delete cancelled: ${error.message}`);
      return true;
    }
  }

  #noteFailure(machine: ServerMachine, cause: string): void {
    const { clock, events, store } = this.context;
    store.update(machine, { deleteFailure: { cause, at: clock.monotonic() } });
    events.emit('failure', { pool: machine.pool, cause: 'delete_refused' });
  }
}
