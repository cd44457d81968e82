import { HetznerError } from '../../hetzner/errors.ts';
import type { Action } from '../../hetzner/schemas.ts';
import { backoffDelay } from '../../time/retry.ts';
import { whileLeading, type Context } from '../context.ts';
import { BACKOFFS, DURATIONS } from '../durations.ts';
import { FleetError } from '../errors.ts';
import { isAwaitingRebuild, isBuilding, type ServerMachine } from '../state/machine.ts';
import type { PoolState } from '../state/pool.ts';
import { nextUpdate, type ServerUpdate } from '../state/server-update.ts';
import { rereadServer, writeLabels } from '../sync/server.ts';

const MAX_IN_FLIGHT = 4;
/** Enough to swap all five firewalls. */
const MAX_STEPS = 25;
const ACTION_POLLS = 6;

/** Applies edits of labels and firewalls to running servers. */
export class Updater {
  /** What each machine was last found in line with, since the comparison takes many hashes. */
  readonly #inLine = new WeakMap<ServerMachine, readonly unknown[]>();
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
  }

  async updateAll(): Promise<void> {
    const due = this.context.store.servers().filter((machine) => this.#next(machine));
    const work = async (): Promise<void> => {
      for (let next = due.pop(); next && this.context.client.hasSpareRequests; next = due.pop()) {
        await this.#update(next);
      }
    };
    const outcomes = await Promise.allSettled(Array.from({ length: MAX_IN_FLIGHT }, work));
    const failed = outcomes.find((outcome) => outcome.status === 'rejected');
    if (failed) throw failed.reason;
  }

  #poolIfUpdatable(machine: ServerMachine): PoolState | undefined {
    const { clock, pools, store } = this.context;
    const failedAt = machine.updateFailure?.at ?? -Infinity;
    if (clock.monotonic() - failedAt < DURATIONS.refusedUpdate) return undefined;
    if (!store.has(machine) || store.ownership(machine) !== 'ours') return undefined;
    const isBusy = isBuilding(machine) || isAwaitingRebuild(machine);
    if (isBusy || machine.phase.name === 'deleting') return undefined;
    return pools.get(machine.pool);
  }

  #next(machine: ServerMachine): ServerUpdate | undefined {
    const { store } = this.context;
    const pool = this.#poolIfUpdatable(machine);
    const inputs = [pool, machine.server, machine.phase, store.owner];
    if (!pool || this.#inLine.get(machine)?.every((each, i) => each === inputs[i]))
      return undefined;
    const update = nextUpdate(machine, pool, store.owner);
    if (update) return update;
    this.#inLine.set(machine, inputs);
    if (machine.updateFailure) store.update(machine, { updateFailure: undefined });
    return undefined;
  }

  async #update(machine: ServerMachine): Promise<void> {
    const { clock, log, store } = this.context;
    try {
      await rereadServer(machine, this.context, whileLeading(this.context));
      let steps = 0;
      for (let update; steps < MAX_STEPS && (update = this.#next(machine)); steps++) {
        await this.#apply(machine, update);
      }
      if (this.#next(machine))
        throw new FleetError(
          'refused',
          `it still differs from its pool after ${MAX_STEPS} updates, so another client may be reverting them`,
        );
      if (steps > 0) log.info({ pool: machine.pool, server: machine.name }, 'Updated in place');
    } catch (error) {
      // An outage ends the round. One server's refusal must not keep the others.
      if (!isRefusal(error)) throw error;
      store.update(machine, { updateFailure: { cause: error.message, at: clock.monotonic() } });
    }
  }

  async #apply(machine: ServerMachine, update: ServerUpdate): Promise<void> {
    const { client, tasks } = this.context;
    const options = whileLeading(this.context);
    if (update.labels) return writeLabels(machine, update.labels, this.context, options);
    let action: Action | undefined;
    try {
      [action] = await client.setFirewall(machine.server.id, update, options);
    } catch (error) {
      // A label selector holds it on the server too, so it is no longer ours to take off.
      if ((error as HetznerError).code !== 'firewall_managed_by_label_selector') throw error;
      return writeLabels(machine, update.disowned, this.context, options);
    }
    for (let polls = 1; action?.status === 'running' && polls <= ACTION_POLLS; polls++) {
      await tasks.sleep(backoffDelay(BACKOFFS.attach, polls));
      [action] = await client.actions([action.id]);
    }
    if (action?.status !== 'success') {
      const cause = action?.error?.message ?? 'the action timed out';
      throw new FleetError('refused', `changing firewall ${update.firewall} failed: ${cause}`);
    }
    await rereadServer(machine, this.context);
  }
}

function isRefusal(error: unknown): error is FleetError | HetznerError {
  if (!(error instanceof HetznerError)) return error instanceof FleetError;
  return error.code === 'locked' || (error.kind !== 'token' && error.kind !== 'transient');
}
