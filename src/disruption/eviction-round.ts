// Pure: which pods may move in one round, over all commands, wherever the scheduler puts them.
import type { FleetState } from '../fleet/context.ts';
import { DURATIONS } from '../fleet/durations.ts';
import type { ClusterPod } from '../kubernetes/objects/pod.ts';
import { createSuccessor } from '../scheduling/pod-info.ts';
import { checkFit } from '../scheduling/simulate.ts';
import { hasCompletingPods } from './budget.ts';
import type { ClusterView } from './cluster-view.ts';
import { describeOutage } from './consolidation/availability.ts';
import type { PodAction } from './drain.ts';
import { METHODS, isForSaving } from './methods/index.ts';
import type { Failure } from './phase.ts';
import { findSurgeDeployment } from './pod-roles.ts';
import type { ActiveCommand, PoolSnapshot } from './pool-snapshot.ts';
import { createBaseline, type Baseline, type Snapshot } from './baseline.ts';
import { listMovablePods, simulateDrain, type DrainResult } from './simulate-drain.ts';
import { closeCandidate } from './simulated-nodes.ts';
import type { Blocker, PoolNode } from './types.ts';

interface Shortage {
  readonly blocker: Blocker;
  /** Absent when other pods have taken capacity that would have been enough, which is no failure. */
  readonly failure?: Failure;
}

export class EvictionRound {
  #baseline?: Baseline;
  /** One batch a round, since two commands' pods could compete for the same capacity. */
  #hasBatch = false;
  readonly #view: ClusterView;
  readonly #candidates: readonly PoolNode[];
  readonly #sinceLastEviction: number;

  constructor(view: ClusterView, candidates: readonly PoolNode[], sinceLastEviction: number) {
    this.#view = view;
    this.#candidates = candidates;
    this.#sinceLastEviction = sinceLastEviction;
  }

  /** Present when the command is to be planned again, now that its replacements are real Nodes. */
  checkBeforeCordon(
    command: ActiveCommand,
    snapshot: PoolSnapshot,
    state: FleetState,
  ): { failure?: Failure } | undefined {
    if (this.#shouldYield(command, snapshot, state)) return {};
    const pods = this.#listPods(command);
    const { blocker } = pods.length > 0 ? this.#simulate(command, pods) : {};
    return blocker && this.#explainShortage(command, blocker);
  }

  /** No pod moves unless all of the command's pods have a place. */
  select(
    command: ActiveCommand,
    actions: readonly PodAction[],
  ): { actions: PodAction[]; shortage?: Shortage } {
    const pods = new Set(this.#listPods(command));
    const { needsCapacity = [], isFree = [] } = Object.groupBy(actions, ({ pod }) =>
      pods.has(pod) ? 'needsCapacity' : 'isFree',
    );
    const [first] = needsCapacity;
    if (!first || this.#hasBatch) return { actions: isFree };
    const isSchedulerBehind =
      this.#sinceLastEviction < DURATIONS.binding && this.#getBaseline().hasUnboundSuccessors;
    if (isSchedulerBehind) return { actions: isFree };

    const ordered = new Set([...needsCapacity.map(({ pod }) => pod), ...pods]);
    const result = this.#simulate(command, [...ordered]);
    if (result.blocker) {
      // If they fit in the planned order, these pods wait for a larger one that cannot move yet.
      const { blocker } = this.#simulate(command, [...pods]);
      return { actions: isFree, shortage: blocker && this.#explainShortage(command, blocker) };
    }
    const move = result.moves.get(first.pod);
    if (!move) return { actions: isFree };
    if (
      isForSaving(command.mark.reason) &&
      first.surge &&
      !move.canOverlap &&
      first.pod.safeToEvict !== 'true'
    ) {
      const blocker = describeOutage(first.pod);
      return { actions: isFree, shortage: { blocker, failure: blocker } };
    }
    this.#hasBatch = true;
    // Each candidate's actions assume that the pods of the others stay ready.
    const sameNode = needsCapacity.filter(({ pod }) => pod.nodeName === first.pod.nodeName);
    const batch = this.#extendBatch(sameNode, move.nodeName);
    const surge = move.mustOverlap ? findSurgeDeployment(first.pod, this.#view) : first.surge;
    // Where the two pods cannot run together, the old one has to go first.
    const action = { pod: first.pod, surge: move.canOverlap ? surge : undefined };
    return { actions: [...isFree, ...batch.with(0, action)] };
  }

  /**
   * The scheduler takes a batch in any order, and may score otherwise than we do. So a batch is what
   * one Node could hold by itself: a pod that goes elsewhere only leaves more capacity there.
   */
  #extendBatch(actions: readonly PodAction[], nodeName: string): PodAction[] {
    const snapshot = this.#getBaseline().snapshot.fork();
    const batch: PodAction[] = [];
    for (const action of actions) {
      const successor = createSuccessor(action.pod);
      const isIndependent = !successor.hasInterPodConstraints;
      // The larger pods keep their turn, or the smaller ones would fragment their capacity.
      if (
        batch.length > 0 &&
        (!isIndependent || checkFit(snapshot, successor, nodeName).length > 0)
      )
        break;
      batch.push(action);
      if (!isIndependent) break;
      snapshot.addPod(successor, nodeName);
    }
    return batch;
  }

  /** A candidate that has gained a Job since it was planned leaves its replacement to one without. */
  #shouldYield(
    { candidates, mark }: ActiveCommand,
    snapshot: PoolSnapshot,
    state: FleetState,
  ): boolean {
    const method = METHODS.find(({ reason }) => reason === mark.reason);
    if (!method || mark.awaitsCompletion || !hasCompletingPods(candidates, this.#view))
      return false;
    return snapshot.nodes
      .values()
      .some(
        (other) =>
          !other.marks.command &&
          !other.marks.backoff &&
          method.isCandidate(other, snapshot, state) &&
          !hasCompletingPods([other], this.#view),
      );
  }

  #explainShortage(command: ActiveCommand, blocker: Blocker): Shortage {
    // A saving can wait, and each new attempt at it buys servers and moves pods.
    if (isForSaving(command.mark.reason)) return { blocker, failure: blocker };
    const snapshot = this.#getBaseline().snapshot.fork();
    const names = command.replacements.map(({ name }) => name);
    const occupants = names
      .flatMap((name) => snapshot.getNode(name)?.pods ?? [])
      .filter((pod) => !pod.isDaemon);
    for (const pod of occupants) snapshot.removePod(pod);
    const wouldFit =
      occupants.length > 0 && !this.#simulate(command, this.#listPods(command), snapshot).blocker;
    return { blocker, failure: wouldFit ? undefined : blocker };
  }

  #listPods({ candidates }: ActiveCommand): ClusterPod[] {
    return candidates.flatMap((each) =>
      each.machine.dead ? [] : listMovablePods(each, this.#view),
    );
  }

  #simulate(
    { candidates, replacements }: ActiveCommand,
    pods: readonly ClusterPod[],
    snapshot: Snapshot = this.#getBaseline().snapshot.fork(),
  ): DrainResult {
    for (const candidate of candidates) closeCandidate(snapshot, candidate);
    return simulateDrain(
      snapshot,
      pods,
      this.#view,
      replacements.map(({ name }) => name),
    );
  }

  #getBaseline(): Baseline {
    return (this.#baseline ??= createBaseline(this.#view, this.#candidates));
  }
}
