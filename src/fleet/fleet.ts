import { randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { Catalog } from '../hetzner/catalog.ts';
import type { HetznerClient } from '../hetzner/client.ts';
import type { BootstrapTokens } from '../kubernetes/contract.ts';
import type { Plan } from '../pools/plan.ts';
import { MINUTE, type Clock } from '../time/clock.ts';
import { canPromote } from './capacity/admit.ts';
import { Backoffs } from './capacity/backoffs.ts';
import { whileLeading, type Context, type FleetEvents, type FleetState } from './context.ts';
import { OperationCancelledError } from './errors.ts';
import { JoinTokens } from './lifecycle/join-tokens.ts';
import { Launcher } from './lifecycle/launch.ts';
import { PlacementGroups } from './lifecycle/placement-groups.ts';
import { PrimaryIps } from './lifecycle/primary-ips.ts';
import { Provisioning } from './lifecycle/provisioning.ts';
import { Rebuilder } from './lifecycle/rebuild.ts';
import { Registration } from './lifecycle/registration.ts';
import { Termination } from './lifecycle/termination.ts';
import { Updater } from './lifecycle/update.ts';
import { AddressClaims } from './state/address-claims.ts';
import type { Machine, ServerMachine } from './state/machine.ts';
import { Pools } from './state/pools.ts';
import type { ReplacementProgress } from './state/replacement.ts';
import { MachineStore } from './state/store.ts';
import { aggregate, type Condition } from './status/condition.ts';
import { ConditionLog } from './status/condition-log.ts';
import {
  conditionsOf,
  distinct,
  hetznerConditions,
  listDisownedConditions,
} from './status/conditions.ts';
import { reportFleet, type FleetReport } from './status/report.ts';
import { withCandidate } from './stored-labels.ts';
import { CatalogSync } from './sync/catalog.ts';
import { DisownedServers } from './sync/disowned.ts';
import { ServerListing } from './sync/listing.ts';
import type { NodeLookup } from './sync/node-index.ts';
import { rereadServer, writeLabels } from './sync/server.ts';
import { UnadoptedServers } from './sync/unadopted.ts';
import { Tasks } from './tasks.ts';

export interface FleetOptions {
  readonly client: HetznerClient;
  readonly clock: Clock;
  readonly log: Logger;
  readonly plan: Plan;
  /** Whether an autoscaler leads through this process. Default: none does. */
  readonly isLeader?: () => boolean;
  /** Default: no Node is known. */
  readonly nodeOf?: NodeLookup;
  /** Default: false. */
  readonly isNodeOutage?: () => boolean;
  /** Default: no Node is known. */
  readonly listDeclaredFeatures?: FleetState['listDeclaredFeatures'];
  /** Whether Node sync runs, and so adds labels to running Nodes. Default: false. */
  readonly syncsNodes?: boolean;
  /** Absent without access to Kubernetes. */
  readonly bootstrapTokens?: BootstrapTokens;
  /** For repeatable server names. */
  readonly randomSuffix?: () => string;
}

/** Wires the store to what observes Hetzner and to the lifecycle steps. It has no timer of its own. */
export class Fleet {
  readonly launcher: Launcher;
  readonly rebuilder: Rebuilder;
  readonly registration: Registration;
  readonly termination: Termination;
  readonly #context: Context;
  readonly #listing: ServerListing;
  readonly #catalog: CatalogSync;
  readonly #unadopted: UnadoptedServers;
  readonly #disowned: DisownedServers;
  readonly #placement: PlacementGroups;
  readonly #joinTokens: JoinTokens;
  readonly #updater: Updater;
  readonly #conditionLog: ConditionLog;
  readonly #outsideConditions = new Map<string, readonly Condition[]>();
  #isReady = false;

  constructor(options: FleetOptions) {
    const context = (this.#context = createContext(options));
    this.#catalog = new CatalogSync(context);
    this.#placement = new PlacementGroups(context);
    this.#joinTokens = new JoinTokens(context, options.bootstrapTokens);
    const steps = [this.#placement, new PrimaryIps(context), this.#joinTokens];
    this.launcher = new Launcher(context, steps, this.#catalog);
    this.rebuilder = new Rebuilder(context, this.#joinTokens);
    this.termination = new Termination(context);
    this.registration = new Registration(context, this.termination);
    this.#listing = new ServerListing(
      context,
      new Provisioning(context, this.termination),
      this.#catalog,
    );
    this.#unadopted = new UnadoptedServers(context);
    this.#disowned = new DisownedServers(context);
    this.#updater = new Updater(context);
    this.#conditionLog = new ConditionLog(context.log, context.clock);
    context.events.on('replacement', () => {
      // Many machines can change in one round, and are reported together.
      void context.tasks.run('Reporting', () =>
        Promise.resolve().then(() => this.#updateConditions()),
      );
    });
  }

  get state(): FleetState {
    return this.#context;
  }

  get events(): EventEmitter<FleetEvents> {
    return this.#context.events;
  }

  get tasks(): Tasks {
    return this.#context.tasks;
  }

  /** Whether servers and catalog have been read once. */
  get isReady(): boolean {
    return this.#isReady;
  }

  /** Whether the store can be acted on: no other process has led since the servers were listed. */
  get isCurrent(): boolean {
    return this.#isReady && this.#listing.isCurrent;
  }

  /** Reads servers and catalog, and changes nothing. It is ready once `alongside` is done too. */
  async load(alongside?: Promise<unknown>): Promise<void> {
    const { catalog, tasks } = this.#context;
    // Only servers and their types are needed. A pool whose other lookups fail says so, alone.
    await Promise.all([
      this.#listing.catchUp(),
      catalog.serverTypes.update(MINUTE),
      tasks.run('Reading the catalog', () => this.#catalog.update()),
      tasks.run('Looking for in-tree servers', () => this.#unadopted.listIfDue()),
      alongside,
    ]);
    this.#isReady = true;
    this.#updateConditions();
  }

  /** Another replica may have led since this one last did. */
  markStale(): void {
    this.#listing.markStale();
    this.#placement.forgetGroups();
    this.registration.resetNodeless();
    this.launcher.resume();
  }

  /** Resolves when the fleet is current, or has failed to become so. */
  async catchUp(): Promise<void> {
    await this.#context.tasks.run('Listing servers', () => this.#listing.catchUp(), this.#listing);
  }

  /** Starts the work that is due, and waits for none of it. Once for each loop of the autoscaler. */
  reconcile(): void {
    const { tasks } = this.#context;
    this.launcher.resume();
    this.termination.resume();
    void tasks.run('Listing servers', () => this.#listing.listIfDue());
    tasks.runPeriodic('Reading the catalog', () => this.#catalog.update());
    tasks.runPeriodic('Reading primary IPs', () => this.#catalog.updateFreedAddresses());
    tasks.runPeriodic('Looking for in-tree servers', () => this.#unadopted.listIfDue());
    tasks.runPeriodic('Looking for disowned servers', () => this.#disowned.listOnce());
    tasks.runPeriodic('Clearing placement groups', () => this.#placement.collectGarbage());
    tasks.runPeriodic('Revoking join tokens', () => this.#joinTokens.collectGarbage());
    tasks.runPeriodic('Updating servers', () => this.#updater.updateAll());
    this.#updateConditions();
  }

  async reload(plan: Plan): Promise<void> {
    const { cluster } = this.#context.store.owner;
    if (plan.config.cluster !== cluster) {
      throw new Error(`cluster cannot change from "${cluster}" without a restart`);
    }
    await this.#catalog.reload(plan);
    this.#updateConditions();
  }

  /** Reads one server again. False when it is gone, or no longer ours. */
  reread(machine: ServerMachine): Promise<boolean> {
    return rereadServer(machine, this.#context);
  }

  /** Makes a replacement an ordinary machine of its pool. Rejects with OperationCancelledError when a limit forbids it. */
  async promote(replacement: ServerMachine): Promise<void> {
    const { pools, store } = this.#context;
    if (!(await this.reread(replacement))) return;
    const pool = pools.get(replacement.pool);
    if (!pool || !canPromote(replacement, pool, this.#context)) throw new OperationCancelledError();
    const labels = withCandidate(replacement.server.labels, undefined);
    store.update(replacement, { isBeingPromoted: true });
    try {
      await writeLabels(replacement, labels, this.#context, whileLeading(this.#context));
    } finally {
      store.update(replacement, { isBeingPromoted: false });
    }
  }

  /** Has a replacement replace another server than the one that it was bought for. */
  async reassign(replacement: ServerMachine, candidate: ServerMachine): Promise<void> {
    if (replacement.replaces === candidate.server.id) return;
    if (!(await this.reread(replacement))) throw new OperationCancelledError();
    const labels = withCandidate(replacement.server.labels, candidate);
    await writeLabels(replacement, labels, this.#context, whileLeading(this.#context));
  }

  /** Takes back a replacement that has no Node. One whose create is in flight has to get its server first. */
  async discard(replacement: Machine): Promise<void> {
    if (replacement.server) await this.termination.terminate(replacement, 'unregistered');
    else if (replacement.phase.name === 'pending') this.#context.store.remove(replacement);
  }

  /** For reports. No decision relies on it. */
  setProgress(machine: ServerMachine, progress: ReplacementProgress | undefined): void {
    if (isDeepStrictEqual(machine.replacement, progress)) return;
    this.#context.store.update(machine, { replacement: progress });
    this.events.emit('replacement', { pool: machine.pool, progress });
  }

  /** For conditions that do not follow from the fleet's state. They replace that source's earlier ones. */
  setConditions(source: string, conditions: readonly Condition[]): void {
    if (isDeepStrictEqual(conditions, this.#outsideConditions.get(source) ?? [])) return;
    this.#outsideConditions.set(source, conditions);
    this.#updateConditions();
  }

  report(): FleetReport {
    const { clock, mayAct } = this.#context;
    const listedAt = Math.round(clock.now() - this.#listing.age);
    return {
      ...reportFleet(this.#context, this.#unadopted.all(), this.#conditions()),
      active: mayAct(),
      listedAt,
    };
  }

  /** Buys nothing more, and gives requests under way a few seconds to end. */
  async close(): Promise<void> {
    this.launcher.stop();
    const tasksEnded = this.#context.tasks.close();
    // Until the fleet is ready it only reads, so no reply is needed.
    if (this.#isReady) await tasksEnded;
  }

  #conditions(): Condition[] {
    const outside = [...this.#outsideConditions.values()].flat();
    if (!this.#isReady) return outside;
    return distinct([
      ...hetznerConditions(this.#listing.failure, this.#context.client),
      ...conditionsOf(this.#context, this.#unadopted.all()),
      ...listDisownedConditions(this.#disowned.all(), this.#context),
      ...outside,
    ]);
  }

  #updateConditions(): void {
    this.events.emit('conditions', this.#conditionLog.update(aggregate(this.#conditions())));
  }
}

function createContext(options: FleetOptions): Context {
  const { client, clock, log, plan } = options;
  const { isLeader = () => false, nodeOf = () => undefined, isNodeOutage = () => false } = options;
  const { randomSuffix = () => randomBytes(5).toString('hex') } = options;
  const events = new EventEmitter<FleetEvents>();
  const catalog = new Catalog(client, clock);
  const pools = new Pools(plan, catalog, clock, options.syncsNodes ?? false);
  // A machine that takes or frees an address changes the headroom of other pools too.
  const changed = (pool?: string): void =>
    void events.emit('changed', pool && pools.get(pool)?.resolved.addresses ? undefined : pool);
  const getRemoteDate = (): number => client.date;
  const store = new MachineStore(plan.config.cluster, clock, getRemoteDate, changed);
  return {
    client,
    clock,
    log,
    events,
    catalog,
    getRemoteDate,
    nodeOf,
    isNodeOutage,
    listDeclaredFeatures: options.listDeclaredFeatures ?? (() => undefined),
    tasks: new Tasks(clock, log),
    store,
    pools,
    addresses: new AddressClaims(store),
    backoffs: new Backoffs(clock, changed),
    nameFor: (pool) => `${hostNameOf(pool)}-${randomSuffix()}`,
    mayAct: (requester) => isLeader() || (requester?.isRequestActive() ?? false),
  };
}

function hostNameOf(pool: string): string {
  return pool
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, 50)
    .replace(/-$/, '');
}
