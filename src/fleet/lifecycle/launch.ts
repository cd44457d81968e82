import { HetznerError } from '../../hetzner/errors.ts';
import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import { admit } from '../capacity/admit.ts';
import { failureOf, type Failure } from '../capacity/failure.ts';
import { isFallbackPurchase } from '../capacity/fallback.ts';
import type { Context } from '../context.ts';
import { DURATIONS } from '../durations.ts';
import { FleetError, LaunchError, OperationCancelledError } from '../errors.ts';
import type { Machine, Requester, ServerMachine } from '../state/machine.ts';
import { findCandidate } from '../state/replacements.ts';
import type { PoolState } from '../state/pool.ts';
import { withCandidate, withFallback, withReplacedLaunch } from '../stored-labels.ts';
import { findPreviousLaunch } from '../state/launch-history.ts';
import type { CatalogSync } from '../sync/catalog.ts';
import { createServerOnce } from './create-server.ts';
import type { LaunchStep, Reservation } from './launch-step.ts';
import { recordFailure } from './record-failure.ts';
import { serverRequest } from './server-request.ts';

const MAX_IN_FLIGHT = 20;
const MAX_IN_FLIGHT_PER_OFFERING = 10;

/** One offering's machines, on their way to a create. */
interface Queue {
  waiting: Machine[];
  readonly inFlight: Map<Machine, Promise<void>>;
  /** When a create last succeeded. */
  provenAt: number;
}

interface Admitted {
  readonly pool: PoolState;
  readonly offering: ResolvedOffering;
}

/** Takes machines from `pending` to a server, or to `failed`. No call waits for that. */
export class Launcher {
  /** By node group id. */
  readonly #queues = new Map<string, Queue>();
  #isStopped = false;
  private readonly context: Context;
  private readonly steps: readonly LaunchStep[];
  private readonly catalog: CatalogSync;

  constructor(context: Context, steps: readonly LaunchStep[], catalog: CatalogSync) {
    this.context = context;
    this.steps = steps;
    this.catalog = catalog;
  }

  /** For a replacement, whose name is stored in its command before it is requested. */
  generateName(pool: PoolState): string {
    return this.context.nameFor(pool.name);
  }

  /** Throws unless all of them are admitted. With `replacement`, `count` is 1. */
  request(
    pool: PoolState,
    offering: ResolvedOffering,
    count: number,
    requester: Requester,
    replacement?: { readonly name: string; readonly candidate: ServerMachine },
  ): Machine[] {
    const { log, store } = this.context;
    const candidate = replacement?.candidate;
    const { groupId, serverType, location } = offering;
    const { room, reason } = admit(pool, offering, this.context, candidate, requester.lowersCost);
    if (count > room) {
      throw new FleetError('refused', `"${groupId}" cannot grow by ${count}: ${reason}`);
    }
    log.info({ group: groupId, delta: count, replaces: candidate?.name }, 'Scaling up');
    const spec = { shape: pool.revision.shape, serverType, location };
    const isFallback = isFallbackPurchase(offering, pool, this.context);
    const previousLaunch = findPreviousLaunch(pool, store);
    const lineage = withReplacedLaunch(withCandidate({}, candidate), previousLaunch);
    const purposeLabels = withFallback(lineage, isFallback);
    const machines = Array.from({ length: count }, () =>
      store.add({
        name: replacement?.name ?? this.generateName(pool),
        pool: pool.name,
        spec,
        requester,
        purposeLabels,
        replaces: candidate?.server.id,
        phase: { name: 'pending' },
      }),
    );
    for (const step of this.steps) for (const machine of machines) step.onRequest?.(machine, pool);
    const queue: Queue = this.#queues.get(groupId) ?? {
      waiting: [],
      inFlight: new Map(),
      provenAt: -Infinity,
    };
    queue.waiting = queue.waiting.concat(machines);
    this.#queues.set(groupId, queue);
    this.resume();
    return machines;
  }

  /** Ends the requests that are no longer admitted, and starts as many of the rest as may start. */
  resume(): void {
    const queues = [...this.#queues.values()];
    for (const queue of queues) {
      // Newest first, so that a lowered max keeps the oldest requests.
      queue.waiting = queue.waiting
        .reverse()
        .filter((each) => this.#keepIfAdmitted(each))
        .reverse();
    }
    while (queues.reduce((sum, { inFlight }) => sum + inFlight.size, 0) < MAX_IN_FLIGHT) {
      // Offerings take turns, so that a long queue delays no other pool.
      const [queue] = queues
        .filter((each) => each.waiting.length > 0 && each.inFlight.size < this.#width(each))
        .sort((a, b) => a.inFlight.size - b.inFlight.size);
      const machine = queue?.waiting.shift();
      if (!queue || !machine) return;
      const task = this.context.tasks.run('A create', () => this.#launch(machine, queue), machine);
      const ended = task.then(() => {
        queue.inFlight.delete(machine);
        this.resume();
      });
      queue.inFlight.set(machine, ended);
    }
  }

  /** Resolves when the creates that are in flight for these machines have ended. */
  async settled(isOfInterest: (machine: Machine) => boolean): Promise<void> {
    const inFlight = [...this.#queues.values()].flatMap((queue) => [...queue.inFlight]);
    await Promise.all(inFlight.flatMap(([machine, ended]) => (isOfInterest(machine) ? ended : [])));
  }

  stop(): void {
    this.#isStopped = true;
  }

  /** One create goes ahead alone, so that a sold-out offering costs one request and not ten. */
  #width({ provenAt }: Queue): number {
    const isProven = this.context.clock.monotonic() - provenAt < DURATIONS.provenOffering;
    return isProven ? MAX_IN_FLIGHT_PER_OFFERING : 1;
  }

  /** `admitted` is present while the machine may still be bought, and `failure` when backed off. */
  #admitAgain(machine: Machine): { admitted?: Admitted; failure?: Failure } {
    const pool = this.context.pools.get(machine.pool);
    const offering = pool?.offeringOf(machine.spec);
    const isWanted = this.context.store.has(machine) && machine.requester?.isRequestActive();
    if (!pool || !offering || !isWanted || machine.server || this.#isStopped) return {};
    const candidate = findCandidate(machine, this.context.store);
    const { room, failure } = admit(
      pool,
      offering,
      this.context,
      candidate,
      machine.requester?.lowersCost,
    );
    return room >= 0 ? { admitted: { pool, offering } } : { failure };
  }

  /** Ends the request of a machine that may no longer be bought. */
  #keepIfAdmitted(machine: Machine): Admitted | undefined {
    const { admitted, failure } = this.#admitAgain(machine);
    if (!admitted) this.#end(machine, failure);
    return admitted;
  }

  /** Without a failure the machine just disappears, and the autoscaler asks again if need be. */
  #end(machine: Machine, failure?: Failure): void {
    const { clock, store } = this.context;
    if (machine.server) return;
    // The autoscaler has not asked for a replacement, and is not to hear of its failure.
    if (!failure || machine.replaces !== undefined) store.remove(machine);
    else store.setRequestPhase(machine, { name: 'failed', failure, since: clock.monotonic() });
  }

  #fail(machine: Machine, failure: Failure): void {
    recordFailure(machine, failure, this.context);
    this.#end(machine, failure);
  }

  async #launch(machine: Machine, queue: Queue): Promise<void> {
    const { clock, store } = this.context;
    const admitted = this.#keepIfAdmitted(machine);
    if (!admitted) return;
    const startedAt = clock.monotonic();
    const reservations: Reservation[] = [];
    try {
      await this.#create(machine, admitted, reservations);
      for (const reservation of reservations) reservation.release?.();
      queue.provenAt = clock.monotonic();
    } catch (error) {
      const isCured = reservations.map((each) => each.release?.(error)).includes(true);
      if (error instanceof LaunchError) {
        const { failureCause: cause, message } = error;
        this.#fail(machine, { cause, code: cause, message, quotas: [] });
        return;
      }
      if (!(error instanceof HetznerError)) {
        this.#end(machine, this.#admitAgain(machine).failure);
        throw error;
      }
      queue.provenAt = -Infinity;
      if (isCured || (await this.catalog.refreshAfterRefusal(admitted.pool, error, startedAt))) {
        if (!machine.server) store.setRequestPhase(machine, { name: 'pending' });
        queue.waiting.unshift(machine);
        return;
      }
      this.#fail(machine, failureOf(error, 'api'));
    }
  }

  async #create(
    machine: Machine,
    { pool, offering }: Admitted,
    reservations: Reservation[],
  ): Promise<void> {
    const { log, store } = this.context;
    let request = serverRequest(machine, pool, offering, store.owner);
    for (const step of this.steps) {
      const reservation = await step.acquire(machine, pool, request);
      if (reservation) reservations.push(reservation);
      request = { ...request, ...reservation?.request };
    }
    // The last check before money is spent: the wait for the request's turn may have been long.
    const beforeSend = (): void => {
      if (machine.server || !this.#admitAgain(machine).admitted)
        throw new OperationCancelledError();
      if (reservations.some((each) => each.isValid?.() === false))
        throw new OperationCancelledError();
      store.setRequestPhase(machine, { name: 'creating' });
    };
    const askedAt = store.tick();
    const { server, actions } = await createServerOnce(request, beforeSend, this.context);
    const created = store.observe(server, askedAt);
    if (created) store.update(created, { actionIds: actions.map(({ id }) => id) });
    log.info({ group: offering.groupId, server: server.name, id: server.id }, 'Created');
  }
}
