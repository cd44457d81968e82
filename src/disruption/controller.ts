// The disruption loop: read the pools, advance the running commands, plan new ones, and clean up.
import { DURATIONS } from '../fleet/durations.ts';
import { OperationCancelledError } from '../fleet/errors.ts';
import type { Fleet } from '../fleet/fleet.ts';
import { serverIdIn } from '../fleet/provider-id.ts';
import type { Machine } from '../fleet/state/machine.ts';
import type { ReplacementProgress } from '../fleet/state/replacement.ts';
import type { Condition } from '../fleet/status/condition.ts';
import type { ClusterNode } from '../kubernetes/node.ts';
import { uncordonPatch } from '../nodes/cordon.ts';
import { backoffMark, readMarks } from '../nodes/marks.ts';
import type { NodeController, NodeControllerContext } from '../nodes/source.ts';
import { waitAtMost } from '../time/clock.ts';
import { ClusterView } from './cluster-view.ts';
import { ClusterWriter } from './cluster-writer.ts';
import {
  backOffCandidate,
  persistCommand,
  releaseNode,
  type WriteContext,
} from './command-writer.ts';
import { ConsolidationMonitor } from './consolidation/monitor.ts';
import type { ConsolidationMemory } from './consolidation/types.ts';
import { Executor } from './executor.ts';
import { findMethod } from './methods/index.ts';
import { ObjectWatch } from './object-watch.ts';
import { PlanSchedule } from './plan-schedule.ts';
import type { DisruptionPlan } from './planner.ts';
import { readPoolSnapshot, type PoolSnapshot } from './pool-snapshot.ts';
import { RebuildExecutor } from './rebuild-executor.ts';
import { blockOn, waitFor, type DisruptionCommand } from './types.ts';

export interface DisruptionOptions extends NodeControllerContext {
  readonly fleet: Fleet;
  /** The name of the pod that this process runs in. */
  readonly ownPod?: string;
}

export class DisruptionController implements NodeController {
  #wake = (): void => undefined;
  #isBusy = false;
  #plan: unknown;
  /** The machines that show a progress of ours. */
  #shown = new Set<Machine>();
  readonly #options: DisruptionOptions;
  readonly #context: WriteContext;
  readonly #executor: Executor;
  readonly #rebuilds: RebuildExecutor;
  readonly #watch: ObjectWatch;
  readonly #schedule: PlanSchedule;
  readonly #monitor: ConsolidationMonitor;

  constructor(options: DisruptionOptions) {
    const { fleet, kubernetes, nodes, owner, isActive } = options;
    const { clock } = fleet.state;
    const writer = new ClusterWriter(kubernetes, nodes, clock, isActive);
    this.#options = options;
    this.#context = { fleet, kubernetes, writer, owner, isActive };
    this.#executor = new Executor(this.#context);
    this.#rebuilds = new RebuildExecutor(this.#context);
    this.#watch = new ObjectWatch(kubernetes, clock, () => this.wake());
    this.#schedule = new PlanSchedule(clock);
    this.#monitor = new ConsolidationMonitor(fleet);
  }

  wake(): void {
    this.#wake();
  }

  /** A round every second while a command runs, and otherwise on a change and now and then. */
  async run(signal: AbortSignal): Promise<never> {
    const { fleet, isActive, nodes } = this.#options;
    const { clock } = fleet.state;
    signal.addEventListener('abort', () => this.#watch.stop());
    for (;;) {
      const { promise: woken, resolve } = Promise.withResolvers<undefined>();
      this.#wake = () => resolve(undefined);
      this.#isBusy = false;
      if (isActive() && nodes.hasSynced)
        await fleet.tasks.run('Replacing nodes', () => this.#runRound());
      this.#watch.stopIfIdle();
      const { hasJustMoved } = this.#executor;
      await clock.sleep(
        hasJustMoved ? DURATIONS.roundAfterMove : DURATIONS.replacementRound,
        signal,
      );
      if (!(this.#isBusy as boolean)) await waitAtMost(clock, DURATIONS.drainCheck, woken);
    }
  }

  async #runRound(): Promise<void> {
    const { state } = this.#options.fleet;
    if (this.#plan !== state.pools.plan) this.#schedule.reset();
    this.#plan = state.pools.plan;
    let pools = this.#readPools();
    if (pools.some(({ commands }) => commands.length > 0)) {
      this.#isBusy = true;
      const view = this.#readView() ?? this.#watch.failure;
      if (view) await this.#executor.advance(pools, view);
      pools = this.#readPools();
    }

    this.#rebuilds.advance(pools);
    this.#isBusy ||= pools.some(({ rebuilds }) =>
      rebuilds.some(({ status }) => status === 'running'),
    );

    const observed = pools.some(({ pool }) => pool.consolidates) && this.#readView();
    const memory: ConsolidationMemory = observed
      ? await this.#monitor.observe(pools, observed)
      : new Map();
    this.#reportWatchFailure(pools);
    // A search pauses for other work, and its result is valid for this round alone.
    if (memory.values().some(({ exchanges }) => exchanges.length > 0)) this.#schedule.reset();
    if (observed) pools = this.#readPools();

    const due = this.#listDue(pools);
    // The next command may be waiting for a server to go, and that changes no Node.
    this.#isBusy ||= due.size > 0 && pools.some(({ pool }) => this.#hasDeleteInProgress(pool.name));
    const view = due.size > 0 ? this.#readView() : undefined;
    const fingerprint = this.#getFingerprint(pools, due);
    const plan =
      view &&
      this.#schedule.isDue(fingerprint) &&
      this.#schedule.plan(fingerprint, pools, view, state, { memory });
    this.#showProgress(pools, plan ? plan.commands : [], due, view !== undefined);
    if (plan) await this.#execute(plan, pools, view);
    // A drain mark of format 2 has no command beside it, and its Node stays cordoned if it gets one.
    if (view || due.size === 0 || this.#watch.failure)
      await this.#releaseStrays(this.#readPools(), due);
  }

  /** The autoscaler removes no node of a pool that consolidates, so without pods nothing would. */
  #reportWatchFailure(pools: readonly PoolSnapshot[]): void {
    const { failure } = this.#watch;
    const conditions = pools.flatMap(({ pool }): Condition | [] =>
      failure && pool.consolidates
        ? {
            reason: 'ReplacementBlocked',
            severity: 'warning',
            pool: pool.name,
            message: `it cannot shrink: ${failure.detail}`,
            action: failure.action,
          }
        : [],
    );
    this.#options.fleet.setConditions('consolidation', conditions);
  }

  #hasDeleteInProgress(poolName: string): boolean {
    const machines = this.#options.fleet.state.store.ofPool(poolName);
    return machines.values().some(({ server }) => server?.status === 'deleting');
  }

  #readPools(): PoolSnapshot[] {
    const { fleet, owner, writer } = this.#context;
    const source = { state: fleet.state, owner, getNode: (name: string) => writer.getNode(name) };
    return fleet.state.pools.all().map((pool) => readPoolSnapshot(pool, source));
  }

  #readView(): ClusterView | undefined {
    const { writer } = this.#context;
    const objects = this.#watch.read();
    return (
      objects &&
      new ClusterView(writer.applyWrites(objects), writer.listNodes(), this.#options.ownPod)
    );
  }

  /** The machines that need a decision, each with the reason that is shown while none can be made. */
  #listDue(
    pools: readonly PoolSnapshot[],
  ): Map<Machine, ReplacementProgress['reason'] | undefined> {
    const due = new Map<Machine, ReplacementProgress['reason'] | undefined>();
    for (const snapshot of pools) {
      for (const node of snapshot.nodes.values()) {
        const method = !node.marks.command && findMethod(node, snapshot, this.#options.fleet.state);
        if (method) due.set(node.machine, method.needsPodsToConfirm ? undefined : method.reason);
      }
      for (const machine of snapshot.unassigned) due.set(machine, undefined);
    }
    return due;
  }

  #getFingerprint(pools: readonly PoolSnapshot[], due: ReadonlyMap<Machine, unknown>): string {
    const { store } = this.#options.fleet.state;
    return JSON.stringify([
      Array.from(due, ([{ name }, reason]) => [name, reason]),
      pools.map(({ pool, nodes, commands, rebuilds }) => [
        rebuilds.map(({ status }) => status),
        store.ofPool(pool.name).size,
        commands.map(({ candidates }) => candidates.map(({ marks }) => Boolean(marks.drain))),
        nodes
          .values()
          .filter(({ marks }) => marks.backoff)
          .toArray().length,
      ]),
    ]);
  }

  #showProgress(
    pools: readonly PoolSnapshot[],
    planned: readonly DisruptionCommand[],
    due: ReadonlyMap<Machine, ReplacementProgress['reason'] | undefined>,
    hasView: boolean,
  ): void {
    const { fleet } = this.#options;
    const { failure } = this.#watch;
    const running = pools.flatMap(({ commands }) =>
      commands.flatMap(({ candidates }) => candidates),
    );
    const shown = new Set<Machine>(running.map(({ machine }) => machine));
    for (const { reason, candidates } of planned) {
      for (const { machine } of candidates) {
        fleet.setProgress(machine, {
          reason,
          step: 'launching',
          detail: 'the replacement has started',
        });
        shown.add(machine);
      }
    }
    for (const rebuild of pools.flatMap(({ rebuilds }) => rebuilds)) {
      const { machine, stored } = rebuild;
      const progress = this.#rebuilds.getProgress(rebuild);
      if (!progress || shown.has(machine) || due.has(machine)) continue;
      fleet.setProgress(machine, { reason: stored.reason, ...progress });
      shown.add(machine);
    }
    for (const [machine, reason] of due) {
      const progress = hasView
        ? this.#schedule.deferrals.get(machine)
        : reason && { reason, ...(failure ? blockOn(failure) : waitFor('for the list of pods')) };
      if (!progress || !machine.server) continue;
      fleet.setProgress(machine, progress);
      shown.add(machine);
    }
    for (const machine of this.#shown.difference(shown)) {
      if (!machine.server || !fleet.state.store.has(machine)) continue;
      // A delete can still be cancelled, and the progress then has to go.
      if (machine.phase.name === 'deleting' && machine.replacement?.step === 'deleting')
        shown.add(machine);
      else fleet.setProgress(machine, undefined);
    }
    this.#shown = shown;
  }

  async #execute(
    { commands, discards, promotions }: DisruptionPlan,
    pools: readonly PoolSnapshot[],
    view: ClusterView,
  ): Promise<void> {
    const { fleet } = this.#options;
    const unused = commands
      .filter(({ reason }) => reason === 'surplus')
      .flatMap(({ candidates }): Machine[] => candidates.map(({ machine }) => machine))
      .concat(discards);
    const tasks = [
      ...unused.map((machine) => async () => {
        const snapshot = pools.find(({ pool }) => pool.name === machine.pool);
        if (snapshot) await backOffCandidate(machine, snapshot, this.#context);
      }),
      ...commands.map((command) => async () => {
        const snapshot = pools.find(({ pool }) => pool === command.pool);
        if (snapshot) await persistCommand(command, snapshot, view, this.#context);
      }),
      ...discards.map((machine) => () => fleet.discard(machine)),
      ...promotions.map((machine) => () => fleet.promote(machine)),
    ];
    this.#isBusy ||= commands.length > 0;
    const results = await Promise.allSettled(tasks.map((task) => task()));
    for (const result of results) {
      if (result.status === 'fulfilled') continue;
      if (!(result.reason instanceof OperationCancelledError)) throw result.reason;
      this.#schedule.reset();
    }
  }

  /** Undoes the marks that belong to no command, as when a pool has left the config. */
  async #releaseStrays(
    pools: readonly PoolSnapshot[],
    due: ReadonlyMap<Machine, unknown>,
  ): Promise<void> {
    const { writer, owner } = this.#context;
    for (const { machine, node, marks } of pools.flatMap(({ nodes }) => [...nodes.values()])) {
      if (marks.command) continue;
      if (marks.drain?.owner === owner) await releaseNode(node, this.#context);
      else if (marks.backoff && !due.has(machine))
        await writer.patchNode(node, { annotations: backoffMark(undefined) });
    }
    for (const node of writer.listNodes()) {
      if (uncordonPatch(node, owner) && this.#isOutsidePools(node))
        await releaseNode(node, this.#context);
    }
  }

  #isOutsidePools(node: ClusterNode): boolean {
    const { pools, store } = this.#options.fleet.state;
    const machine = store.withId(serverIdIn(node.providerID));
    // The Node of a deleted server lingers, and no pod may be sent there.
    if (!machine) return readMarks(node.annotations).drain?.verifiedAt === undefined;
    return machine.phase.name !== 'deleting' && !pools.get(machine.pool);
  }
}
