// What the RPCs cost the autoscaler. The in-tree provider needs none, but lists servers in the loop.
import { setTimeout as delay } from 'node:timers/promises';
import pLimit from 'p-limit';
import { MINUTE, SECOND } from '../src/time/clock.ts';
import { hasAutoscaler, hasInTree } from '../test/support/autoscaler.ts';
import { seedServers, waitForNodes } from '../test/support/seeded-fleet.ts';
import { readLoop, withProject } from './caller.ts';
import { figure, median, millisecondsOf, type Figure } from './figure.ts';
import {
  EVERY_TYPE,
  HETZNER,
  numberedPools,
  startSide,
  withCluster,
  type Side,
} from './providers.ts';

const NODES = 1000;
const POOLS = numberedPools(5, { max: 250 });
/** The in-tree provider lists about every sixth loop, so this holds two of its listings. */
const LOOPS = 12;

const measure = (side: Side, pools = POOLS) =>
  withCluster(async (cluster) => {
    cluster.writeConfig(pools);
    cluster.nodes.readyFor = 10 * MINUTE;
    const servers = seedServers(cluster.simulator, cluster.config, NODES);
    await waitForNodes(cluster);
    await pLimit(8).map(servers, ({ name }) => cluster.addPods(1, { nodeName: name }));
    const autoscaler = await startSide(side, cluster);
    await autoscaler.waitForLoops(2);

    const start = Date.now();
    const totals = [await autoscaler.loops()];
    while (totals.length <= LOOPS) {
      await delay(SECOND);
      const total = await autoscaler.loops();
      if (total.count > totals.at(-1).count) totals.push(total);
    }
    const loops = totals.slice(1).map(({ seconds }, i) => seconds - totals[i].seconds);
    const busy = totals.at(-1).seconds - totals[0].seconds;
    return { perMinute: (busy * MINUTE) / (Date.now() - start), typical: median(loops) };
  });

const measureWithCaller = () =>
  withProject(POOLS, HETZNER, async ({ simulator, config, serve }) => {
    const servers = seedServers(simulator, config, NODES);
    const { client } = await serve();
    const loops = [];
    while (loops.length < LOOPS) loops.push(await millisecondsOf(() => readLoop(client, servers)));
    return [figure("1,000 Nodes: one loop's calls", 's', { ours: median(loops) / SECOND })];
  });

/** The in-tree provider gets the one group that the Nodes are in, which is its best case. */
export async function measureLargeCatalogPool(): Promise<Figure[]> {
  if (!hasAutoscaler()) return [];
  const ours = await measure('ours', {
    web: { ...EVERY_TYPE, replace: { when: ['underutilized'] } },
  });
  const inTree = hasInTree()
    ? await measure('inTree', { web: { max: EVERY_TYPE.max } })
    : undefined;
  const values = { ours: ours.perMinute, inTree: inTree?.perMinute };
  return [
    figure('1,000 Nodes by requirement: loop busy', 's a minute', values, 1.4 * values.inTree),
  ];
}

export async function largeCluster(): Promise<Figure[]> {
  if (!hasAutoscaler()) return measureWithCaller();
  const ours = await measure('ours');
  const inTree = hasInTree() ? await measure('inTree') : undefined;
  const both = (key) => ({ ours: ours[key], inTree: inTree?.[key] });
  return [
    figure('1,000 Nodes: loop busy', 's a minute', both('perMinute'), 1.5 * inTree?.perMinute),
    figure('1,000 Nodes: median loop', 's', both('typical')),
  ];
}
