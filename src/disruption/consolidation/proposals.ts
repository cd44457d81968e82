// Which subsets of a few nodes are worth exchanging for which server types, by summed resources alone.
import {
  NO_CAPACITY,
  addCapacity,
  combineCapacities,
  coversDemand,
  sumCapacities,
  type Capacity,
} from './capacity.ts';

/** The most servers that one command buys. */
const MAX_PURCHASE_COUNT = 8;
/** The most pods that a command with several candidates moves. */
const MAX_MOVED_POD_COUNT = 200;
/** A purchase is billed for a started hour, which the saving must repay within this many hours. */
const PAYBACK_HOURS = 24;

/**
 * A command is ranked as if it moved this many more pods. That favours one large command over several
 * small ones, which would move pods onto each other's candidates.
 */
const COMMAND_OVERHEAD = 100;

/**
 * A sum overestimates what fits, by an amount that depends on the pods. So each of these estimates
 * makes its own proposals. `waste` is the capacity that each node leaves unused, in mean pods.
 * `scope` says whose free capacity counts beside that of the purchases.
 */
const ESTIMATES = [
  { waste: 0.25, scope: 'cluster' },
  { waste: 0.25, scope: 'pool' },
  { waste: 0.6, scope: 'pool' },
  { waste: 1.5, scope: 'pool' },
  { waste: 0, scope: 'none' },
] as const;

export interface ServerOption {
  readonly serverType: string;
  /** Monthly, as every price here. */
  readonly price: number;
  /** For a node, what is free on it. For a type, what a new node has beside its DaemonSet pods. */
  readonly free: Capacity;
}

export interface NodeOption extends ServerOption {
  /** One for each pod that would move. */
  readonly demands: readonly Capacity[];
}

export interface ProposalInput<N extends NodeOption> {
  /** Every subset is tried, so there must be few. */
  readonly nodes: readonly N[];
  readonly types: readonly ServerOption[];
  /** Of each of the pool's other nodes. */
  readonly poolFree: readonly Capacity[];
  /** Of each Node outside the pool that accepts its pods. */
  readonly clusterFree: readonly Capacity[];
  /** What must stay free. */
  readonly reserve: Capacity;
  /** The least monthly saving that justifies moving one pod. */
  readonly movePrice: number;
  readonly maxPurchaseCount: number;
  /** Whether the pool's limits allow the exchange. */
  readonly isAllowed: (candidates: readonly N[], purchaseCount: number) => boolean;
}

export interface Proposal<N extends NodeOption> {
  readonly candidates: readonly N[];
  readonly serverTypes: readonly string[];
  readonly score: number;
  /** Proposals of one kind are about equally likely to pass their simulation. */
  readonly kind: string;
}

interface Subset<N> {
  readonly candidates: readonly N[];
  /** Bit `i` stands for `nodes[i]`. */
  readonly mask: number;
  readonly price: number;
  readonly demand: Capacity;
  /** The largest requests of the pods that no existing node has capacity for. */
  readonly oversize: Capacity;
}

/** Servers to buy together. */
interface Bundle {
  readonly types: readonly ServerOption[];
  readonly price: number;
  readonly free: Capacity;
  readonly largest: Capacity;
  /** The nodes that it would buy again. */
  readonly conflictMask: number;
}

/** The saving for each moved pod. Undefined when the command is not worth making. */
export function scoreExchange(
  removedPrice: number,
  purchasePrice: number,
  movedPodCount: number,
  movePrice: number,
): number | undefined {
  const saving = removedPrice - purchasePrice;
  const isWorthwhile = saving > movedPodCount * movePrice && saving * PAYBACK_HOURS > purchasePrice;
  return isWorthwhile ? saving / (movedPodCount + COMMAND_OVERHEAD) : undefined;
}

/**
 * Best first. Constraints between pods can rule out any of them, so there is one for each change in
 * the node count, and one for each single node.
 */
export function listProposals<N extends NodeOption>(input: ProposalInput<N>): Proposal<N>[] {
  const { nodes, poolFree, clusterFree, reserve, movePrice, isAllowed } = input;
  const demands = nodes.flatMap((node) => node.demands);
  const meanPod = addCapacity(NO_CAPACITY, sumCapacities(demands), 1 / (demands.length || 1));
  const smallestPod = combineCapacities(Math.min, meanPod, demands);
  const subsets = listSubsets(input);
  const bundlesByCount = listBundles(input);
  const best = new Map<string, Proposal<N>>();

  for (const [estimateIndex, { waste, scope }] of ESTIMATES.entries()) {
    if (scope === 'cluster' && clusterFree.length === 0) continue;
    const getUsable = (free: Capacity): Capacity => {
      const usable = addCapacity(free, { ...meanPod, pods: 0 }, -waste);
      const isUsable = coversDemand(free, smallestPod) && coversDemand(usable, NO_CAPACITY);
      return isUsable ? usable : NO_CAPACITY;
    };
    const usableByNode = new Map(nodes.map((node) => [node, getUsable(node.free)]));
    const others = [...poolFree, ...(scope === 'cluster' ? clusterFree : [])].map(getUsable);
    const total = addCapacity(sumCapacities([...others, ...usableByNode.values()]), reserve, -1);

    for (const subset of subsets) {
      const { candidates, mask, price, demand, oversize } = subset;
      const lost = sumCapacities(candidates.map((node) => usableByNode.get(node) ?? NO_CAPACITY));
      const left = addCapacity(total, lost, -1);
      const available = scope === 'none' ? combineCapacities(Math.min, left, [NO_CAPACITY]) : left;
      const shortfall = addCapacity(demand, available, -1);
      for (const [count, bundles] of bundlesByCount) {
        const needed = addCapacity(shortfall, { ...meanPod, pods: 0 }, waste * count);
        // The last condition ends the scan, since bundles are sorted by price.
        const bundle = bundles.find(
          (each) =>
            (coversDemand(each.free, needed) &&
              coversDemand(each.largest, oversize) &&
              !(each.conflictMask & mask)) ||
            each.price >= price,
        );
        const score = bundle && scoreExchange(price, bundle.price, demand.pods, movePrice);
        if (!bundle || score === undefined) continue;
        const isSingle = candidates.length === 1;
        const kind = `${estimateIndex}/${isSingle}`;
        const key = `${kind}/${isSingle ? `${mask}/${count}` : candidates.length - count}`;
        if (score <= (best.get(key)?.score ?? 0) || !isAllowed(candidates, count)) continue;
        const serverTypes = bundle.types.map(({ serverType }) => serverType);
        best.set(key, { candidates, serverTypes, score, kind });
      }
    }
  }
  return [...best.values()].sort((a, b) => b.score - a.score);
}

function listSubsets<N extends NodeOption>(input: ProposalInput<N>): Subset<N>[] {
  const { nodes, poolFree, clusterFree } = input;
  const subsets: Subset<N>[] = [
    { candidates: [], mask: 0, price: 0, demand: NO_CAPACITY, oversize: NO_CAPACITY },
  ];
  for (const [index, node] of nodes.entries()) {
    const frees = [
      ...nodes.filter((each) => each !== node).map(({ free }) => free),
      ...poolFree,
      ...clusterFree,
    ];
    const oversized = node.demands.filter((pod) => !frees.some((free) => coversDemand(free, pod)));
    const oversize = combineCapacities(Math.max, NO_CAPACITY, oversized);
    const demand = sumCapacities(node.demands);
    const extensible = subsets.filter(
      (each) => each.mask === 0 || each.demand.pods + demand.pods <= MAX_MOVED_POD_COUNT,
    );
    for (const subset of extensible) {
      subsets.push({
        candidates: [...subset.candidates, node],
        mask: subset.mask | (1 << index),
        price: subset.price + node.price,
        demand: addCapacity(subset.demand, demand),
        oversize: combineCapacities(Math.max, subset.oversize, [oversize]),
      });
    }
  }
  return subsets.slice(1);
}

/** By server count, cheapest first. A bundle is any number of one type, and at most one of another. */
function listBundles<N extends NodeOption>(input: ProposalInput<N>): Map<number, Bundle[]> {
  const { nodes, maxPurchaseCount } = input;
  const types = input.types.filter(
    (type) =>
      !input.types.some(({ price, free }) => price < type.price && coversDemand(free, type.free)),
  );
  const createBundle = (members: readonly ServerOption[]): Bundle => {
    const frees = members.map(({ free }) => free);
    const isBoughtAgain = (node: NodeOption): boolean =>
      members.some(
        ({ serverType, price }) => serverType === node.serverType && price >= node.price,
      );
    return {
      types: members,
      price: members.reduce((sum, { price }) => sum + price, 0),
      free: sumCapacities(frees),
      largest: combineCapacities(Math.max, NO_CAPACITY, frees),
      conflictMask: nodes.reduce((mask, node, index) => mask | (+isBoughtAgain(node) << index), 0),
    };
  };
  const bundlesByCount = new Map([[0, [createBundle([])]]]);
  for (let count = 1; count <= Math.min(maxPurchaseCount, MAX_PURCHASE_COUNT); count++) {
    const bundles = types.flatMap((last) =>
      (count === 1 ? [last] : types).map((main) =>
        createBundle([...Array.from({ length: count - 1 }, () => main), last]),
      ),
    );
    bundlesByCount.set(
      count,
      bundles.sort((a, b) => a.price - b.price),
    );
  }
  return bundlesByCount;
}
