// A pool as consolidation simulates it. Each exchange gives a new model, and changes no other.
import { admit } from '../../fleet/capacity/admit.ts';
import { isAlive } from '../../fleet/capacity/minimum.ts';
import type { Machine, MachineSpec } from '../../fleet/state/machine.ts';
import { mayHaveLowerPrice } from '../../hetzner/price-changes.ts';
import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import type { ClusterPod } from '../../kubernetes/objects/pod.ts';
import { countLocations, getMinimumShare, measureImbalance } from '../../pools/spread.ts';
import { findBudgetRefusal } from '../budget-refusal.ts';
import type { ClusterView } from '../cluster-view.ts';
import type { PlanningContext } from '../planning-context.ts';
import { getPodRole, sortForEviction } from '../pod-roles.ts';
import type { Snapshot } from '../baseline.ts';
import { simulateDrain } from '../simulate-drain.ts';
import { addNewNode, closeCandidate } from '../simulated-nodes.ts';
import type { Blocker, PoolNode } from '../types.ts';
import { describeOutage, requiresOverlap } from './availability.ts';
import { coversDemand, getFreeCapacity, getPodDemand, sumCapacities } from './capacity.ts';
import { findLostPreference } from './preferences.ts';
import { getMonthlyPrice, getOfferingPrice } from './prices.ts';
import type { Exchange } from './exchange.ts';

/** Moved pods are simulated this much larger, for the scheduler's ties and the scores that we lack. */
const REQUEST_MARGIN = 1.04;

interface ModelServer extends Pick<MachineSpec, 'serverType' | 'location'> {
  readonly nodeName: string;
  /** Monthly. */
  readonly price: number;
}

/** The servers that no exchange touches, and that count toward only one of `min` and `max`. */
interface UnhealthyCounts {
  /** In `servers`. They may never work, so they do not count toward `min`. */
  readonly unreadyCount: number;
  /** Not in `servers`. They count toward `max` for as long as they are kept. */
  readonly deadCount: number;
}

/** Whether the pod needs capacity on another node when its own goes. A spare pod does. */
export function needsCapacity(pod: ClusterPod, view: ClusterView): boolean {
  return !pod.isTerminating && ['movable', 'placeholder'].includes(getPodRole(pod, view));
}

export function isOfOffering(
  { serverType, location }: MachineSpec,
  offering: ResolvedOffering,
): boolean {
  return serverType === offering.serverType && location === offering.location;
}

export class PoolModel {
  readonly context: PlanningContext;
  readonly snapshot: Snapshot;
  /** Those that stay once every running and planned command has ended. */
  readonly servers: readonly ModelServer[];
  /** By how many servers the simulated exchanges have shrunk the pool. */
  readonly #freedCount: number;
  readonly #unhealthy: UnhealthyCounts;

  private constructor(
    context: PlanningContext,
    snapshot: Snapshot,
    servers: readonly ModelServer[],
    freedCount: number,
    unhealthy: UnhealthyCounts,
  ) {
    this.context = context;
    this.snapshot = snapshot;
    this.servers = servers;
    this.#freedCount = freedCount;
    this.#unhealthy = unhealthy;
  }

  static create(context: PlanningContext): PoolModel {
    const { poolSnapshot, planned, state, view } = context;
    const { pool, commands, nodes, unassigned } = poolSnapshot;
    const snapshot = context.forkSnapshot();
    for (const pod of view.objects.pods) {
      if (pod.isPlaceholder && snapshot.getNode(pod.nodeName)) snapshot.addPod(pod, pod.nodeName);
    }
    const leaving = new Set<Machine>(unassigned);
    for (const { candidates } of [...commands, ...planned])
      for (const { machine } of candidates) leaving.add(machine);
    const { alive = [], dead = [] } = Object.groupBy(
      [...state.store.ofPool(pool.name)].filter(
        (machine) => machine.server && machine.phase.name !== 'deleting' && !leaving.has(machine),
      ),
      (machine) => (isAlive(machine) ? 'alive' : 'dead'),
    );
    const existing = alive.map((machine) => ({
      ...machine.spec,
      nodeName: nodes.get(machine)?.node.name ?? machine.name,
      price: getMonthlyPrice(machine, state),
    }));
    const ordered = planned
      .flatMap(({ replacements }) => replacements)
      .flatMap((source) => (source.kind === 'purchase' ? source.offering : []))
      .map((offering) => ({
        ...offering,
        nodeName: '',
        price: getOfferingPrice(offering),
      }));
    return new PoolModel(context, snapshot, [...existing, ...ordered], 0, {
      unreadyCount: alive.filter((machine) => !nodes.get(machine)?.node.ready).length,
      deadCount: dead.length,
    });
  }

  get monthlyCost(): number {
    return this.servers.reduce((sum, { price }) => sum + price, 0);
  }

  listMovablePods(nodeName: string): ClusterPod[] {
    const pods = this.snapshot.getNode(nodeName)?.pods ?? [];
    return pods.filter((pod) => needsCapacity(pod, this.context.view));
  }

  /** How many servers of `offering` a command may buy while its candidates still exist. */
  getPurchaseLimit(offering: ResolvedOffering, { machine, pool }: PoolNode): number {
    const { state, plannedPurchaseCount } = this.context;
    return (
      admit(pool, offering, state, machine, true).room - plannedPurchaseCount + this.#freedCount
    );
  }

  /** A pool that is outside `min` or `max` already may stay there, and must not move further out. */
  allowsSizeChange(change: number): boolean {
    const { min, max } = this.context.poolSnapshot.pool.plan.pool;
    const size = this.servers.length + change;
    const { unreadyCount, deadCount } = this.#unhealthy;
    return change === 0 || (change < 0 ? size - unreadyCount >= min : size + deadCount <= max);
  }

  /** One entry for each server that is none of `candidates`. */
  listStayingLocations(candidates: readonly PoolNode[]): string[] {
    const names = new Set(candidates.map(({ node }) => node.name));
    return this.servers.flatMap(({ nodeName, location }) => (names.has(nodeName) ? [] : location));
  }

  /**
   * With `spread`, whether each location keeps its share of `min` and the pool gets no less even.
   * An empty node needs only the first, as under the autoscaler.
   */
  keepsSpread(candidates: readonly PoolNode[], addedLocations: readonly string[]): boolean {
    const { locations, min, spread } = this.context.poolSnapshot.pool.plan.pool;
    if (!spread) return true;
    const before = this.listStayingLocations([]);
    const after = [...this.listStayingLocations(candidates), ...addedLocations];
    const [countsBefore, countsAfter] = [
      countLocations(locations, before),
      countLocations(locations, after),
    ];
    const share = getMinimumShare(min, countsBefore);
    const keepsShares = countsBefore
      .entries()
      .every(([location, count]) => (countsAfter.get(location) ?? 0) >= Math.min(count, share));
    const isIdle =
      addedLocations.length === 0 &&
      candidates.every(({ node }) => this.listMovablePods(node.name).length === 0);
    return (
      keepsShares &&
      (isIdle || measureImbalance(locations, after) <= measureImbalance(locations, before))
    );
  }

  /** Whether the pool's limits allow the exchange, and it buys none of its candidates again. */
  admitsExchange({ candidates, offerings }: Exchange): boolean {
    return (
      this.allowsSizeChange(offerings.length - candidates.length) &&
      this.keepsSpread(
        candidates,
        offerings.map(({ location }) => location),
      ) &&
      offerings.every((offering) =>
        candidates.every(
          (candidate) =>
            !isOfOffering(candidate.machine.spec, offering) &&
            !mayHaveLowerPrice(candidate.machine.server) &&
            this.getPurchaseLimit(offering, candidate) >= offerings.length,
        ),
      )
    );
  }

  /** The pool after the exchange, or why its pods forbid it. */
  simulateExchange({ candidates, offerings }: Exchange): PoolModel | Blocker {
    const { context } = this;
    const { state, view, poolSnapshot } = context;
    const { pool } = poolSnapshot;
    const snapshot = this.snapshot.fork();
    const [model] = candidates;
    if (!model) return this;
    const bought = offerings.map((offering) => {
      const nodeName = context.nameNewNode();
      addNewNode(snapshot, { name: nodeName, pool, offering, model }, view, state);
      return { ...offering, nodeName, price: getOfferingPrice(offering) };
    });
    const boughtNames = bought.map(({ nodeName }) => nodeName);
    for (const candidate of candidates) closeCandidate(snapshot, candidate);
    const pods = candidates.flatMap(({ node }) =>
      sortForEviction(this.listMovablePods(node.name), view),
    );
    // Wherever the scheduler puts some of the pods, a node that holds them all takes the rest.
    const demand = sumCapacities(pods.map(getPodDemand));
    const isCertain = boughtNames.some((name) =>
      coversDemand(getFreeCapacity(snapshot.requireNode(name)), demand),
    );
    const originals = new Map(pods.map((pod) => [isCertain ? pod : addMargin(pod), pod]));
    const { moves, blocker } = simulateDrain(snapshot, [...originals.keys()], view, boughtNames);
    if (blocker) return blocker;

    const removedNames = new Set(candidates.map(({ node }) => node.name));
    for (const name of removedNames) snapshot.removeNode(name);
    const predecessors = new Map<string, ClusterPod>();
    for (const [simulated, move] of moves) {
      const { successor, nodeName, canOverlap } = move;
      const pod = originals.get(simulated) ?? simulated;
      if (!canOverlap && requiresOverlap(pod, view)) return describeOutage(pod);
      const refusal = findBudgetRefusal(pod, move, view);
      if (refusal) return refusal;
      snapshot.addPod({ ...successor, requests: pod.requests }, nodeName);
      predecessors.set(successor.uid, pod);
    }
    const destinations = new Set(moves.values().map(({ nodeName }) => nodeName));
    const staying = this.servers.filter(({ nodeName }) => !removedNames.has(nodeName));
    const freedCount = this.#freedCount + candidates.length - offerings.length;
    return (
      findLostPreference(this.snapshot, snapshot, destinations, predecessors) ??
      new PoolModel(context, snapshot, [...staying, ...bought], freedCount, this.#unhealthy)
    );
  }
}

function addMargin(pod: ClusterPod): ClusterPod {
  const { cpu, memory } = getPodDemand(pod);
  const requests = new Map(pod.requests)
    .set('cpu', Math.floor(cpu * REQUEST_MARGIN))
    .set('memory', Math.floor(memory * REQUEST_MARGIN));
  return { ...pod, requests };
}
