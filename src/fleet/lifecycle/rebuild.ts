// Rebuilds a drained server in place. Each step is stored on the server before it is taken, so any
// process can resume it.
import { HetznerError } from '../../hetzner/errors.ts';
import type { Action } from '../../hetzner/schemas.ts';
import type { RequestOptions } from '../../hetzner/transport.ts';
import { pickLabels, type Labels } from '../../pools/labels.ts';
import { whileLeading, type Context } from '../context.ts';
import { DURATIONS } from '../durations.ts';
import { FleetError, OperationCancelledError } from '../errors.ts';
import type { ServerMachine } from '../state/machine.ts';
import type { PoolState } from '../state/pool.ts';
import { findRebuildOffering } from '../state/rebuilds.ts';
import type { ReplacementReason } from '../state/replacement.ts';
import {
  launchLabels,
  withCandidate,
  withPreviousLaunch,
  withUnknownLaunch,
  type Owner,
} from '../stored-labels.ts';
import { withRebuild, type StoredRebuild } from '../stored-rebuild.ts';
import { entryOf, ofKind, withRecord } from '../stored-record.ts';
import { rereadServer, writeLabels } from '../sync/server.ts';
import { DeleteGuard, type NodeReader } from './delete-guard.ts';
import type { JoinTokens } from './join-tokens.ts';
import { PROTECTED } from './termination.ts';

/** What has become of a request. `unsent` is certain: no request of ours can still take effect. */
export type RequestOutcome = 'unsent' | 'unclear' | 'running' | 'ended';

export class Rebuilder {
  /** When this process first found no action for the request that the server's labels announce. */
  readonly #missingSince = new WeakMap<ServerMachine, number>();
  readonly #context: Context;
  readonly #joinTokens: JoinTokens;

  constructor(context: Context, joinTokens: JoinTokens) {
    this.#context = context;
    this.#joinTokens = joinTokens;
  }

  /** From here on, the server is not deleted for lack of a Node. */
  async accept(machine: ServerMachine, reason: ReplacementReason): Promise<void> {
    await this.#reread(machine);
    this.#assertRebuildable(machine);
    const { server, stored } = machine;
    // A repeated rebuild keeps the record of the last launch that worked.
    const labels = stored.rebuild ? server.labels : withPreviousLaunch(server.labels, machine);
    const launchSettings = stored.rebuild?.launchSettings ?? '';
    await this.#write(machine, labels, { step: 'accepted', reason, launchSettings });
  }

  /** Call it before the Node is deleted, which cannot be undone. */
  async issueJoinToken(machine: ServerMachine): Promise<void> {
    const pool = this.#assertRebuildable(machine);
    await this.#joinTokens.revokeUnlessUsable(machine, pool);
    await this.#joinTokens.acquire(machine, pool, { labels: {} });
  }

  /**
   * Sends the request once. Rejects with NodeInUseError if the server has a Node that is in service.
   * `hashSettings` gives `StoredRebuild.launchSettings`.
   */
  async send(
    machine: ServerMachine,
    nodeReader: NodeReader,
    hashSettings: (pool: PoolState) => string,
  ): Promise<void> {
    const { client, log, store } = this.#context;
    const { id, name } = machine.server;
    const stored = await this.#rereadStep(machine, ['accepted', 'requested']);
    const pool = this.#assertRebuildable(machine);
    const offering = findRebuildOffering(machine, pool);
    if (!offering)
      throw new FleetError('refused', `pool ${pool.name} has no usable image or network for it`);
    const [volumeId] = machine.server.volumes;
    if (volumeId !== undefined)
      throw new FleetError('refused', `volume ${volumeId} is still attached to it`);

    const actions = await client.serverActions(id);
    // The earlier request may have taken effect since `poll` reported it as unsent.
    if (stored.step === 'requested' && findRebuildAction(actions, stored))
      throw new OperationCancelledError();
    const previousActionId = actions.at(-1)?.id ?? 0;
    await this.issueJoinToken(machine);
    const labels = buildLaunchLabels(machine, pool, store.owner);
    const token = await this.#joinTokens.acquire(machine, pool, { labels });
    const request = { labels, user_data: pool.plan.userData, ...token?.request };
    const rebuild = { reason: stored.reason, previousActionId, launchSettings: hashSettings(pool) };
    this.#missingSince.delete(machine);
    await this.#write(machine, request.labels, { ...rebuild, step: 'requested' });

    const guard = new DeleteGuard(this.#context);
    guard.nodeReader = nodeReader;
    const options: RequestOptions = {
      beforeSend: () => {
        const isCurrent = this.#assertRebuildable(machine).plan === pool.plan;
        if (!isCurrent || !this.#context.mayAct()) throw new OperationCancelledError();
      },
    };
    const body = { image: offering.image.id, user_data: request.user_data };
    try {
      await client.rebuildServer(id, body, await guard.guardRequest(machine, options, -Infinity));
      log.info({ pool: machine.pool, server: name, id }, 'Rebuilding');
    } catch (error) {
      if (!(error instanceof HetznerError) || error.kind === 'transient') throw error;
      await this.#fail(machine, error.message);
    }
  }

  /** Reads the request's action, and stores its result once it has ended. */
  async poll(machine: ServerMachine): Promise<RequestOutcome> {
    const { client, clock, store } = this.#context;
    const { rebuild } = machine.stored;
    if (!rebuild) throw new OperationCancelledError();
    const askedAt = clock.monotonic();
    const action = findRebuildAction(await client.serverActions(machine.server.id), rebuild);
    if (!action) {
      const missingSince = this.#missingSince.getOrInsert(machine, askedAt);
      return askedAt - missingSince < DURATIONS.lateEffect ? 'unclear' : 'unsent';
    }
    if (action.status === 'running') return 'running';
    if (action.status !== 'success') {
      await this.#fail(machine, action.error?.message ?? 'no reason given');
      return 'ended';
    }
    const current = await this.#rereadStep(machine, ['requested']);
    // Hetzner may leave a server off that was off before the rebuild.
    if (machine.server.status === 'off')
      await client.powerOn(machine.server.id, whileLeading(this.#context));
    await this.#write(machine, machine.server.labels, { ...current, step: 'booting' });
    store.update(machine, {
      phase: { name: 'provisioning' },
      startedAt: clock.monotonic(),
      nodelessSince: undefined,
      dead: undefined,
    });
    return 'ended';
  }

  /** The new Node has passed its probation. */
  async finish(machine: ServerMachine): Promise<void> {
    await this.#rereadStep(machine, ['booting']);
    await this.#write(machine, machine.server.labels, undefined);
    this.#context.log.info({ pool: machine.pool, server: machine.name }, 'Rebuilt');
  }

  /** For a server whose old Node stays in service. */
  async cancel(machine: ServerMachine, cause: string): Promise<void> {
    const { launchSettings } = await this.#rereadStep(machine, ['accepted', 'requested']);
    const labels = withCandidate(machine.server.labels, undefined);
    // Labels that were written for a request do not describe the disk.
    await this.#write(machine, launchSettings ? withUnknownLaunch(labels) : labels, undefined);
    const fields = { pool: machine.pool, server: machine.name };
    this.#context.log.warn(fields, `Rebuild cancelled: ${cause}`);
  }

  async #fail(machine: ServerMachine, cause: string): Promise<void> {
    const { events, log } = this.#context;
    const rebuild = await this.#rereadStep(machine, ['requested']);
    await this.#write(machine, machine.server.labels, { ...rebuild, step: 'failed' });
    log.error({ pool: machine.pool, server: machine.name }, `Rebuild failed: ${cause}`);
    events.emit('failure', { pool: machine.pool, cause: 'start_failed' });
  }

  /** Returns the server's pool. */
  #assertRebuildable(machine: ServerMachine): PoolState {
    const { pools, store } = this.#context;
    const pool = pools.get(machine.pool);
    const isOurs = store.has(machine) && store.ownership(machine) === 'ours';
    if (!pool || !isOurs || machine.phase.name === 'deleting') throw new OperationCancelledError();
    if (machine.server.protection.delete) throw new FleetError('refused', PROTECTED);
    return pool;
  }

  async #reread(machine: ServerMachine): Promise<void> {
    if (!(await rereadServer(machine, this.#context))) throw new OperationCancelledError();
  }

  async #rereadStep(
    machine: ServerMachine,
    expectedSteps: readonly StoredRebuild['step'][],
  ): Promise<StoredRebuild> {
    await this.#reread(machine);
    const { rebuild } = machine.stored;
    if (!rebuild || !expectedSteps.includes(rebuild.step)) throw new OperationCancelledError();
    return rebuild;
  }

  #write(
    machine: ServerMachine,
    labels: Labels,
    rebuild:
      (Omit<StoredRebuild, 'since' | 'previousActionId'> & Partial<StoredRebuild>) | undefined,
  ): Promise<void> {
    const stored = rebuild && { previousActionId: 0, ...rebuild, since: this.#context.client.date };
    const options = whileLeading(this.#context);
    return writeLabels(machine, withRebuild(labels, stored), this.#context, options);
  }
}

function findRebuildAction(
  actions: readonly Action[],
  { previousActionId }: StoredRebuild,
): Action | undefined {
  return actions.findLast(
    ({ id, command }) => command === 'rebuild_server' && id > previousActionId,
  );
}

/** The labels of a new server, beside those that a person has set. */
export function buildLaunchLabels(
  { server, stored }: ServerMachine,
  pool: PoolState,
  owner: Owner,
): Labels {
  const { record = [] } = stored;
  const kept = pickLabels(
    server.labels,
    (key, value) => !record.includes(entryOf('serverLabel', key, value)),
  );
  const labels = { ...kept, ...launchLabels(owner, pool.plan, pool.revision) };
  // Firewalls stay attached, and only their entries let the updater detach one.
  return withRecord(labels, [...pool.entries, ...ofKind(record, 'firewall')]);
}
