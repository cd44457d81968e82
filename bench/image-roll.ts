// A new image over full nodes whose workloads must not notice it.
import { runImageRoll } from '../test/support/image-roll.ts';
import { hasPrograms } from '../test/support/programs.ts';
import {
  WORKLOAD_CLUSTER_PROGRAMS,
  startWorkloadCluster,
} from '../test/support/workload-cluster.ts';
import { figure, type Figure } from './figure.ts';

const NODE_COUNT = 10;

async function measureRoll(scenario: string, options) {
  await using cluster = await startWorkloadCluster();
  const result = await runImageRoll(cluster, options);
  console.log(JSON.stringify({ scenario, ...options, ...result }));
  if (!result.isComplete) throw new Error(`${scenario} timed out after ${result.seconds} s`);
  return result;
}

export async function measureWorkloadRoll({ nodes: nodeCount = NODE_COUNT }): Promise<Figure[]> {
  if (!hasPrograms(...WORKLOAD_CLUSTER_PROGRAMS)) return [];
  const jobCount = Math.ceil(nodeCount / 4);
  const result = await measureRoll('roll-workloads', { nodeCount, jobCount });
  const name = `Roll of ${nodeCount} with workloads`;
  return [
    figure(`${name}: time`, 's', { ours: result.seconds }),
    figure(`${name}: outages`, '', { ours: result.outages.length }, 0),
    figure(`${name}: failed Jobs`, '', { ours: result.failedJobCount }, 0),
    figure(`${name}: servers bought`, '', { ours: result.boughtServerCount }, nodeCount),
  ];
}

export async function measureSoldOutRoll({ nodes: nodeCount = NODE_COUNT }): Promise<Figure[]> {
  if (!hasPrograms(...WORKLOAD_CLUSTER_PROGRAMS)) return [];
  const soldOut = await measureRoll('roll-sold-out', { nodeCount, isSoldOut: true });
  const inStock = await measureRoll('roll-sold-out', { nodeCount, isSoldOut: false });
  const name = `Roll of ${nodeCount}, sold out`;
  return [
    figure(`${name}: time, over in stock`, '×', { ours: soldOut.seconds / inStock.seconds }, 1.25),
    figure(`${name}: bill, over before`, '×', { ours: soldOut.billRatio }, 1),
    figure(`${name}: original servers lost`, '', { ours: nodeCount - soldOut.keptServerCount }, 0),
    figure(`${name}: servers bought`, '', { ours: soldOut.boughtServerCount }, 1),
    figure(`${name}: outages`, '', { ours: soldOut.outages.length }, 0),
  ];
}
