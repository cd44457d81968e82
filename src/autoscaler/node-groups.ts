import type { FleetState } from '../fleet/context.ts';
import { FleetError } from '../fleet/errors.ts';
import { serverIdIn } from '../fleet/provider-id.ts';
import { isAdopted, type Machine } from '../fleet/state/machine.ts';
import type { PoolState } from '../fleet/state/pool.ts';
import { findConflictingNodeName, type NodeRef } from '../fleet/sync/node-index.ts';
import { outdatedGroupId, poolOfGroup } from '../pools/offerings.ts';
import type { Selector } from '../scheduling/node-selector.ts';
import { machineFor, placeholderIn } from './instance-id.ts';
import type { Leadership } from './leadership.ts';
import { isRealNode } from './named-nodes.ts';
import { groupIdOf, viewPool, type GroupView, type NodeGroup, type PoolView } from './pool-view.ts';
import type { ScaleUps } from './scale-ups.ts';

/** The groups of one loop of the autoscaler. */
interface Loop {
  readonly pools: ReadonlyMap<string, PoolState>;
  readonly ids: ReadonlySet<string>;
}

/**
 * The node groups that the autoscaler is shown. They change only between its loops, since an error
 * about a group that it has just listed aborts the loop (`RunOnce`, all versions). Tested in
 * node-groups.test.ts, and in autoscaler-pools.test.ts.
 */
export class NodeGroups {
  #loop?: Loop;
  #podSelectors: readonly (readonly Selector[])[] = [];
  readonly #everListed = new Set<string>();
  /** The autoscaler asks for a view once for every Node, so each is kept until its pool changes. */
  readonly #views = new Map<string, PoolView>();
  private readonly state: FleetState;
  private readonly scaleUps: ScaleUps;
  private readonly leadership: Leadership;

  constructor(state: FleetState, scaleUps: ScaleUps, leadership: Leadership) {
    this.state = state;
    this.scaleUps = scaleUps;
    this.leadership = leadership;
  }

  /** Without a name, it is for all pools. */
  dropViews(pool?: string): void {
    if (pool === undefined) this.#views.clear();
    else this.#views.delete(pool);
  }

  /**
   * Fixes the set of groups for one loop. The autoscaler keeps a group's last real Node as its
   * template until the group is missing from a loop (`MixedTemplateNodeInfoProvider`, all versions),
   * so an empty group whose Nodes have been redeclared is left out once.
   */
  beginLoop(hasCachedTemplates: boolean, podSelectors: readonly (readonly Selector[])[]): void {
    this.#podSelectors = podSelectors;
    const earlier = this.#loop?.pools;
    const pools = this.state.pools.byName;
    this.#loop = { pools, ids: new Set() };
    this.dropViews();
    const isHidden = (view: GroupView): boolean =>
      hasCachedTemplates && view.targetSize === 0 && this.#isRedeclared(view, earlier);
    const shown = this.#declared().filter((view) => !isHidden(view));
    this.#loop = { pools, ids: new Set(shown.map(({ group }) => group.id)) };
    for (const id of this.#loop.ids) this.#everListed.add(id);
  }

  list(): NodeGroup[] {
    const ids = this.#runningLoop?.ids ?? this.#declared().map(({ group }) => group.id);
    return [...ids].flatMap((id) => this.#find(id)?.group ?? []);
  }

  pool(name: string): PoolView | undefined {
    const cached = this.#views.get(name);
    if (cached) return cached;
    const [current, ofLoop] = [this.state.pools.get(name), this.#runningLoop?.pools.get(name)];
    const pool = ofLoop && (!current || groupsOf(current) !== groupsOf(ofLoop)) ? ofLoop : current;
    const view = pool && viewPool(pool, this.state, this.scaleUps, this.#podSelectors);
    if (view) this.#views.set(name, view);
    return view;
  }

  /** Undefined for a group that is no longer declared, about which the autoscaler may still ask. */
  view(groupId: string): GroupView | undefined {
    const view = this.#find(groupId);
    if (view || this.#everListed.has(groupId)) return view;
    throw new FleetError('notFound', `there is no node group "${groupId}"`);
  }

  /** Undefined means "not mine". A Node without a providerID is that, since it is not usable yet. */
  groupOf(node: NodeRef): NodeGroup | undefined {
    const { nodeOf, store } = this.state;
    const machine = machineFor(node.providerID, store);
    const isDuplicate =
      machine?.server && isRealNode(node) && findConflictingNodeName(node, machine.server, nodeOf);
    if (machine && !isDuplicate) return this.#groupFor(machine)?.group;
    if (isRealNode(node)) return undefined;
    // The autoscaler caches instances for 2 minutes, and each must resolve to a listed group until
    // then (`removeOldUnregisteredNodes`, all versions). Tested by the simulation's referee.
    const former = store.formerServer(serverIdIn(node.providerID));
    const groupId = former
      ? this.#groupFor(former)?.group.id
      : placeholderIn(node.providerID)?.groupId;
    if (groupId === undefined) return undefined;
    const siblings = this.list().filter(({ id }) => poolOfGroup(id) === poolOfGroup(groupId));
    return siblings.find(({ id }) => id === groupId) ?? siblings[0];
  }

  get #runningLoop(): Loop | undefined {
    return this.leadership.isLeading ? this.#loop : undefined;
  }

  #find(groupId: string): GroupView | undefined {
    return this.pool(poolOfGroup(groupId))?.groups.get(groupId);
  }

  #groupFor({ pool, spec }: Pick<Machine, 'pool' | 'spec'>): GroupView | undefined {
    const view = this.pool(pool);
    return view?.groups.get(groupIdOf(view.pool, spec));
  }

  /** The group of older shapes, or of a redundant offering, exists only while it has machines. */
  #declared(): GroupView[] {
    return [...this.state.pools.byName.keys()]
      .flatMap((name) => [...(this.pool(name)?.groups.values() ?? [])])
      .filter(({ isListed }) => isListed);
  }

  #isRedeclared({ pool, offering }: GroupView, earlier: Loop['pools'] | undefined): boolean {
    if (!offering) return false;
    if (!earlier) {
      // In this process's first loop, only older servers show an edit made while it was down.
      const older = this.#find(outdatedGroupId(pool.name))?.machines ?? [];
      return older.some((machine) => machine.server && !isAdopted(machine));
    }
    const before = earlier.get(pool.name);
    if (!before?.resolved.offerings.some(({ groupId }) => groupId === offering.groupId))
      return false;
    return !before.offeringOf({ ...offering, shape: pool.revision.shape });
  }
}

/** Differs between two declarations of a pool when any of its machines would change groups. */
function groupsOf({ revision, resolved }: PoolState): string {
  const offerings = resolved.offerings.map(
    (each) => `${each.groupId} ${each.serverType} ${each.location}`,
  );
  return JSON.stringify([revision.shape, offerings.sort()]);
}
