// What the choice between pools costs. Boots are short, since time has no bearing on that.
import pLimit from 'p-limit';
import { MINUTE } from '../src/time/clock.ts';
import { hasAutoscaler, hasInTree } from '../test/support/autoscaler.ts';
import { figure, sum, type Figure } from './figure.ts';
import {
  IPV4_PRICE,
  TYPES,
  leastWaste,
  modelCost,
  ours,
  randomBatch,
  type Batch,
} from './pod-mixes.ts';
import { QUICK, startSide, withCluster, type Side } from './providers.ts';

const POOLS = Object.fromEntries(TYPES.map(({ name }) => [name, { serverType: name, max: 60 }]));
const THREE_BATCHES: Batch[] = [
  [{ count: 12, cpu: '1200m', memory: '1Gi' }],
  [{ count: 4, cpu: '1500m', memory: '5Gi' }],
  [{ count: 6, cpu: '1800m', memory: '3Gi' }],
];
const RUNS = [1, 2, 3, 4, 5];
/** The ranking was developed on the seeds up to 2,050. */
const SEEDS = Array.from({ length: 50 }, (_, index) => 5001 + index);
/** The simulator's hourly price is the monthly one over this. */
const HOURS_TO_CAP = 624;

const inTurn = pLimit(2);
const priceOf = (type: string) => TYPES.find(({ name }) => name === type).price;

/** The cost an hour of all that is bought for these batches, one after another. */
const realCost = (side: Side, batches: readonly Batch[]): Promise<number> =>
  inTurn(
    withCluster,
    async (cluster) => {
      for (const { name, price } of TYPES) {
        cluster.simulator.project.setStock(name, 'fsn1', { monthlyPrice: price * HOURS_TO_CAP });
      }
      cluster.writeConfig(POOLS, { network: 'k8s' });
      await startSide(side, cluster, QUICK.flags);
      for (const batch of batches) {
        for (const { count, ...requests } of batch) await cluster.addPods(count, { requests });
        await cluster.waitUntilScheduled({ timeout: 5 * MINUTE });
      }
      return sum(
        cluster.simulator.servers.ledger().map(({ type }) => priceOf(type.name) + IPV4_PRICE),
      );
    },
    QUICK.times,
  );

export async function threeBatches(): Promise<Figure[]> {
  if (!hasAutoscaler()) return [];
  const own = await realCost('ours', THREE_BATCHES);
  const runs =
    hasInTree() && (await Promise.all(RUNS.map(() => realCost('inTree', THREE_BATCHES))));
  if (runs) console.log(`In-tree runs: ${runs.map((cost) => cost.toFixed(3)).join(', ')}`);
  const inTree = runs ? sum(runs) / runs.length : undefined;
  return [figure('Three batches: cost an hour', 'EUR', { ours: own, inTree }, 0.176)];
}

export async function podMixes(): Promise<Figure[]> {
  const mixes = SEEDS.map((seed) => {
    const batch = randomBatch(seed);
    return {
      seed,
      batch,
      ours: modelCost(batch, ours),
      inTree: sum(RUNS.map((run) => modelCost(batch, leastWaste(100 * seed + run)))) / RUNS.length,
      oneType: Math.min(...TYPES.map((type) => modelCost(batch, ours, [type]))),
    };
  });
  const total = (key: string) => sum(mixes.map((mix) => mix[key]));
  const ratios = mixes.map((mix) => mix.ours / mix.oneType);
  const totals = { ours: total('ours'), inTree: total('inTree') };
  const modelled = [
    figure('50 mixes, modelled: cost an hour', 'EUR', totals, totals.inTree / 2),
    figure(
      'The same, over the best single type',
      '×',
      {
        ours: totals.ours / total('oneType'),
        inTree: totals.inTree / total('oneType'),
      },
      1.1,
    ),
    figure('The worst mix, over its best single type', '×', { ours: Math.max(...ratios) }),
    figure('Mixes over 1.1 times their best single type', '', {
      ours: ratios.filter((ratio) => ratio > 1.1).length,
    }),
  ];
  if (!hasAutoscaler()) return modelled;

  const withInTree = hasInTree();
  const checks = mixes.slice(0, RUNS.length).map(async (mix) => {
    const real = {
      ours: await realCost('ours', [mix.batch]),
      inTree: withInTree ? await realCost('inTree', [mix.batch]) : undefined,
    };
    return [
      figure(`Mix ${mix.seed}, modelled`, 'EUR', { ours: mix.ours, inTree: mix.inTree }),
      figure(`Mix ${mix.seed}, real`, 'EUR', real),
    ];
  });
  return [...modelled, ...(await Promise.all(checks)).flat()];
}
