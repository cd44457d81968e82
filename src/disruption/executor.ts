// Advances every running command by one step a round. Its memory holds timers only, so a new leader carries on.
import pLimit from 'p-limit';
import { DURATIONS } from '../fleet/durations.ts';
import { OperationCancelledError } from '../fleet/errors.ts';
import { isBooting } from '../fleet/state/machine.ts';
import { drainMark } from '../nodes/marks.ts';
import { formatPodName } from '../scheduling/pod-info.ts';
import type { ClusterView } from './cluster-view.ts';
import {
  cordonCandidate,
  rollBackCommand,
  verifyDrained,
  type WriteContext,
} from './command-writer.ts';
import { getMonthlySaving } from './consolidation/prices.ts';
import type { PodAction, Wait } from './drain.ts';
import { EvictionRound } from './eviction-round.ts';
import { isForSaving } from './methods/index.ts';
import { derivePhase, type Failure, type NodeStep } from './phase.ts';
import { getCommandKey, type ActiveCommand, type PoolSnapshot } from './pool-snapshot.ts';
import { REBUILDING, beginRebuild } from './rebuild-executor.ts';
import type { Blocker, Progress } from './types.ts';

const PARALLEL_EVICTIONS = 8;

interface Timers {
  /** The time in which nothing could move, since something last did. */
  stalledFor: number;
  checkedAt: number;
  movedAt: number;
  /** When it last sent an eviction. */
  attemptedAt: number;
  /** Since when its pods have had no place. */
  shortageSince?: number;
  /** After a failed request, the time of the next try and the error. */
  retry?: { readonly at: number; readonly detail: string };
  /** By pod uid. */
  readonly refusals: Map<string, { readonly at: number; readonly detail: string }>;
}

type Outcome =
  | { readonly kind: 'moved'; readonly progress: Progress }
  /** `failure` is what the wait becomes when it times out. Default: its own words. */
  | {
      readonly kind: 'waiting';
      readonly step: Progress['step'];
      readonly wait: Wait;
      readonly failure?: Failure;
    }
  | { readonly kind: 'rollBack'; readonly failure?: Failure };

interface Run {
  readonly command: ActiveCommand;
  readonly snapshot: PoolSnapshot;
  readonly timers: Timers;
}

export class Executor {
  #timers = new Map<string, Timers>();
  #evictedAt = -Infinity;
  readonly #context: WriteContext;

  constructor(context: WriteContext) {
    this.#context = context;
  }

  /** Whether a command has made a step so recently that its next one may be due at once. */
  get hasJustMoved(): boolean {
    return this.#timers
      .values()
      .some(({ movedAt }) => this.#now() - movedAt < DURATIONS.replacementRound);
  }

  /** Without a view of the cluster, the commands are stalled for the given cause. */
  async advance(pools: readonly PoolSnapshot[], view: ClusterView | Blocker): Promise<void> {
    const earlier = this.#timers;
    const now = this.#now();
    this.#timers = new Map();
    const runs = pools.flatMap((snapshot) =>
      snapshot.commands.map((command): Run => {
        const key = getCommandKey(command.mark);
        const timers = earlier.get(key) ?? {
          stalledFor: 0,
          checkedAt: now,
          movedAt: now,
          attemptedAt: now,
          refusals: new Map(),
        };
        this.#timers.set(key, timers);
        return { command, snapshot, timers };
      }),
    );
    if ('detail' in view) {
      const outcome: Outcome = {
        kind: 'waiting',
        step: 'blocked',
        wait: { ...view, isStalled: true },
      };
      await Promise.all(runs.map((run) => this.#run(run, () => Promise.resolve(outcome))));
      return;
    }
    const candidates = runs.flatMap(({ command }) => command.candidates);
    // Commands take turns, since a round has one batch of evictions.
    runs.sort((a, b) => a.timers.attemptedAt - b.timers.attemptedAt);
    const round = new EvictionRound(view, candidates, now - this.#evictedAt);
    await Promise.all(runs.map((run) => this.#run(run, () => this.#step(run, view, round))));
  }

  async #run(run: Run, step: () => Promise<Outcome>): Promise<void> {
    const { command, snapshot, timers } = run;
    const { fleet } = this.#context;
    const show = (progress: Progress): void => {
      for (const { machine } of command.candidates) {
        if (machine.phase.name !== 'deleting')
          fleet.setProgress(machine, { reason: command.mark.reason, ...progress });
      }
    };
    const { retry } = timers;
    const isPaused = retry !== undefined && this.#now() < retry.at;
    try {
      const outcome = this.#applyTimeout(
        run,
        isPaused
          ? { kind: 'waiting', step: 'blocked', wait: { detail: retry.detail, isStalled: true } }
          : await step(),
      );
      if (outcome.kind === 'moved') show(outcome.progress);
      else if (outcome.kind === 'waiting')
        show({ step: outcome.step, detail: outcome.wait.detail, action: outcome.wait.action });
      else await rollBackCommand(command, outcome.failure, snapshot, this.#context);
    } catch (error) {
      if (error instanceof OperationCancelledError) return;
      timers.retry = { at: this.#now() + DURATIONS.drainCheck, detail: (error as Error).message };
      show({ step: 'blocked', detail: timers.retry.detail });
    }
  }

  #applyTimeout({ command, snapshot, timers }: Run, outcome: Outcome): Outcome {
    // Time in which this process was not the leader does not count.
    const elapsed = Math.min(this.#now() - timers.checkedAt, DURATIONS.shortage);
    timers.checkedAt = this.#now();
    if (outcome.kind === 'moved') Object.assign(timers, { stalledFor: 0, movedAt: this.#now() });
    if (outcome.kind !== 'waiting' || !outcome.wait.isStalled) return outcome;
    timers.stalledFor += elapsed;
    const { drainTimeout } = snapshot.pool.plan.pool.replace;
    const isDraining = command.candidates.some(({ marks }) => marks.drain);
    if (timers.stalledFor < (isDraining ? drainTimeout : DURATIONS.replacementReady))
      return outcome;
    const { detail, action } = outcome.wait;
    return {
      kind: 'rollBack',
      failure: outcome.failure ?? { detail: `the drain timed out: ${detail}`, action },
    };
  }

  async #step(run: Run, view: ClusterView, round: EvictionRound): Promise<Outcome> {
    const { command, snapshot, timers } = run;
    const { fleet } = this.#context;
    const { reason } = command.mark;
    const idleFor = this.#now() - timers.movedAt;
    const phase = derivePhase({
      command,
      snapshot,
      view,
      state: fleet.state,
      stalledFor: timers.stalledFor,
      idleFor,
    });
    switch (phase.name) {
      case 'rollingBack':
        return { kind: 'rollBack', failure: phase.failure };
      case 'launching':
        return { kind: 'waiting', step: 'launching', wait: phase.wait, failure: phase.failure };
      case 'verifying':
        return { kind: 'waiting', step: 'draining', wait: phase.wait };
      case 'draining':
        return this.#drain(run, phase.steps, round);
      case 'cordoning': {
        const objection = round.checkBeforeCordon(command, snapshot, fleet.state);
        if (objection && !objection.failure && this.#expectsCapacity(run)) {
          const wait = { detail: "waiting for its pool's booting servers", isStalled: true };
          return { kind: 'waiting', step: 'launching', wait };
        }
        if (objection) return { kind: 'rollBack', failure: objection.failure };
        for (const each of phase.candidates)
          await cordonCandidate(each, reason, view, this.#context);
        return { kind: 'moved', progress: { step: 'draining', detail: 'its Node is cordoned' } };
      }
      case 'rebuilding':
        for (const candidate of command.candidates) {
          await verifyDrained(candidate, view, this.#context);
          await beginRebuild(candidate.machine, reason, this.#context);
        }
        return { kind: 'moved', progress: REBUILDING };
      case 'terminating': {
        const progress: Progress = { step: 'deleting', detail: 'its server is being deleted' };
        for (const candidate of command.candidates) {
          await verifyDrained(candidate, view, this.#context);
          await fleet.termination.terminate(candidate.machine, 'requested');
          const isUnrecorded = reason !== 'blocks-growth' && command.replacements.length === 0;
          if (isUnrecorded) fleet.state.store.noteDeadDeletion(candidate.machine);
          fleet.setProgress(candidate.machine, { reason, ...progress });
        }
        if (isForSaving(reason)) {
          const monthlySaving = getMonthlySaving(command, fleet.state);
          fleet.events.emit('savingMade', { pool: snapshot.pool.name, monthlySaving });
        }
        return { kind: 'moved', progress };
      }
    }
  }

  /** The autoscaler may have bought a server for the pods that have since taken the replacement. */
  #expectsCapacity({ snapshot, timers }: Run): boolean {
    const machines = this.#context.fleet.state.store.ofPool(snapshot.pool.name);
    return (
      timers.stalledFor < DURATIONS.longestBoot &&
      machines.values().some((each) => each.replaces === undefined && isBooting(each, this.#now()))
    );
  }

  async #drain(
    { command, timers }: Run,
    steps: readonly NodeStep[],
    round: EvictionRound,
  ): Promise<Outcome> {
    const moved = (detail: string): Outcome => ({
      kind: 'moved',
      progress: { step: 'draining', detail },
    });
    const moves = [];
    for (const { candidate, step } of steps) {
      if (step.kind === 'move') moves.push(step);
      else {
        await this.#context.writer.patchNode(candidate.node, { annotations: drainMark(step.mark) });
        return moved('its pods are being evicted');
      }
    }
    const getRefusedAt = ({ pod }: PodAction): number =>
      timers.refusals.get(pod.uid)?.at ?? Number.MIN_SAFE_INTEGER;
    const actions = moves.flatMap((each) => each.actions);
    const due = actions.filter(
      (action) => this.#now() - getRefusedAt(action) >= DURATIONS.evictionRetry,
    );
    // A refused pod must not keep its turn from those behind it.
    due.sort((a, b) => getRefusedAt(a) - getRefusedAt(b));
    const selection = round.select(command, due);
    if (selection.shortage) {
      timers.shortageSince ??= this.#now();
      const isLasting = this.#now() - timers.shortageSince >= DURATIONS.shortage;
      if (isLasting) return { kind: 'rollBack', failure: selection.shortage.failure };
    } else if (due.length > 0) timers.shortageSince = undefined;

    const accepted = await pLimit(PARALLEL_EVICTIONS).map(selection.actions, (action) =>
      this.#act(action, timers),
    );
    if (accepted.includes(true)) return moved('its pods are being evicted');
    const waits = moves.map(({ wait }) => wait);
    const refusal = actions.map(({ pod }) => timers.refusals.get(pod.uid)).find(Boolean);
    const blocker =
      selection.shortage?.blocker ??
      (refusal && {
        detail: refusal.detail,
        action: "Check the pod's PodDisruptionBudget, and any admission webhook",
      });
    const wait =
      waits.find(({ isStalled }) => !isStalled) ??
      (blocker ? { ...blocker, isStalled: true } : waits[0]);
    return {
      kind: 'waiting',
      step: 'draining',
      wait: wait ?? { detail: 'waiting', isStalled: true },
    };
  }

  /** Whether Kubernetes has accepted it. */
  async #act({ pod, surge }: PodAction, timers: Timers): Promise<boolean> {
    const { writer } = this.#context;
    timers.attemptedAt = this.#now();
    const refusal = await (surge ? writer.detachPod(pod, surge) : writer.evictPod(pod));
    if (refusal === undefined) {
      timers.refusals.delete(pod.uid);
      this.#evictedAt = this.#now();
      return true;
    }
    const verb = surge ? 'detached from its ReplicaSet' : 'evicted';
    timers.refusals.set(pod.uid, {
      at: this.#now(),
      detail: `the pod ${formatPodName(pod)} cannot be ${verb}: ${refusal}`,
    });
    return false;
  }

  #now(): number {
    return this.#context.fleet.state.clock.monotonic();
  }
}
