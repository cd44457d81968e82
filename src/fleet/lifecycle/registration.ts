import { listServerAddresses } from '../../hetzner/addresses.ts';
import type { Context, FleetState } from '../context.ts';
import { DURATIONS } from '../durations.ts';
import { FleetError } from '../errors.ts';
import { providerIdOf } from '../provider-id.ts';
import {
  isAdopted,
  isBuilding,
  nodelessFor,
  type Requester,
  type ServerMachine,
} from '../state/machine.ts';
import { outdatedReason } from '../state/outdated.ts';
import type { PoolState } from '../state/pool.ts';
import type { ObservedNode } from '../sync/node-index.ts';
import { noteStarted } from './provisioning.ts';
import type { Termination } from './termination.ts';

/** Takes machines to `registered` and `ready`, and gives up on those that get no Node. */
export class Registration {
  private readonly context: Context;
  private readonly termination: Termination;

  constructor(context: Context, termination: Termination) {
    this.context = context;
    this.termination = termination;
  }

  /** `sawAllNodes`: the autoscaler has gone through the Nodes, so one that is not found is missing. */
  reconcile(sawAllNodes: boolean): void {
    const { clock, nodeOf, pools, store, tasks } = this.context;
    const now = clock.monotonic();
    for (const machine of store.servers()) {
      const pool = pools.get(machine.pool);
      if (!store.has(machine)) continue;
      const node = nodeOf(machine.server);
      if (pool) this.#noteHealth(machine, node, pool);
      if (node && pool) this.#observe(machine, node, pool);
      else if (!node && sawAllNodes) {
        if (machine.nodelessSince === undefined) store.update(machine, { nodelessSince: now });
        if (!pool || !this.#isOverdue(machine, pool)) continue;
        tasks.runPeriodic(`Deleting the unregistered server ${machine.name}`, () =>
          this.giveUp(machine),
        );
      }
    }
  }

  /** While no autoscaler was calling, Nodes may have come and gone unseen. */
  resetNodeless(): void {
    const { store } = this.context;
    for (const machine of store.servers()) store.update(machine, { nodelessSince: undefined });
  }

  /** Deletes a server that has no Node, and counts that against its pool's user-data. */
  async giveUp(machine: ServerMachine, requester?: Requester, deadline?: number): Promise<void> {
    const { clock, events, log, pools } = this.context;
    if (machine.stored.rebuild) throw new FleetError('refused', 'it is being rebuilt');
    const pool = pools.get(machine.pool);
    const provisionTime = pool ? pools.timer(pool, 'maxNodeProvisionTime') : 0;
    // A person may delete a server by its id at any age, which says nothing of the user-data.
    const fairChance = Math.min(DURATIONS.longestBoot, provisionTime) / 2;
    const neverJoined =
      machine.phase.name === 'provisioning' &&
      nodelessFor(machine, clock.monotonic()) >= fairChance;
    const message = noNodeMessage(machine);
    await this.termination.terminate(machine, 'unregistered', requester, deadline);
    if (!neverJoined || !pool) return;
    log.error({ pool: pool.name }, `Deleting it, since ${message}`);
    events.emit('failure', { pool: pool.name, cause: 'never_joined' });
    if (machine.startedAt !== undefined && pool.hasCurrentUserData(machine)) {
      pool.registrations.noteFailed(machine.createdAt, clock.monotonic());
      events.emit('changed', pool.name);
    }
  }

  /** The autoscaler deletes such a server too, but not at its group's minimum size. */
  #isOverdue(machine: ServerMachine, pool: PoolState): boolean {
    const { clock, store } = this.context;
    if (machine.phase.name === 'deleting' || machine.server.protection.delete) return false;
    if (machine.stored.rebuild) return false;
    const timeout = registrationTimeout(machine, pool, this.context);
    return nodelessFor(machine, clock.monotonic()) > timeout && store.ownership(machine) === 'ours';
  }

  #noteHealth(machine: ServerMachine, node: ObservedNode | undefined, pool: PoolState): void {
    const { clock, getRemoteDate, store } = this.context;
    const since = node?.status?.notReadySince ?? Infinity;
    const isDead = getRemoteDate() - since >= DURATIONS.deadNode;
    if (isDead === (machine.dead !== undefined)) return;
    store.update(machine, { dead: isDead ? { since, noticedAt: clock.monotonic() } : undefined });
    // Making up for Nodes that never become Ready would buy server after server.
    const sinceCreate = since - machine.server.created;
    const wasNeverReady =
      machine.phase.name !== 'ready' && sinceCreate >= 0 && sinceCreate < DURATIONS.longestBuild;
    if (isDead && wasNeverReady && pool.hasCurrentUserData(machine)) {
      pool.registrations.noteFailed(machine.createdAt, clock.monotonic());
    }
  }

  #observe(machine: ServerMachine, node: ObservedNode, pool: PoolState): void {
    const { store } = this.context;
    const { server, stored } = machine;
    if (machine.nodelessSince !== undefined) store.update(machine, { nodelessSince: undefined });
    if (isBuilding(machine)) noteStarted(machine, this.context);
    const phase = phaseWith(machine, node, this.context.clock.monotonic());
    if (phase !== machine.phase) store.update(machine, { phase });
    if (node.providerID !== providerIdOf(server.id)) return;

    // A server that is a Node of this cluster tells the cluster's UID, should Kubernetes not.
    if (store.ownership(machine) === 'unverified') store.setClusterUid(stored.uid);
    if (!pool.hasCurrentUserData(machine)) return;
    if (node.status?.ready ?? true) pool.registrations.noteRegistered(machine.createdAt);
    if (node.status?.ready && !outdatedReason(machine, pool)) {
      pool.declaredFeatures.observe(server.id, node.status.declaredFeatures ?? []);
    }
    // A server that was rescaled by hand has a Node that still shows the old type's figures.
    const isOfItsType = node.status?.capacity.cpu === server.server_type.cores * 1000;
    if (node.status && isOfItsType && pool.offeringOf(machine.spec)) {
      const sampled = { id: server.id, type: machine.spec.serverType };
      pool.allocatable.observe(sampled, node.status, pool.plan.description.effectiveKubelet);
    }
  }
}

/** Once a machine has been ready, it is no longer booting, whatever happens to its Node later. */
function phaseWith(
  { phase, server }: ServerMachine,
  { providerID, status }: ObservedNode,
  now: number,
): ServerMachine['phase'] {
  const isMatched = providerID === providerIdOf(server.id);
  if (phase.name === 'deleting' || (phase.name === 'ready' && isMatched)) return phase;
  const registered =
    phase.name === 'registered' && phase.providerID === providerID
      ? phase
      : ({ name: 'registered', providerID, since: now } as const);
  const isReady = status?.ready ?? now - registered.since >= DURATIONS.assumedReady;
  return isMatched && isReady ? { name: 'ready' } : registered;
}

function registrationTimeout(machine: ServerMachine, pool: PoolState, state: FleetState): number {
  const provisionTime = state.pools.timer(pool, 'maxNodeProvisionTime');
  if (isBuilding(machine)) return Math.max(provisionTime, DURATIONS.longestBuild);
  const hasOldUserData = !isAdopted(machine) && !pool.hasCurrentUserData(machine);
  return hasOldUserData && machine.phase.name === 'provisioning'
    ? Math.min(provisionTime, DURATIONS.oldUserDataRegistration)
    : provisionTime;
}

export function noNodeMessage(machine: ServerMachine): string {
  const { name, status } = machine.server;
  if (isBuilding(machine)) return `server ${name} is still ${status} at Hetzner`;
  const addresses = listServerAddresses(machine.server).join(', ') || 'no address';
  return (
    `server ${name} (${addresses}) has no Node. Check the join token and the API server's address in ` +
    'the user-data, and /var/log/cloud-init-output.log on the server'
  );
}
