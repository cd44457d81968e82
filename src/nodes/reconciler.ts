import pLimit, { type LimitFunction } from 'p-limit';
import type { Logger } from 'pino';
import type { Kubernetes, NodeCache } from '../kubernetes/contract.ts';
import type { ClusterNode, NodeEvent } from '../kubernetes/node.ts';
import { SECOND, type Clock } from '../time/clock.ts';
import { decide } from './decide.ts';
import { FailureLog } from './failure-log.ts';
import type { NodeController, NodeControllerContext, NodeSource } from './source.ts';

const CONCURRENCY = 8;
/** When access is denied every patch fails, and together they must not flood the API server. */
const PAUSE_AFTER_FAILURE = SECOND / 4;

export interface NodeSyncOptions {
  readonly kubernetes: Kubernetes;
  readonly source: NodeSource;
  /** The name on our holds. Those with another name are left alone. */
  readonly owner: string;
  /** Present where nodes are to be replaced too. */
  readonly createController?: (context: NodeControllerContext) => NodeController;
  readonly clock: Clock;
  readonly log: Logger;
}

/** Sends the patches that `decide` asks for, one at a time for each Node. */
export class Reconciler {
  // Two queues, so that a Node that has just joined does not wait for thousands of others.
  private readonly changed = pLimit(CONCURRENCY);
  private readonly backlog = pLimit(CONCURRENCY);
  private readonly queued = new Set<string>();
  /** Nodes that may need a patch though nothing changes: for a hold, or after a failure. */
  private readonly unsettled = new Set<string>();
  private readonly patching: FailureLog;
  private readonly recording: FailureLog;
  private readonly options: NodeSyncOptions;
  private readonly nodes: NodeCache;
  private readonly signal: AbortSignal;

  constructor(options: NodeSyncOptions, nodes: NodeCache, signal: AbortSignal) {
    this.options = options;
    this.nodes = nodes;
    this.signal = signal;
    this.patching = new FailureLog(options, 'patch Nodes');
    this.recording = new FailureLog(options, 'record Events');
  }

  nodeChanged(name: string): void {
    this.enqueue(name, this.changed);
  }

  fleetChanged(): void {
    for (const { name } of this.nodes.list()) this.enqueue(name, this.backlog);
  }

  timePassed(): void {
    for (const name of this.unsettled) this.enqueue(name, this.backlog);
  }

  private enqueue(name: string, queue: LimitFunction): void {
    if (this.queued.has(name) || !this.decide(name)) return;
    this.queued.add(name);
    void queue(async () => {
      const node = this.nodes.get(name);
      if (node) await this.patch(node).catch((error: unknown) => this.patchFailed(name, error));
      this.queued.delete(name);
      if (this.nodes.get(name) !== node) this.nodeChanged(name);
    });
  }

  private decide(name: string): ReturnType<typeof decide> {
    const { source, owner, clock } = this.options;
    if (this.signal.aborted || !source.isActive()) return undefined;
    const node = this.nodes.get(name);
    const server = node && source.serverOf(node);
    const decision = node && decide(node, server, owner, clock.now());
    if (decision || server?.keepPaidHour || server?.isReplacement) this.unsettled.add(name);
    else this.unsettled.delete(name);
    return decision;
  }

  private async patch(node: ClusterNode): Promise<void> {
    const { kubernetes, log } = this.options;
    // The Node, its server or the leader may have changed during the wait in the queue.
    const decision = this.decide(node.name);
    if (!decision) return;
    const patched = await kubernetes.patchNode(node, decision.patch, this.signal);
    // Another writer was first. The informer brings its version, which is decided afresh.
    if (!patched) return;
    if (patched.version === node.version) throw new Error('An admission webhook undoes the patch.');
    this.patching.succeeded();
    log.debug({ node: node.name, patch: decision.patch }, 'patched Node');
    if (decision.repair) await this.reportRepair(node, decision.repair);
  }

  private async patchFailed(name: string, error: unknown): Promise<void> {
    if (this.signal.aborted) return;
    this.patching.failed(error, { node: name });
    await this.options.clock.sleep(PAUSE_AFTER_FAILURE);
  }

  private async reportRepair(node: ClusterNode, event: NodeEvent): Promise<void> {
    const { kubernetes, log } = this.options;
    log.warn({ node: node.name }, `Repaired Node ${node.name}. ${event.message}`);
    await kubernetes.recordEvent(node, event).then(
      () => this.recording.succeeded(),
      (error: unknown) => this.recording.failed(error),
    );
  }
}
