import pLimit from 'p-limit';
import { HetznerError } from '../../hetzner/errors.ts';
import type { Action } from '../../hetzner/schemas.ts';
import { SECOND } from '../../time/clock.ts';
import { backoffDelay } from '../../time/retry.ts';
import { failureOf, type Failure } from '../capacity/failure.ts';
import type { Context } from '../context.ts';
import { BACKOFFS, DURATIONS } from '../durations.ts';
import { OperationCancelledError } from '../errors.ts';
import { isAdopted, isBuilding, type ServerMachine } from '../state/machine.ts';
import type { Attachment } from '../stored-labels.ts';
import { recordFailure } from './record-failure.ts';
import type { Termination } from './termination.ts';

const BUILD_STEPS = ['create_server', 'attach_to_network', 'start_server'];
const ATTACH_POLLS = 3;
const MAX_INSPECTIONS = 5;

/**
 * Follows servers from create to first start. It works from listings and from Hetzner's record of a
 * server's actions, so it carries on after a restart, and a build that goes well costs no request.
 */
export class Provisioning {
  readonly #slots = pLimit(MAX_INSPECTIONS);
  private readonly context: Context;
  private readonly termination: Termination;

  constructor(context: Context, termination: Termination) {
    this.context = context;
    this.termination = termination;
  }

  isFollowing(machine: ServerMachine): boolean {
    const { pools, store } = this.context;
    if (!isBuilding(machine) || !pools.get(machine.pool)) return false;
    return store.has(machine) && store.ownership(machine) === 'ours';
  }

  /** Takes the next step for a server that Hetzner has just shown. */
  advance(machine: ServerMachine): void {
    const { status } = machine.server;
    if (!isBuilding(machine) || status === 'initializing' || status === 'starting') return;
    const mayHaveFailed = status === 'off' || this.#lacksNetwork(machine);
    if (!mayHaveFailed || isAdopted(machine)) noteStarted(machine, this.context);
    else if (this.#mayGoOn(machine)) {
      const inspect = (): Promise<void> => this.#slots(() => this.#inspect(machine));
      void this.context.tasks.run(`Starting ${machine.name}`, inspect);
    }
  }

  /** Forgets a server that is gone. One that we were building leaves a failed machine behind. */
  async noteVanished(machine: ServerMachine): Promise<void> {
    const { client, clock, store } = this.context;
    if (!machine.requester || !this.isFollowing(machine)) {
      store.remove(machine);
      return;
    }
    const actions = machine.actionIds?.length ? await client.actions(machine.actionIds) : [];
    const failed = actions.find(({ status }) => status === 'error');
    const failure = startFailure(
      failed
        ? errorOf(failed, machine)
        : new HetznerError('vanished', `${machine.name} vanished before it started`),
    );
    recordFailure(machine, failure, this.context);
    store.remove(machine);
    const { name, pool, spec, replaces } = machine;
    if (replaces !== undefined) return;
    store.add({ name, pool, spec, phase: { name: 'failed', failure, since: clock.monotonic() } });
  }

  #mayGoOn(machine: ServerMachine): boolean {
    return this.isFollowing(machine) && this.context.mayAct(machine.requester);
  }

  #lacksNetwork({ server, pool, createdAt }: ServerMachine): boolean {
    const wantsOne = this.context.pools.get(pool)?.plan.pool.network !== undefined;
    // An older server without the pool's network predates that setting.
    const isNew = this.context.clock.monotonic() - createdAt < DURATIONS.longestBuild;
    return wantsOne && isNew && server.private_net.length === 0;
  }

  async #inspect(machine: ServerMachine): Promise<void> {
    if (!this.#mayGoOn(machine)) return;
    const { id, status } = machine.server;
    const actions = await this.context.client.serverActions(id);
    const history = actions.filter(({ command }) => BUILD_STEPS.includes(command));
    if (!this.#mayGoOn(machine) || history.some((action) => action.status === 'running')) return;
    const succeeded = (command: string): boolean =>
      history.some((action) => action.command === command && action.status === 'success');

    // A server that has run and is off was stopped by a person. So may be one whose record is cut.
    const hasRun = status === 'off' && succeeded('start_server');
    if (hasRun || history[0]?.command !== 'create_server') {
      noteStarted(machine, this.context);
      return;
    }
    const failed = history.find(
      (action) => action.status === 'error' && !succeeded(action.command),
    );
    if (failed) return this.#discard(machine, errorOf(failed, machine));
    const { attachment } = machine.stored;
    if (!attachment || status !== 'off') {
      noteStarted(machine, this.context);
      return;
    }

    try {
      await this.#attachAndStart(machine, succeeded('attach_to_network') ? undefined : attachment);
    } catch (error) {
      // An earlier attach whose reply was lost shows in the record at the next inspection.
      const isFinal =
        error instanceof HetznerError &&
        error.kind !== 'transient' &&
        error.code !== 'server_already_attached';
      if (!isFinal) throw error;
      await this.#discard(machine, error);
    }
  }

  async #attachAndStart(machine: ServerMachine, attachment?: Attachment): Promise<void> {
    const { client, tasks } = this.context;
    const { id } = machine.server;
    const beforeSend = (): void => {
      if (!this.#mayGoOn(machine)) throw new OperationCancelledError();
    };
    let action = attachment && (await client.attachToNetwork(id, attachment, { beforeSend }));
    // Polling the action saves the wait for the next listing.
    for (let polls = 1; action?.status === 'running' && polls <= ATTACH_POLLS; polls++) {
      await tasks.sleep(backoffDelay(BACKOFFS.attach, polls));
      action = (await client.actions([action.id]))[0] ?? action;
    }
    if (!action || action.status === 'success') await client.powerOn(id, { beforeSend });
  }

  async #discard(machine: ServerMachine, error: HetznerError): Promise<void> {
    // A server that cannot be deleted must not back its offering off again and again.
    if (!machine.deleteFailure) recordFailure(machine, startFailure(error), this.context);
    else if (machine.server.protection.delete) return;
    await this.termination.terminate(machine, 'unregistered', machine.requester);
  }
}

/** Ends the build of a server that is running, or has a Node. */
export function noteStarted(machine: ServerMachine, context: Context): void {
  const { backoffs, clock, events, pools, store } = context;
  const { pool, requester, knownSince, createdAt, stored, nodelessSince } = machine;
  const now = clock.monotonic();
  // Of a server that was found running, the start is not known, so the latest possible one counts.
  // Hetzner starts a server when it is built. One with a subnet waits for a provider, for any time.
  const wasWatched = requester !== undefined || now - knownSince > SECOND;
  const latestStart = wasWatched || stored.attachment ? now : createdAt + DURATIONS.longestBuild;
  store.update(machine, {
    startedAt: Math.min(now, latestStart),
    nodelessSince: nodelessSince === undefined ? undefined : now,
  });
  if (!requester) return;
  const offering = pools.get(pool)?.offeringOf(machine.spec);
  if (offering) backoffs.noteStarted(offering);
  events.emit('started', { pool, seconds: (now - knownSince) / SECOND });
}

/** Hetzner accepted the create, so whatever it names, the request itself was not at fault. */
function startFailure(error: HetznerError): Failure {
  const failure = failureOf(error, 'start_failed');
  return failure.cause === 'config' ? { ...failure, cause: 'start_failed' } : failure;
}

function errorOf({ command, error }: Action, { name }: ServerMachine): HetznerError {
  const message = `${command} failed for ${name}: ${error?.message ?? 'no reason given'}`;
  return new HetznerError(error?.code ?? 'action_failed', message);
}
