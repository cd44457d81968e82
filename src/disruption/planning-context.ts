// What the methods plan one pool with, and the capacity that commands have reserved so far.
import type { FleetState } from '../fleet/context.ts';
import type { Machine } from '../fleet/state/machine.ts';
import { isBeingRemoved } from '../kubernetes/node.ts';
import { computeBudget, type DisruptionBudget } from './budget.ts';
import type { ClusterView } from './cluster-view.ts';
import type { ConsolidationMemory } from './consolidation/types.ts';
import type { PoolSnapshot } from './pool-snapshot.ts';
import { createBaseline, type Snapshot } from './baseline.ts';
import { listMovablePods, simulateDrain } from './simulate-drain.ts';
import { addBootingReplacement, addNewNode, closeCandidate } from './simulated-nodes.ts';
import type { DisruptionCommand, PoolNode } from './types.ts';

/** The cluster as it will be once every command has run. Shared by all pools, so no two count on the same capacity. */
export class Reservations {
  /** How many simulations have been run, which is what planning costs. */
  forkCount = 0;
  #snapshot?: Snapshot;
  #newNodeCount = 0;
  readonly #pools: readonly PoolSnapshot[];
  readonly #view: ClusterView;
  readonly #state: FleetState;

  constructor(pools: readonly PoolSnapshot[], view: ClusterView, state: FleetState) {
    this.#pools = pools;
    this.#view = view;
    this.#state = state;
  }

  fork(): Snapshot {
    this.forkCount++;
    return this.#getSnapshot().fork();
  }

  nameNewNode(): string {
    return `new-node-${++this.#newNodeCount}`;
  }

  /** Adds the command's replacements to `snapshot`, and returns their Node names. */
  addReplacements(
    snapshot: Snapshot,
    { pool, candidates, replacements }: DisruptionCommand,
  ): string[] {
    const [model] = candidates;
    if (!model) return [];
    return replacements.map((source) => {
      if (source.kind === 'reuse') {
        addBootingReplacement(snapshot, source.machine, model, this.#view, this.#state);
        return source.machine.name;
      }
      const name = this.nameNewNode();
      addNewNode(
        snapshot,
        { name, pool, offering: source.offering, model },
        this.#view,
        this.#state,
      );
      return name;
    });
  }

  reserve(command: DisruptionCommand): void {
    const snapshot = this.#getSnapshot();
    this.addReplacements(snapshot, command);
    this.#drain(snapshot, command.candidates);
  }

  #getSnapshot(): Snapshot {
    if (this.#snapshot) return this.#snapshot;
    const commands = this.#pools.flatMap((pool) => pool.commands);
    const { snapshot } = createBaseline(
      this.#view,
      commands.flatMap(({ candidates }) => candidates),
    );
    for (const { candidates, replacements } of commands) {
      const [model] = candidates;
      if (!model) continue;
      for (const machine of replacements)
        addBootingReplacement(snapshot, machine, model, this.#view, this.#state);
      this.#drain(snapshot, candidates);
    }
    return (this.#snapshot = snapshot);
  }

  #drain(snapshot: Snapshot, candidates: readonly PoolNode[]): void {
    for (const candidate of candidates) closeCandidate(snapshot, candidate);
    const pods = candidates.flatMap((candidate) => listMovablePods(candidate, this.#view));
    simulateDrain(snapshot, pods, this.#view);
  }
}

export class PlanningContext {
  readonly poolSnapshot: PoolSnapshot;
  readonly view: ClusterView;
  readonly state: FleetState;
  readonly reservations: Reservations;
  readonly budget: DisruptionBudget;
  readonly memory?: ConsolidationMemory;
  /** The commands of this pass. */
  readonly planned: DisruptionCommand[] = [];
  /** Replacements that no command uses yet. */
  readonly unassigned: Set<Machine>;

  constructor(
    poolSnapshot: PoolSnapshot,
    view: ClusterView,
    state: FleetState,
    reservations: Reservations,
    memory?: ConsolidationMemory,
  ) {
    this.memory = memory;
    this.poolSnapshot = poolSnapshot;
    this.view = view;
    this.state = state;
    this.reservations = reservations;
    this.budget = computeBudget(poolSnapshot, view);
    this.unassigned = new Set(poolSnapshot.unassigned);
  }

  /** The servers that this pass has decided to buy, which the store does not have yet. */
  get plannedPurchaseCount(): number {
    return this.planned
      .flatMap(({ replacements }) => replacements)
      .filter(({ kind }) => kind === 'purchase').length;
  }

  /** The nodes that no command uses. The autoscaler is about to remove none of them either. */
  listIdleNodes(): PoolNode[] {
    const { commands, nodes, unassigned } = this.poolSnapshot;
    const busy = new Set<Machine>([
      ...[...commands, ...this.planned].flatMap(({ candidates }) =>
        candidates.map(({ machine }) => machine),
      ),
      ...commands.flatMap(({ replacements }) => replacements),
      ...unassigned,
    ]);
    return [...nodes.values()].filter(
      ({ machine, marks, node }) => !busy.has(machine) && !marks.command && !isBeingRemoved(node),
    );
  }

  forkSnapshot(): Snapshot {
    return this.reservations.fork();
  }

  nameNewNode(): string {
    return this.reservations.nameNewNode();
  }
}
