// The servers, Nodes and pods as `plan` changes them in memory. It sends no request.
import { ClusterView } from '../../disruption/cluster-view.ts';
import { readPoolSnapshot, type PoolSnapshot } from '../../disruption/pool-snapshot.ts';
import { createBaseline, type Snapshot } from '../../disruption/baseline.ts';
import { selectMovablePods, simulateDrain, type Move } from '../../disruption/simulate-drain.ts';
import { addNewNode, closeCandidate } from '../../disruption/simulated-nodes.ts';
import type { Blocker, DisruptionCommand, PoolNode } from '../../disruption/types.ts';
import type { FleetState } from '../../fleet/context.ts';
import { buildNodeTemplate } from '../../fleet/node-template.ts';
import { providerIdOf } from '../../fleet/provider-id.ts';
import type { ServerMachine } from '../../fleet/state/machine.ts';
import type { PoolState } from '../../fleet/state/pool.ts';
import { findRebuildOffering } from '../../fleet/state/rebuilds.ts';
import type { NodeIndex } from '../../fleet/sync/node-index.ts';
import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import type { ClusterObjects } from '../../kubernetes/contract.ts';
import { readNode, type Changes, type ClusterNode, type NodePatch } from '../../kubernetes/node.ts';
import type { ClusterPod } from '../../kubernetes/objects/pod.ts';
import type { Labels } from '../../pools/labels.ts';
import { toSchedulingNode } from '../../scheduling/node-info.ts';
import { createSuccessor } from '../../scheduling/pod-info.ts';
import { simulateScheduling } from '../../scheduling/simulate.ts';
import { addServer, rebuildServer, setCandidate } from './simulated-servers.ts';

export type Moves = ReadonlyMap<ClusterPod, Move>;

export interface ClusterInput {
  /** Its store is changed. */
  readonly state: FleetState;
  /** The index behind `state.nodeOf`, which is filled from `nodes`. */
  readonly nodeIndex: NodeIndex;
  readonly nodes: readonly ClusterNode[];
  readonly objects: ClusterObjects;
  readonly ownPod?: string;
}

export class SimulatedCluster {
  readonly state: FleetState;
  /** As in a snapshot. It applies from the next `read` on. */
  scoredNodeLimit?: number;
  readonly #input: ClusterInput;
  readonly #nodes = new Map<string, ClusterNode>();
  #pods: readonly ClusterPod[];
  #view?: ClusterView;
  /** The pods' placement since `#view` was built, without the placeholders. */
  #snapshot?: Snapshot;
  #purchaseCount = 0;

  constructor(input: ClusterInput) {
    this.state = input.state;
    this.#input = input;
    this.#pods = input.objects.pods;
    for (const node of input.nodes) this.#setNode(node);
  }

  get nodeCount(): number {
    return this.#nodes.size;
  }

  findNode({ server }: ServerMachine): ClusterNode | undefined {
    return this.#nodes.get(this.state.nodeOf(server)?.name ?? '');
  }

  patchNode(node: ClusterNode, { labels, annotations, taints, cordoned }: NodePatch): void {
    this.#setNode({
      ...node,
      labels: applyChanges(node.labels, labels),
      annotations: applyChanges(node.annotations, annotations),
      taints: (taints ?? node.taints).filter(
        ({ key }) => cordoned !== false || key !== 'node.kubernetes.io/unschedulable',
      ),
      cordoned: cordoned ?? node.cordoned,
    });
  }

  /** What the planner reads, with every change so far. Later changes are simulated on this view. */
  read(): { pools: PoolSnapshot[]; view: ClusterView } {
    const { state } = this;
    if (this.#snapshot) this.#pods = this.#collectPods(this.#snapshot);
    this.#view = this.#snapshot = undefined;
    const source = {
      state,
      owner: state.store.owner.cluster,
      getNode: (name: string) => this.#nodes.get(name),
    };
    return {
      pools: state.pools.all().map((pool) => readPoolSnapshot(pool, source)),
      view: this.#getView(),
    };
  }

  /** Adds a server that has joined. `model` gives its Node the pods that every node of the pool has. */
  buyServer(pool: PoolState, offering: ResolvedOffering, model?: PoolNode): ServerMachine {
    const machine = addServer(++this.#purchaseCount, pool, offering, this.state);
    this.joinNode(machine, pool, offering, model);
    return machine;
  }

  /** Gives a server the Ready Node that its offering's template describes. */
  joinNode(
    machine: ServerMachine,
    pool: PoolState,
    offering: ResolvedOffering,
    model?: PoolNode,
  ): void {
    const { name, server } = machine;
    const template = buildNodeTemplate(pool, offering, this.state);
    if (!template) return;
    const snapshot = this.#getSnapshot();
    snapshot.removeNode(name);
    if (model) addNewNode(snapshot, { name, pool, offering, model }, this.#getView(), this.state);
    else {
      const labels = { ...template.labels, 'kubernetes.io/hostname': name };
      snapshot.addNode(toSchedulingNode({ ...template, name, labels }));
    }
    const { node } = snapshot.requireNode(name);
    const isLikeModel = model?.machine.spec.serverType === offering.serverType;
    this.#setNode({
      ...createReadyNode(server),
      ...node,
      capacity: isLikeModel ? model.node.capacity : template.capacity,
      allocatable: { ...template.allocatable, ...node.allocatable },
      extendedResources: model?.node.extendedResources ?? {},
    });
    this.state.store.update(machine, { phase: { name: 'ready' } });
  }

  /** Runs a command to its end. With a blocker, from the drain or from `findBlocker`, nothing changes. */
  applyCommand(
    { pool, candidates, replacements, isRebuild }: DisruptionCommand,
    findBlocker: (moves: Moves) => Blocker | undefined,
  ): { moves: Moves; purchases: ServerMachine[]; blocker?: Blocker } {
    const view = this.#getView();
    const before = this.#getSnapshot();
    const snapshot = (this.#snapshot = before.fork());
    const [model] = candidates;
    const machines = replacements.map((source) =>
      source.kind === 'reuse' ? source.machine : this.buyServer(pool, source.offering, model),
    );
    const purchases = machines.filter((_, index) => replacements[index]?.kind === 'purchase');
    const names = machines.map(({ name }) => name);
    for (const candidate of candidates) closeCandidate(snapshot, candidate);
    // The snapshot also has the pods that earlier commands have moved to a candidate.
    const listPods = (isDead: boolean): ClusterPod[] =>
      candidates
        .filter(({ machine }) => Boolean(machine.dead) === isDead)
        .flatMap((candidate) => {
          const { node, pods } = before.requireNode(candidate.node.name);
          const bound = pods.map((pod) => bindPod(pod, node.name));
          return selectMovablePods(bound, view);
        });
    const drain = simulateDrain(snapshot, listPods(false), view, names);
    const { moves = new Map<ClusterPod, Move>() } = drain;
    const blocker = drain.blocker ?? findBlocker(moves);
    if (blocker) {
      for (const machine of purchases) this.deleteServer(machine);
      this.#snapshot = before;
      return { moves, purchases: [], blocker };
    }
    for (const machine of machines) setCandidate(machine, model?.machine, this.state);
    for (const candidate of candidates) {
      if (isRebuild) this.rebuildNode(candidate.machine, pool, candidate);
      else this.deleteServer(candidate.machine);
    }
    simulateScheduling(snapshot, listPods(true).map(createSuccessor));
    return { moves, purchases };
  }

  /** False when the server cannot be rebuilt with its pool's settings. */
  rebuildNode(machine: ServerMachine, pool: PoolState, model?: PoolNode): boolean {
    const offering = findRebuildOffering(machine, pool);
    if (!offering) return false;
    this.#deleteNode(machine);
    rebuildServer(machine, pool, offering, this.state);
    this.joinNode(machine, pool, offering, model);
    return true;
  }

  deleteServer(machine: ServerMachine): void {
    this.#deleteNode(machine);
    this.state.store.remove(machine);
  }

  #deleteNode(machine: ServerMachine): void {
    const node = this.findNode(machine);
    if (!node) return;
    this.#getSnapshot().removeNode(node.name);
    this.#nodes.delete(node.name);
    this.#input.nodeIndex.delete(node.name);
  }

  #setNode(node: ClusterNode): void {
    this.#nodes.set(node.name, node);
    this.#input.nodeIndex.add({ name: node.name, providerID: node.providerID, status: node });
  }

  #getView(): ClusterView {
    const { objects, ownPod } = this.#input;
    const { scoredNodeLimit } = this;
    // Every snapshot of a view is created from its `objects`.
    const objectsWithLimit = { ...objects, pods: this.#pods, scoredNodeLimit };
    return (this.#view ??= new ClusterView(objectsWithLimit, [...this.#nodes.values()], ownPod));
  }

  #getSnapshot(): Snapshot {
    return (this.#snapshot ??= createBaseline(this.#getView(), []).snapshot);
  }

  #collectPods(snapshot: Snapshot): ClusterPod[] {
    const { placed = [], displaced = [] } = Object.groupBy(
      this.#pods.filter((pod) => pod.isPlaceholder),
      ({ nodeName }) => (snapshot.getNode(nodeName) ? 'placed' : 'displaced'),
    );
    for (const pod of placed) snapshot.addPod(pod, pod.nodeName);
    simulateScheduling(snapshot, displaced.map(createSuccessor));
    const pods = [...snapshot.pendingPods];
    for (const info of snapshot.listNodes())
      for (const pod of info.pods) pods.push(bindPod(pod, info.node.name));
    return pods;
  }
}

/** Without labels or resources. It has been Ready for longer than any probation. */
export function createReadyNode({ id, name }: { id: number; name: string }): ClusterNode {
  const node = readNode({ metadata: { name }, spec: { providerID: providerIdOf(id) } });
  return { ...node, ready: true, readySince: 0 };
}

function bindPod(pod: ClusterPod, nodeName: string): ClusterPod {
  if (pod.nodeName) return pod;
  // The copy of a DaemonSet's pod still selects the original's Node by name.
  const constraints = pod.isDaemon ? { ...pod.constraints, nodeSelectors: [] } : pod.constraints;
  return { ...pod, nodeName, isReady: true, constraints };
}

function applyChanges(current: Labels, changes: Changes = {}): Labels {
  const entries = Object.entries({ ...current, ...changes });
  return Object.fromEntries(
    entries.filter((entry): entry is [string, string] => entry[1] !== null),
  );
}
