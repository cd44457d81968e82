import type { Logger } from 'pino';
import { DURATIONS } from '../fleet/durations.ts';
import { FleetError } from '../fleet/errors.ts';
import { Fleet, type FleetOptions } from '../fleet/fleet.ts';
import { managedServerOf } from '../fleet/managed-server.ts';
import { isBuilding, type Machine } from '../fleet/state/machine.ts';
import type { NodeIndex } from '../fleet/sync/node-index.ts';
import type { NodeSource } from '../nodes/source.ts';
import { waitAtMost, type Clock } from '../time/clock.ts';
import { autoscalerConditions } from './conditions.ts';
import { Leadership, Session } from './leadership.ts';
import { NamedNodes } from './named-nodes.ts';
import { NodeGroups } from './node-groups.ts';
import type { PoolView } from './pool-view.ts';
import { ScaleUps } from './scale-ups.ts';
import type { TypeSelectorWatch } from './type-selectors.ts';

/** The fleet, driven by the autoscaler that leads. connection.ts has the calls themselves. */
export class Provider {
  readonly fleet: Fleet;
  readonly leadership: Leadership;
  readonly groups: NodeGroups;
  readonly scaleUps: ScaleUps;
  readonly namedNodes = new NamedNodes();
  /** By group id: the part of this loop's scale-up that the expander has left to that group. */
  readonly scaleUpLimits = new Map<string, number>();
  /** Undefined without Node sync. */
  typeSelectors?: TypeSelectorWatch;
  readonly log: Logger;
  readonly #clock: Clock;
  #watchedNodes?: NodeIndex;
  #loading?: Promise<void>;

  constructor(
    options: Omit<FleetOptions, 'isLeader' | 'nodeOf' | 'isNodeOutage' | 'listDeclaredFeatures'>,
  ) {
    this.#clock = options.clock;
    this.log = options.log;
    this.leadership = new Leadership(options.clock);
    this.scaleUps = new ScaleUps(options.clock, this.leadership, (pool) =>
      this.groups.dropViews(pool),
    );
    this.fleet = new Fleet({
      ...options,
      isLeader: () => this.leadership.isLeading && this.fleet.isCurrent,
      nodeOf: (server) => this.#watchedNodes?.nodeOf(server) ?? this.namedNodes.nodeOf(server),
      isNodeOutage: () => this.#watchedNodes?.isOutage ?? false,
      listDeclaredFeatures: () => this.#watchedNodes?.listDeclaredFeatures(),
    });
    this.groups = new NodeGroups(this.fleet.state, this.scaleUps, this.leadership);
    this.fleet.events.on('changed', (pool) => this.groups.dropViews(pool));
  }

  /** As `Fleet.load`. Calls that come meanwhile wait for it. */
  load(alongside?: Promise<unknown>): Promise<void> {
    return (this.#loading = this.fleet.load(alongside));
  }

  beginSession(): Session {
    // While a leader is connected here, no other replica can have changed anything.
    if (!this.leadership.isLeading) {
      this.fleet.markStale();
      this.namedNodes.clear();
    }
    this.groups.dropViews();
    return new Session(this.#clock);
  }

  endSession(session: Session): void {
    if (session.isLeading) this.log.info('The autoscaler has disconnected');
    this.leadership.end(session);
    this.groups.dropViews();
    this.fleet.launcher.resume();
  }

  /** Rejects rather than let a caller act on servers that another replica may have changed. */
  async becomeCurrent(timeout: number): Promise<void> {
    if (this.fleet.isCurrent) return;
    const catchingUp = Promise.all([this.#loading, this.fleet.catchUp()]);
    await waitAtMost(this.#clock, timeout, catchingUp);
    if (!(this.fleet.isCurrent as boolean)) {
      throw new FleetError('unavailable', 'waiting for a listing of servers from Hetzner');
    }
  }

  /** For Refresh, with which the autoscaler begins each loop. */
  async beginLoop(session: Session, callEndsAt: number): Promise<void> {
    const { fleet } = this;
    const isFirst = !session.isAutoscaler;
    this.leadership.noteRefresh(session);
    if (isFirst) this.log.info('An autoscaler leads through this provider');
    // A refusal that arrives now sends the autoscaler to the next offering one loop sooner.
    const hasFallback = ({ pool }: Machine): boolean =>
      (fleet.state.pools.get(pool)?.resolved.offerings.length ?? 0) > 1;
    const wait = Math.min(DURATIONS.firstCreate, callEndsAt - this.#clock.monotonic());
    await waitAtMost(this.#clock, wait, fleet.launcher.settled(hasFallback));

    fleet.state.pools.setAutoscalerTimers(session.flags);
    fleet.registration.reconcile(this.namedNodes.endLoop());
    this.#reconcile();
    if (isFirst && session.isNewProcess) this.scaleUps.forgetBackoffs();
    this.scaleUpLimits.clear();
    const podSelectors = this.typeSelectors?.list(fleet.state.pools.plan.config.pools) ?? [];
    this.groups.beginLoop(!(isFirst && session.isNewProcess), podSelectors);
    fleet.setConditions('autoscaler', autoscalerConditions(this.#views(), this.scaleUps));
    // Node sync may act from now on, and so looks at every Node.
    if (isFirst) fleet.events.emit('synced');
  }

  /** Stands in for the autoscaler's loops while a person's order is built, and no autoscaler leads. */
  async followOrder(machines: readonly Machine[]): Promise<void> {
    const { store } = this.fleet.state;
    const isOnItsWay = (machine: Machine): boolean =>
      store.has(machine) &&
      (!machine.server ||
        (isBuilding(machine) &&
          this.#clock.monotonic() - machine.knownSince < DURATIONS.longestBuild));
    do {
      await this.fleet.tasks.sleep(DURATIONS.manualLoop);
      if (!this.leadership.isLeading) this.#reconcile();
    } while (machines.some(isOnItsWay));
  }

  /** The fleet as Node sync sees it. */
  nodeSource(): NodeSource {
    const { fleet, leadership } = this;
    return {
      isActive: () => leadership.isLeading && fleet.isCurrent,
      isLastLeader: () => leadership.isLastLeader,
      serverOf: (node) => managedServerOf(node, fleet.state),
      setNodes: (nodes, nodeReader) => {
        this.#watchedNodes = nodes;
        fleet.termination.setNodeReader(nodeReader);
      },
      setClusterUid(uid) {
        fleet.state.store.setClusterUid(uid);
        fleet.events.emit('synced');
      },
      onChange(listener) {
        fleet.events.on('synced', listener);
        return () => fleet.events.off('synced', listener);
      },
    };
  }

  #reconcile(): void {
    const { store, pools } = this.fleet.state;
    this.fleet.reconcile();
    // Failed machines go only between loops. In mid-loop, the autoscaler would see the group's
    // smaller size beside its old headroom, and ask the same group again.
    for (const name of pools.byName.keys()) {
      if (![...store.ofPool(name)].some(({ phase }) => phase.name === 'failed')) continue;
      this.groups.dropViews(name);
      const groups = [...(this.groups.pool(name)?.groups.values() ?? [])];
      const { report, drop } = this.scaleUps.judgeFailures(groups, this.#clock.monotonic());
      this.scaleUps.noteReported(report);
      for (const machine of drop) store.remove(machine);
    }
  }

  #views(): PoolView[] {
    return [...this.fleet.state.pools.byName.keys()].flatMap(
      (name) => this.groups.pool(name) ?? [],
    );
  }
}
