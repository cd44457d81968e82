// The steps of a command that change servers and Nodes. Each can be repeated after a crash.
import { BACKOFFS, DURATIONS } from '../fleet/durations.ts';
import { OperationCancelledError } from '../fleet/errors.ts';
import type { Fleet } from '../fleet/fleet.ts';
import type { Machine } from '../fleet/state/machine.ts';
import { outdatedReason } from '../fleet/state/outdated.ts';
import type { ReplacementReason } from '../fleet/state/replacement.ts';
import { findCandidate } from '../fleet/state/replacements.ts';
import type { Kubernetes } from '../kubernetes/contract.ts';
import type { ClusterNode } from '../kubernetes/node.ts';
import { cordonPatch, uncordonPatch } from '../nodes/cordon.ts';
import { merged } from '../nodes/decide.ts';
import { backoffMark, commandMark, drainMark, readMarks, type Backoff } from '../nodes/marks.ts';
import { backoffDelay } from '../time/retry.ts';
import {
  findDrainBackoff,
  findLaunchBackoff,
  hasCompletingPods,
  hashLaunchSettings,
  isLaunchProven,
  toBackoffWait,
} from './budget.ts';
import type { ClusterView } from './cluster-view.ts';
import type { ClusterWriter } from './cluster-writer.ts';
import { countReadyPods } from './drain.ts';
import { findMethod, isForSaving } from './methods/index.ts';
import type { Failure } from './phase.ts';
import type { ActiveCommand, PoolSnapshot } from './pool-snapshot.ts';
import type { DisruptionCommand, PoolNode } from './types.ts';
import { findNodeBlocker } from './validate.ts';
import { isRecurring } from './verify.ts';

export interface WriteContext {
  readonly fleet: Fleet;
  readonly kubernetes: Kubernetes;
  readonly writer: ClusterWriter;
  /** The name on our marks. */
  readonly owner: string;
  readonly isActive: () => boolean;
}

/** Marks the candidates before it buys, so that no replacement exists without its command. */
export async function persistCommand(
  { reason, pool, candidates, replacements, isRebuild }: DisruptionCommand,
  snapshot: PoolSnapshot,
  view: ClusterView,
  context: WriteContext,
): Promise<void> {
  const { fleet, writer, owner, isActive } = context;
  const { state } = fleet;
  // With fewer replacements than candidates, each stands for one of them toward `max`.
  const sources = replacements.flatMap((source, index) => {
    const candidate = candidates[index] ?? candidates.at(-1);
    const name = source.kind === 'reuse' ? source.machine.name : fleet.launcher.generateName(pool);
    return candidate ? { source, name, candidate: candidate.machine } : [];
  });
  for (const candidate of candidates) await rereadCandidate(candidate, reason, context);
  for (const { source, candidate } of sources) {
    if (source.kind === 'reuse') await fleet.reassign(source.machine, candidate);
  }
  const hasWorkingNode = candidates.some(({ machine }) => !machine.dead);
  const annotations = commandMark({
    owner,
    reason,
    candidates: candidates.map(({ machine }) => machine.server.id),
    replacements: sources.map(({ name }) => name),
    hasProbation: hasWorkingNode && replacements.length > 0 && !isLaunchProven(snapshot, state),
    awaitsCompletion: hasCompletingPods(candidates, view) || undefined,
    isRebuild: isRebuild || undefined,
    startedAt: state.clock.now(),
  });
  for (const { node } of candidates) await writer.patchNode(node, { annotations });
  writer.requireLeadership();
  // The pool may have been edited during the requests.
  const current = state.pools.get(pool.name);
  if (current?.plan !== pool.plan) throw new OperationCancelledError();
  for (const { source, ...replacement } of sources) {
    if (source.kind !== 'purchase') continue;
    const requester = { isRequestActive: isActive, lowersCost: isForSaving(reason) };
    fleet.launcher.request(current, source.offering, 1, requester, replacement);
  }
}

/** A listing can be minutes old, and the server may have been protected or powered off since. */
async function rereadCandidate(
  candidate: PoolNode,
  reason: ReplacementReason,
  { fleet }: WriteContext,
): Promise<void> {
  const isOurs = await fleet.reread(candidate.machine);
  if (!isOurs || findNodeBlocker(candidate, reason)) throw new OperationCancelledError();
}

export async function cordonCandidate(
  candidate: PoolNode,
  reason: ReplacementReason,
  view: ClusterView,
  context: WriteContext,
): Promise<void> {
  const { fleet, writer, owner } = context;
  const { machine, node } = candidate;
  await rereadCandidate(candidate, reason, context);
  const isTarget = machine.server.load_balancers.length > 0 && !machine.dead;
  const evictAt = fleet.state.getRemoteDate() + (isTarget ? DURATIONS.loadBalancers : 0);
  const readyCounts = countReadyPods(view.getNodePods(node.name), {}, view);
  await writer.patchNode(node, cordonPatch(node, { owner, evictAt, readyCounts }));
}

/** Decides on live reads alone, since an informer can be behind without knowing it. */
export async function verifyDrained(
  candidate: PoolNode,
  view: ClusterView,
  context: WriteContext,
): Promise<void> {
  const { fleet, kubernetes, writer } = context;
  const { machine, node, marks } = candidate;
  const { drain } = marks;
  if (!drain) throw new OperationCancelledError();
  const pods = machine.dead ? [] : await kubernetes.listNodePods(node.name);
  const remaining = pods.find((pod) => !pod.isDaemon && !isRecurring(pod, drain, view));
  if (remaining)
    throw new Error(`the pod ${remaining.namespace}/${remaining.name} is still on its Node`);
  // The patch fails if the Node has changed since it was seen cordoned, or dead.
  const verifiedAt = fleet.state.clock.now();
  await writer.patchNode(node, { annotations: drainMark({ ...drain, verifiedAt }) });
}

/** Puts the candidates back in service. The planner then decides on the replacements. */
export async function rollBackCommand(
  { candidates, mark }: ActiveCommand,
  failure: Failure | undefined,
  snapshot: PoolSnapshot,
  context: WriteContext,
): Promise<void> {
  for (const candidate of candidates) {
    const earlier = failure?.isLaunchFailure
      ? findLaunchBackoff(snapshot)
      : findDrainBackoff(candidate, mark.reason);
    const tries = (earlier?.tries ?? 0) + 1;
    const backoff = failure && {
      reason: mark.reason,
      tries,
      until: context.fleet.state.clock.now() + backoffDelay(BACKOFFS.replacement, tries),
      detail: failure.detail,
      action: failure.action,
      launchSettings: failure.isLaunchFailure ? hashLaunchSettings(snapshot.pool) : undefined,
    };
    await releaseNode(candidate.node, context, backoff);
  }
}

/** Call it when an unused replacement is deleted, or a blocker that comes and goes buys one each time. */
export async function backOffCandidate(
  replacement: Machine,
  snapshot: PoolSnapshot,
  { fleet: { state }, writer }: WriteContext,
): Promise<void> {
  const replaced = findCandidate(replacement, state.store);
  const candidate = replaced && snapshot.nodes.get(replaced);
  if (!candidate || !replacement.server || outdatedReason(replacement, snapshot.pool)) return;
  const now = state.clock.now();
  const { command, backoff } = candidate.marks;
  const reason = findMethod(candidate, snapshot, state)?.reason;
  if (!reason || command || toBackoffWait(backoff, now)) return;
  const tries = (findDrainBackoff(candidate, reason)?.tries ?? 0) + 1;
  const until = now + backoffDelay(BACKOFFS.replacement, tries);
  const detail = `the replacement ${replacement.name} could not be used, and was deleted`;
  const annotations = backoffMark({ reason, tries, until, detail });
  await writer.patchNode(candidate.node, { annotations });
}

/** The pods come first, since the Node's mark is what says that some may be detached. */
export async function releaseNode(
  node: ClusterNode,
  { writer, owner }: WriteContext,
  backoff?: Backoff,
): Promise<void> {
  if (readMarks(node.annotations).drain) await writer.reattachPods(node.name);
  const patches = [uncordonPatch(node, owner), backoff && { annotations: backoffMark(backoff) }];
  await writer.patchNode(node, merged(patches));
}
