import { DURATIONS } from '../fleet/durations.ts';
import { FleetError } from '../fleet/errors.ts';
import type { NodeRef } from '../fleet/sync/node-index.ts';
import { podPrice } from '../hetzner/prices.ts';
import type { Resources } from '../pools/capacity.ts';
import type { Labels } from '../pools/labels.ts';
import type { AutoscalingOptions } from '../pools/pool.ts';
import type { TemplateNode } from '../pools/template.ts';
import { deleteNodes } from './delete-nodes.ts';
import type { Session } from './leadership.ts';
import { nodePrice } from './node-price.ts';
import { resolveOptions } from './options.ts';
import { instancesOf, type GroupView, type Instance, type NodeGroup } from './pool-view.ts';
import type { Provider } from './provider.ts';
import { buildGroupTemplate } from './template.ts';
import type { AutoscalerVersion } from './version.ts';

/** One caller's connection to the provider. */
export class Connection {
  #session?: Session;
  private readonly provider: Provider;

  constructor(provider: Provider) {
    this.provider = provider;
  }

  /** Resolves once the fleet's state is known, and rejects with FleetError if that takes too long. */
  async beginCall(hasDeadline = true): Promise<Call> {
    const { provider } = this;
    if (!this.#session?.isLive) this.#session = provider.beginSession();
    this.#session.noteCall();
    const session = this.#session;
    if (!hasDeadline && provider.fleet.isReady)
      await provider.becomeCurrent(DURATIONS.callWithoutDeadline);
    const call = new Call(provider, session, provider.fleet.state.clock.monotonic(), hasDeadline);
    await provider.becomeCurrent(DURATIONS.longestCall);
    return call;
  }

  /** For a closed connection, and for Cleanup, with which an autoscaler says that it is leaving. */
  end(): void {
    if (this.#session) this.provider.endSession(this.#session);
  }
}

/** The autoscaler's calls, in its own terms. They throw FleetError. */
export class Call {
  private readonly provider: Provider;
  private readonly session: Session;
  private readonly beganAt: number;
  private readonly hasDeadline: boolean;

  constructor(provider: Provider, session: Session, beganAt: number, hasDeadline: boolean) {
    this.provider = provider;
    this.session = session;
    this.beganAt = beganAt;
    this.hasDeadline = hasDeadline;
  }

  refresh(): Promise<void> {
    return this.provider.beginLoop(this.session, this.beganAt + DURATIONS.longestCall);
  }

  groups(): NodeGroup[] {
    // Only a new autoscaler process asks this before its first Refresh.
    if (!this.session.isAutoscaler) this.session.isNewProcess = true;
    const groups = this.provider.groups.list();
    if (this.session.isAutoscaler) {
      for (const { id } of groups) this.session.listedLimits.record(this.#declared(id));
    }
    return groups;
  }

  /** Undefined means "not mine". */
  groupOf(node: NodeRef): NodeGroup | undefined {
    this.provider.namedNodes.add(node);
    return this.provider.groups.groupOf(node);
  }

  targetSize(groupId: string): number {
    if (this.session.isAutoscaler) this.provider.namedNodes.noteLoopReachedNodes();
    const view = this.provider.groups.view(groupId);
    return view ? this.session.listedLimits.getTargetSize(view, this.provider.fleet.state) : 0;
  }

  instances(groupId: string): Instance[] {
    const view = this.provider.groups.view(groupId);
    if (!view) return [];
    this.provider.scaleUps.noteListed(view.machines, this.session, groupId);
    return instancesOf(view, this.provider.scaleUps);
  }

  template(groupId: string): TemplateNode {
    return buildGroupTemplate(this.#declared(groupId), this.provider.fleet.state);
  }

  /** `defaults` with the pool's overrides, or undefined when the reply must be UNIMPLEMENTED. */
  options(
    groupId: string,
    defaults: AutoscalingOptions,
    version: AutoscalerVersion = this.session.version,
  ): AutoscalingOptions | undefined {
    this.session.version = version;
    this.session.flags = defaults;
    const view = this.provider.groups.view(groupId);
    return view && resolveOptions(view, defaults, version, this.beganAt);
  }

  increase(groupId: string, delta: number): void {
    const { provider, session } = this;
    const { pool, offering } = this.#declared(groupId);
    if (delta <= 0) throw new FleetError('invalid', `delta must be positive, and is ${delta}`);
    if (!offering || pool !== provider.fleet.state.pools.get(pool.name)) {
      const reason = offering
        ? 'its pool has just been edited'
        : 'it holds outdated servers, and only shrinks';
      throw new FleetError('refused', `"${groupId}" cannot grow by ${delta}: ${reason}`);
    }
    // The autoscaler reads the target size again, and asks for the remainder in its next loop.
    const limit = session.isAutoscaler ? provider.scaleUpLimits.get(groupId) : undefined;
    const count = Math.min(delta, limit ?? delta);
    const machines = provider.fleet.launcher.request(pool, offering, count, session);
    provider.scaleUps.noteRequested(machines, session, groupId);
    if (session.isAutoscaler) return;
    void provider.fleet.tasks.run(
      'Processing a manual request',
      () => provider.followOrder(machines),
      machines,
    );
  }

  /**
   * Since 1.36, the autoscaler gives up on a scale-up by taking back all of it, joined nodes included
   * (`updateScaleRequests`). So this deletes nothing, and only cancels what has not been sent.
   * Tested in connection.test.ts.
   */
  decreaseTarget(groupId: string, delta: number): void {
    if (delta >= 0) throw new FleetError('invalid', `delta must be negative, and is ${delta}`);
    const { fleet, groups, scaleUps } = this.provider;
    const machines = groups.view(groupId)?.machines ?? [];
    const unsent = machines.filter(({ phase }) => phase.name === 'pending');
    this.session.listedLimits.delete(groupId);
    for (const machine of unsent.slice(delta)) fleet.state.store.remove(machine);
    scaleUps.noteAbandoned(machines, groupId);
  }

  deleteNodes(groupId: string, nodes: readonly NodeRef[]): Promise<void> {
    const { provider, session, beganAt, hasDeadline } = this;
    return deleteNodes(
      { provider, session, groupId, hasDeadline, deadline: beganAt + DURATIONS.longestCall },
      nodes,
    );
  }

  /** The net price of a real or template Node for `duration` milliseconds. */
  nodePrice(node: NodeRef & { readonly labels: Labels }, duration: number): number {
    return nodePrice(node, duration, this.provider.fleet.state);
  }

  podPrice(requests: Resources, duration: number): number {
    return podPrice(this.provider.fleet.state.catalog, requests, duration);
  }

  #declared(groupId: string): GroupView {
    const view = this.provider.groups.view(groupId);
    if (view) return view;
    throw new FleetError('notFound', `node group "${groupId}" is no longer declared`);
  }
}
