// Pure: where a running command stands, derived anew in each round from its marks and the cluster.
import type { FleetState } from '../fleet/context.ts';
import { DURATIONS } from '../fleet/durations.ts';
import type { Machine } from '../fleet/state/machine.ts';
import { outdatedReason } from '../fleet/state/outdated.ts';
import { findRebuildOffering } from '../fleet/state/rebuilds.ts';
import { findCandidate } from '../fleet/state/replacements.ts';
import { isBeingRemoved } from '../kubernetes/node.ts';
import type { DrainMark } from '../nodes/marks.ts';
import { findUnreadyReplacement, hasPassedProbation } from './budget.ts';
import type { ClusterView } from './cluster-view.ts';
import { planDrainStep, type DrainStep, type Wait } from './drain.ts';
import { METHODS } from './methods/index.ts';
import { findOutage } from './outage-guard.ts';
import type { ActiveCommand, PoolSnapshot } from './pool-snapshot.ts';
import { isSchedulable } from './simulated-nodes.ts';
import type { Blocker, PoolNode } from './types.ts';
import { findNodeBlocker, findWorkloadBlocker } from './validate.ts';
import { findAttachedVolumes, findUnreadyWorkload, planFinalEvictions } from './verify.ts';

/** A rollback that is a failure backs off: the candidates, or with `isLaunchFailure` their whole pool. */
export type Failure = Blocker & { readonly isLaunchFailure?: boolean };

export interface NodeStep {
  readonly candidate: PoolNode;
  readonly step: Extract<DrainStep, { kind: 'record' | 'move' }>;
}

export type Phase =
  /** `failure` is what the wait becomes when it times out. */
  | { readonly name: 'launching'; readonly wait: Wait; readonly failure?: Failure }
  | { readonly name: 'cordoning'; readonly candidates: readonly PoolNode[] }
  | { readonly name: 'draining'; readonly steps: readonly NodeStep[] }
  | { readonly name: 'verifying'; readonly wait: Wait }
  | { readonly name: 'terminating' | 'rebuilding' }
  | { readonly name: 'rollingBack'; readonly failure?: Failure };

export interface PhaseInput {
  readonly command: ActiveCommand;
  readonly snapshot: PoolSnapshot;
  readonly view: ClusterView;
  readonly state: FleetState;
  /** How long nothing has been able to move. */
  readonly stalledFor: number;
  /** How long ago the last pod was evicted. */
  readonly idleFor: number;
}

export function derivePhase(input: PhaseInput): Phase {
  const { candidates } = input.command;
  const early = validateCommand(input) ?? checkReplacements(input) ?? checkCandidateHealth(input);
  if (early) return early;
  const uncordoned = candidates.filter(({ marks }) => !marks.drain);
  if (uncordoned.length > 0) return { name: 'cordoning', candidates: uncordoned };
  // The pods of a dead Node cannot be evicted, and its controllers have replaced them where they can.
  const working = candidates.flatMap((candidate) =>
    candidate.marks.drain && !candidate.machine.dead
      ? { candidate, mark: candidate.marks.drain }
      : [],
  );
  return deriveDrainPhase(working, input);
}

/** Present when the command is no longer wanted or allowed. The planner says why, if it is still due. */
function validateCommand({ command, snapshot, view, state }: PhaseInput): Phase | undefined {
  const { reason } = command.mark;
  const method = METHODS.find((each) => each.reason === reason);
  const isWanted = (candidate: PoolNode): boolean =>
    method
      ? (method.isStillCandidate ?? method.isCandidate)(candidate, snapshot, state)
      : findCandidate(candidate.machine, state.store) !== undefined;
  const isBlocked = (candidate: PoolNode): boolean =>
    isBeingRemoved(candidate.node) ||
    (command.mark.isRebuild === true && !findRebuildOffering(candidate.machine, candidate.pool)) ||
    (findNodeBlocker(candidate, reason) ?? findWorkloadBlocker(candidate, reason, view)) !==
      undefined;
  const { candidates, isComplete } = command;
  if (!isComplete || !candidates.every(isWanted) || candidates.some(isBlocked))
    return { name: 'rollingBack' };
  const failure = candidates
    .map((each) => method?.findDrainBlocker?.(each, view, state))
    .find(Boolean);
  if (failure) return { name: 'rollingBack', failure };
  const isUncordoned = candidates.some(({ node, marks }) => marks.drain && !node.cordoned);
  return isUncordoned
    ? { name: 'rollingBack', failure: { detail: 'a person has uncordoned it' } }
    : undefined;
}

function checkReplacements(input: PhaseInput): Phase | undefined {
  const { command, snapshot, state } = input;
  const { mark, replacements } = command;
  const isOutdated = (machine: Machine): boolean =>
    machine.server !== undefined && outdatedReason(machine, snapshot.pool) !== undefined;
  if (replacements.some(isOutdated)) return { name: 'rollingBack' };
  if (replacements.length < mark.replacements.length) {
    // A create that Hetzner refuses has its offering's backoff, and the next plan takes another offering.
    const wasBuilt = state.clock.now() - mark.startedAt > DURATIONS.longestBoot;
    return {
      name: 'rollingBack',
      failure: wasBuilt ? failLaunch('its replacement did not join') : undefined,
    };
  }
  const phases = replacements.flatMap((machine) => checkReplacement(machine, input) ?? []);
  return phases.find(({ name }) => name === 'rollingBack') ?? phases[0];
}

function failLaunch(detail: string): Failure {
  return { detail, action: "Check the pool's image and user-data", isLaunchFailure: true };
}

function checkReplacement(
  machine: Machine,
  { command, snapshot, state, stalledFor }: PhaseInput,
): Phase | undefined {
  const subject = `the replacement ${machine.name}`;
  if (machine.phase.name === 'deleting') {
    return { name: 'rollingBack', failure: failLaunch(`${subject} did not join, or was deleted`) };
  }
  const replacement = snapshot.nodes.get(machine);
  if (replacement && isSchedulable(replacement.node, state)) {
    const isCordoned = command.candidates.some(({ marks }) => marks.drain);
    if (!command.mark.hasProbation || isCordoned || hasPassedProbation(replacement, state))
      return undefined;
    return {
      name: 'launching',
      wait: { detail: `${subject} must stay Ready for 2 minutes`, isStalled: false },
    };
  }

  const failure = failLaunch(`${subject} is not Ready, is cordoned, or keeps a startup taint`);
  // The pods that have moved there need the candidate back.
  const hasFailedInDrain =
    command.candidates.some(({ marks }) => marks.drain) && stalledFor > DURATIONS.shortage;
  if (replacement?.machine.dead || hasFailedInDrain) return { name: 'rollingBack', failure };
  // One without a Node is the fleet's to give up on, by its pool's provision time.
  const provisionTime =
    state.pools.timer(snapshot.pool, 'maxNodeProvisionTime') + DURATIONS.longestBuild;
  const isStalled =
    (machine.server !== undefined && state.nodeOf(machine.server) !== undefined) ||
    state.clock.monotonic() - machine.knownSince > provisionTime;
  return {
    name: 'launching',
    wait: { detail: `waiting for ${subject} to become Ready`, isStalled },
    failure,
  };
}

function checkCandidateHealth({ command, snapshot, state }: PhaseInput): Phase | undefined {
  const { reason } = command.mark;
  for (const candidate of command.candidates) {
    const { machine, node } = candidate;
    // `dead` is updated once in each loop of the autoscaler, and the Node may have recovered since.
    const isUnclear = machine.dead
      ? node.ready
      : !node.ready && !['requested', 'surplus'].includes(reason);
    if (isUnclear) {
      return {
        name: 'verifying',
        wait: {
          detail: 'waiting until its Node is Ready, or is known to be dead',
          isStalled: false,
        },
      };
    }
    const isGuarded = !['requested', 'surplus', 'blocks-growth'].includes(reason);
    if (machine.dead && isGuarded && findOutage(candidate, snapshot, state))
      return { name: 'rollingBack' };
  }
  const isVoluntary = METHODS.some((method) => method.reason === reason && method.isVoluntary);
  const isUntouched = command.candidates.every(
    ({ machine, marks }) => !machine.dead && !marks.drain,
  );
  const unready = isVoluntary && isUntouched && findUnreadyReplacement(snapshot);
  return unready ? { name: 'launching', wait: { ...unready, isStalled: true } } : undefined;
}

function deriveDrainPhase(
  working: readonly { candidate: PoolNode; mark: DrainMark }[],
  { command, snapshot, view, state, stalledFor, idleFor }: PhaseInput,
): Phase {
  // It is compared with the pods' dates.
  const now = state.getRemoteDate();
  const toPhase = (plan: typeof planDrainStep): Phase | undefined => {
    const steps: NodeStep[] = [];
    let wait: Wait | undefined;
    for (const { candidate, mark } of working) {
      const step = plan(candidate, mark, view, now);
      if (step.kind === 'abort') return { name: 'rollingBack', failure: step.blocker };
      if (step.kind === 'await-completion') wait ??= step.wait;
      else if (step.kind !== 'done') steps.push({ candidate, step });
    }
    if (steps.length > 0)
      return { name: 'draining', steps: steps.slice(0, snapshot.pool.plan.pool.replace.surge) };
    // Also while other pods are waited for, so that a workload that stays down gets its node back.
    for (const { candidate, mark } of working) {
      const unready = findUnreadyWorkload(candidate, mark, view, stalledFor);
      if (unready) return { name: 'verifying', wait: unready };
    }
    wait ??= working
      .map(({ candidate }) => findAttachedVolumes(candidate, view, idleFor))
      .find(Boolean);
    return wait && { name: 'verifying', wait };
  };
  const name = command.mark.isRebuild ? 'rebuilding' : 'terminating';
  return toPhase(planDrainStep) ?? toPhase(planFinalEvictions) ?? { name };
}
