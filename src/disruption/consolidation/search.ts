// Finds the exchanges that lower a pool's bill, one after another.
import { stockOf } from '../../fleet/capacity/stock.ts';
import { mayHaveLowerPrice } from '../../hetzner/price-changes.ts';
import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import { prepareFitCheck } from '../../scheduling/framework.ts';
import { createSuccessor } from '../../scheduling/pod-info.ts';
import { simulateCommand } from '../simulate-command.ts';
import { addNewNode } from '../simulated-nodes.ts';
import type { Blocker, PoolNode } from '../types.ts';
import {
  NO_CAPACITY,
  getDominantShare,
  getFreeCapacity,
  getPodDemand,
  sumCapacities,
  type Capacity,
} from './capacity.ts';
import { allowsPurchaseCount, listPlacements } from './locations.ts';
import { PoolModel } from './pool-model.ts';
import { getMonthlyPrice, getOfferingPrice } from './prices.ts';
import {
  listProposals,
  scoreExchange,
  type NodeOption,
  type Proposal,
  type ServerOption,
} from './proposals.ts';
import { getExchangeKey, toCommand, type Exchange } from './exchange.ts';

/** How many nodes are searched together, and so the most candidates of one command. */
const GROUP_SIZE = 10;
/** Moving a pod must save this share of what the pool's mean pod costs. */
const MOVE_PRICE_SHARE = 0.03;
/** The work limit of a search, in simulated pods. */
const MAX_WORK = 4000;
/** After this much, a group tries one proposal of each kind, and leaves the rest to the next group. */
const MAX_WORK_PER_GROUP = 800;
/** Listing a group's proposals takes about as long as simulating this many pods. */
const PROPOSAL_WORK = 20;

export interface PricedExchange extends Exchange {
  readonly monthlySaving: number;
  readonly movedPodCount: number;
}

/** A computation that yields wherever it may be paused for other work. */
export type Pausable<T> = Generator<undefined, T>;

export function runToCompletion<T>(computation: Pausable<T>): T {
  for (;;) {
    const { done, value } = computation.next();
    if (done) return value;
  }
}

interface SearchNode extends NodeOption {
  readonly poolNode: PoolNode;
}

export class ExchangeSearch {
  /** The pool after the exchanges found so far. */
  model: PoolModel;
  /** For each node, why the smallest worthwhile exchange of it failed its simulation. */
  readonly blockers = new Map<PoolNode, Blocker & { candidateCount: number }>();
  #work = 0;
  readonly #initialModel: PoolModel;
  readonly #nodes: Set<PoolNode>;
  readonly #reserve: Capacity;
  readonly #failedKeys = new Set<string>();

  /** `nodes` may become candidates. `reserve` must stay free in the pool. */
  constructor(model: PoolModel, nodes: Iterable<PoolNode>, reserve = NO_CAPACITY) {
    this.model = this.#initialModel = model;
    this.#nodes = new Set(nodes);
    this.#reserve = reserve;
  }

  get isAtWorkLimit(): boolean {
    return this.#work >= MAX_WORK;
  }

  /** Applies each exchange to `model` before it looks for the next. */
  *findExchanges(maxCount = Infinity): Pausable<PricedExchange[]> {
    const exchanges: PricedExchange[] = [];
    while (exchanges.length < maxCount) {
      const exchange = yield* this.#findNext();
      if (!exchange) break;
      for (const candidate of exchange.candidates) this.#nodes.delete(candidate);
      exchanges.push(exchange);
    }
    return exchanges;
  }

  *#findNext(): Pausable<PricedExchange | undefined> {
    const ranked = this.#rankNodes();
    const [first] = ranked;
    if (!first) return undefined;
    const { model } = this;
    const { poolSnapshot, state } = model.context;
    const { pool } = poolSnapshot;
    const offerings = pool.resolved.offerings.filter(
      (each) =>
        stockOf(each, state) === 'available' && model.getPurchaseLimit(each, first.poolNode) > 0,
    );
    const podCount = model.servers.reduce(
      (sum, { nodeName }) => sum + model.listMovablePods(nodeName).length,
      0,
    );
    const movePrice = (MOVE_PRICE_SHARE * model.monthlyCost) / (podCount || 1);
    // A server with an older price may cost far less than its list price, so it is only ever removed, and last.
    const { current = [], older = [] } = Object.groupBy(ranked, ({ poolNode }) =>
      mayHaveLowerPrice(poolNode.machine.server) ? 'older' : 'current',
    );
    for (const [nodes, buyable] of [
      [current, offerings],
      [older, []],
    ] as const) {
      for (let start = 0; start < nodes.length && !this.isAtWorkLimit; start += GROUP_SIZE) {
        const group = nodes.slice(start, start + GROUP_SIZE);
        for (const family of listOfferingFamilies(buyable, group)) {
          const exchange = yield* this.#searchGroup(group, family, movePrice);
          if (exchange) return exchange;
        }
      }
    }
    return undefined;
  }

  /** The highest price for what its pods request comes first. */
  #rankNodes(): SearchNode[] {
    const { model } = this;
    const nodes = Array.from(this.#nodes, (poolNode) => {
      const { machine, node } = poolNode;
      const demands = model.listMovablePods(node.name).map(getPodDemand);
      return {
        poolNode,
        serverType: machine.spec.serverType,
        price: getMonthlyPrice(machine, model.context.state),
        free: getFreeCapacity(model.snapshot.requireNode(node.name)),
        demands,
        demand: sumCapacities(demands),
      };
    });
    const total = sumCapacities(nodes.map(({ demand }) => demand));
    const getEfficiency = ({ demand, price }: (typeof nodes)[number]): number =>
      getDominantShare(demand, total) / price;
    return nodes
      .filter(({ price }) => price > 0)
      .sort((a, b) => getEfficiency(a) - getEfficiency(b));
  }

  #listProposals(
    nodes: readonly SearchNode[],
    offerings: readonly ResolvedOffering[],
    movePrice: number,
  ): Proposal<SearchNode>[] {
    const { model } = this;
    const template = nodes[0]?.poolNode;
    if (!template || this.isAtWorkLimit) return [];
    this.#work += PROPOSAL_WORK;
    return listProposals({
      nodes,
      types: this.#listTypes(offerings, template),
      ...this.#listFreeCapacities(nodes),
      reserve: this.#reserve,
      movePrice,
      maxPurchaseCount: Math.max(
        0,
        ...offerings.map((each) => model.getPurchaseLimit(each, template)),
      ),
      isAllowed: (candidates, purchaseCount) =>
        allowsPurchaseCount(
          candidates.map(({ poolNode }) => poolNode),
          purchaseCount,
          offerings,
          model,
        ),
    });
  }

  *#searchGroup(
    nodes: readonly SearchNode[],
    offerings: readonly ResolvedOffering[],
    movePrice: number,
  ): Pausable<PricedExchange | undefined> {
    const groupLimit = this.#work + MAX_WORK_PER_GROUP;
    const triedKinds = new Set<string>();
    yield;
    for (const proposal of this.#listProposals(nodes, offerings, movePrice)) {
      if (this.#work >= groupLimit && triedKinds.has(proposal.kind)) continue;
      const candidates = sortForDrain(proposal.candidates);
      const movedPodCount = proposal.candidates.flatMap(({ demands }) => demands).length;
      const removedPrice = proposal.candidates.reduce((sum, { price }) => sum + price, 0);
      for (const placed of listPlacements(
        proposal.serverTypes,
        candidates,
        offerings,
        this.model,
      )) {
        const exchange = { candidates, offerings: placed };
        const price = placed.reduce((sum, each) => sum + getOfferingPrice(each), 0);
        const score = scoreExchange(removedPrice, price, movedPodCount, movePrice);
        if (score === undefined || this.#failedKeys.has(getExchangeKey(exchange))) continue;
        if (this.isAtWorkLimit) return undefined;
        triedKinds.add(proposal.kind);
        this.#work += movedPodCount;
        const result = yield* this.#simulate(exchange);
        if (result instanceof PoolModel) {
          this.model = result;
          return { ...exchange, movedPodCount, monthlySaving: removedPrice - price };
        }
        this.#recordFailure(exchange, result);
      }
    }
    return undefined;
  }

  #recordFailure(exchange: Exchange, blocker: Blocker): void {
    const candidateCount = exchange.candidates.length;
    this.#failedKeys.add(getExchangeKey(exchange));
    for (const candidate of exchange.candidates) {
      if (candidateCount <= (this.blockers.get(candidate)?.candidateCount ?? Infinity))
        this.blockers.set(candidate, { ...blocker, candidateCount });
    }
  }

  /** The planner's own check can fail where ours passes, and would then refuse the same exchange for ever. */
  *#simulate(exchange: Exchange): Pausable<PoolModel | Blocker> {
    const { context } = this.model;
    yield;
    const result = this.model.simulateExchange(exchange);
    if (!(result instanceof PoolModel) || this.model !== this.#initialModel) return result;
    yield;
    return (
      simulateCommand(toCommand('underutilized', exchange, context.poolSnapshot.pool), context) ??
      result
    );
  }

  /** Each type at its lowest price, with the DaemonSet pods of `template`. */
  #listTypes(offerings: readonly ResolvedOffering[], template: PoolNode): ServerOption[] {
    const { state, view } = this.model.context;
    const { pool } = template;
    const snapshot = this.model.snapshot.fork();
    return [...Map.groupBy(offerings, ({ serverType }) => serverType)].flatMap(
      ([serverType, all]) => {
        const [offering] = all;
        const name = this.model.context.nameNewNode();
        if (
          !offering ||
          !addNewNode(snapshot, { name, pool, offering, model: template }, view, state)
        )
          return [];
        const price = Math.min(...all.map((each) => getOfferingPrice(each)));
        return { serverType, price, free: getFreeCapacity(snapshot.requireNode(name)) };
      },
    );
  }

  /** A Node outside the pool counts if it accepts the first pod of any node of `group`. */
  #listFreeCapacities(group: readonly SearchNode[]): {
    poolFree: Capacity[];
    clusterFree: Capacity[];
  } {
    const { snapshot, servers } = this.model;
    const groupNames = new Set(group.map(({ poolNode }) => poolNode.node.name));
    const poolNames = new Set(servers.map(({ nodeName }) => nodeName));
    const checks = [...groupNames]
      .flatMap((name) => this.model.listMovablePods(name).slice(0, 1))
      .map((pod) => prepareFitCheck(snapshot, createSuccessor(pod)));
    const { inside = [], outside = [] } = Object.groupBy(
      snapshot.listNodes().filter(({ node }) => !groupNames.has(node.name)),
      ({ node }) => (poolNames.has(node.name) ? 'inside' : 'outside'),
    );
    return {
      poolFree: inside.map(getFreeCapacity),
      clusterFree: outside
        .filter((info) => checks.some((check) => check(info).length === 0))
        .map(getFreeCapacity),
    };
  }
}

/**
 * All offerings, and then those of each location and architecture of `group`, since its pods may be
 * unable to leave them for the cheapest type.
 */
function listOfferingFamilies(
  offerings: readonly ResolvedOffering[],
  group: readonly SearchNode[],
): (readonly ResolvedOffering[])[] {
  const families = Map.groupBy(
    offerings,
    ({ location, hardware }) => `${location}/${hardware?.architecture ?? ''}`,
  );
  const keys = new Set(
    group.map(
      ({ poolNode: { machine } }) =>
        `${machine.spec.location}/${machine.server.server_type.architecture}`,
    ),
  );
  const own = [...keys].map((key) => families.get(key)).filter((family) => family !== undefined);
  return [offerings, ...(families.size > 1 ? own : [])];
}

/** The node with the largest pod is drained first, while the free capacity is least fragmented. */
function sortForDrain(nodes: readonly SearchNode[]): PoolNode[] {
  const total = sumCapacities(nodes.flatMap(({ demands }) => demands));
  const getLargestShare = ({ demands }: SearchNode): number =>
    Math.max(0, ...demands.map((demand) => getDominantShare(demand, total)));
  return nodes
    .toSorted((a, b) => getLargestShare(b) - getLargestShare(a))
    .map(({ poolNode }) => poolNode);
}
