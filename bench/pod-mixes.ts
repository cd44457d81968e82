// Random batches of pods, and a model of what the autoscaler and the scheduler make of them.
import { rank } from '../src/autoscaler/ranking.ts';
import { GIBIBYTE, allocatableOf, capacityOf, parseResources } from '../src/pools/capacity.ts';
import { NO_SETTINGS, effectiveSettings } from '../src/pools/kubelet.ts';
import { createRandom } from '../test/simulation/random.ts';

export type Batch = readonly { count: number; cpu: string; memory: string }[];

export const IPV4_PRICE = 0.0008;
const KUBELET = effectiveSettings('kubeadm', NO_SETTINGS, NO_SETTINGS);

/** Prices are for an hour. */
export const TYPES = (
  [
    ['cx23', 2, 4, 0.0088],
    ['cx33', 4, 8, 0.0136],
    ['cpx22', 2, 4, 0.0312],
    ['cpx32', 4, 8, 0.0569],
    ['ccx13', 2, 8, 0.0689],
  ] as const
).map(([name, cores, memoryGb, price]) => {
  const capacity = capacityOf(
    { name, cores, memoryGb, architecture: 'amd64', diskGb: 40 },
    KUBELET,
  );
  return { name, cores, memoryGb, price, room: allocatableOf(capacity, KUBELET) };
});

/** One to four Deployments of 1 to 12 pods each. */
export function randomBatch(seed: number): Batch {
  const { int, pick } = createRandom(seed);
  return Array.from({ length: int(1, 4) }, () => ({
    count: int(1, 12),
    cpu: `${pick([100, 250, 500, 750, 1000, 1200, 1500, 1800, 2500, 3000])}m`,
    memory: `${pick([128, 256, 512, 1024, 1536, 2048, 3072, 4096, 5120, 6144])}Mi`,
  }));
}

const fits = ({ requests }, room) => requests.cpu <= room.cpu && requests.memory <= room.memory;

/** Puts each pod on the first node with room, which `addNode` may supply. Gives the pods left over. */
const firstFit = (pods, nodes, addNode = () => undefined) =>
  pods.filter((pod) => {
    const node = nodes.find((room) => fits(pod, room)) ?? addNode();
    if (!node) return true;
    node.cpu -= pod.requests.cpu;
    node.memory -= pod.requests.memory;
  });

/** The autoscaler's estimate: first fit, largest pod first. */
function optionOf(type, pending) {
  const { name, room, price } = type;
  const size = ({ requests }) => requests.cpu / room.cpu + requests.memory / room.memory;
  const pods = pending.filter((pod) => fits(pod, room)).sort((a, b) => size(b) - size(a));
  const nodes = [];
  firstFit(pods, nodes, () => nodes[nodes.push({ ...room }) - 1]);
  const pool = { name, priority: 0, pick: 'first' };
  const hourlyPrice = price + IPV4_PRICE;
  return {
    groupId: name,
    type,
    pods,
    nodeCount: nodes.length,
    pool,
    preference: 0,
    allocatable: room,
    hourlyPrice,
  };
}

export const ours = (options) => rank(options).best[0];

/** The autoscaler's own expander, which breaks ties at random. */
export function leastWaste(seed: number) {
  const { pick } = createRandom(seed);
  const waste = ({ type, nodeCount, pods }) => {
    const used = (name) => pods.reduce((sum, { requests }) => sum + requests[name], 0) / nodeCount;
    return 2 - used('cpu') / (1000 * type.cores) - used('memory') / (GIBIBYTE * type.memoryGb);
  };
  return (options) => {
    const least = Math.min(...options.map(waste));
    return pick(options.filter((option) => waste(option) === least));
  };
}

/** What an empty cluster costs an hour once the batch runs. Infinity if `types` cannot place it. */
export function modelCost(batch: Batch, choose, types = TYPES): number {
  let pending = batch
    .flatMap(({ count, ...requests }) => Array(count).fill(parseResources(requests)))
    .map((requests, index) => ({ uid: String(index), requests }));
  const nodes = [];
  let cost = 0;
  while (pending.length > 0) {
    // The autoscaler buys, one group a loop, until its estimate has a place for every pod.
    for (let unplaced = pending; unplaced.length > 0;) {
      const options = types.map((type) => optionOf(type, unplaced)).filter((o) => o.nodeCount > 0);
      if (options.length === 0) return Infinity;
      const { type, nodeCount, hourlyPrice, pods } = choose(options);
      nodes.push(...Array.from({ length: nodeCount }, () => ({ ...type.room })));
      cost += nodeCount * hourlyPrice;
      unplaced = unplaced.filter((pod) => !pods.includes(pod));
    }
    // The scheduler takes pods in their order of arrival, so some can be left for another round.
    pending = firstFit(pending, nodes);
  }
  return cost;
}
