// One scale-up, from the moment its pods appear until they are scheduled.
import { setTimeout as delay } from 'node:timers/promises';
import { memoryParser as parseQuantity } from 'k8s-resource-parser';
import { poolOfGroup } from '../src/pools/offerings.ts';
import { MINUTE, SECOND } from '../src/time/clock.ts';
import { hasAutoscaler, hasInTree } from '../test/support/autoscaler.ts';
import { readLoop, withProject } from './caller.ts';
import { millisecondsOf } from './figure.ts';
import {
  HETZNER,
  READY_AFTER,
  SCAN_INTERVAL,
  startSide,
  withCluster,
  type Side,
} from './providers.ts';

export interface ScaleUp {
  readonly pools: Record<string, { labels: string[] }>;
  readonly podsPerPool: number;
  /** By default, each pod fills a server. */
  readonly requests?: { memory: string };
  readonly stock?: [type: string, location: string, stock: object][];
  /** For pods that are never scheduled: how long to watch. */
  readonly watchFor?: number;
}

export type Outcome = Record<'seconds' | 'requests' | 'servers' | 'busySeconds', number>;

const setStock = (simulator, { stock = [] }: ScaleUp) =>
  stock.forEach((entry) => simulator.project.setStock(...entry));

function startMeasuring(simulator) {
  const [start, requests] = [Date.now(), simulator.count()];
  return () => ({
    seconds: (Date.now() - start) / SECOND,
    requests: simulator.count() - requests,
    servers: simulator.servers.ledger().length,
  });
}

const underAutoscaler = (side: Side, scaleUp: ScaleUp): Promise<Outcome> =>
  withCluster(async (cluster) => {
    const { pools, podsPerPool, requests, watchFor } = scaleUp;
    setStock(cluster.simulator, scaleUp);
    // Without a network, the in-tree provider powers each server on in a step of its own.
    cluster.writeConfig(pools, { network: 'k8s' });
    const autoscaler = await startSide(side, cluster);

    const before = await autoscaler.loops();
    const measure = startMeasuring(cluster.simulator);
    await Promise.all(
      Object.values(pools).map(({ labels: [label] }) =>
        cluster.addPods(podsPerPool, { requests, nodeSelector: { [label]: '' } }),
      ),
    );
    await (watchFor ? delay(watchFor) : cluster.waitUntilScheduled({ timeout: 15 * MINUTE }));
    return { ...measure(), busySeconds: (await autoscaler.loops()).seconds - before.seconds };
  });

/** Grows the first group with room, one group a loop, and loops again at once after doing so. */
const underCaller = (scaleUp: ScaleUp): Promise<Outcome> =>
  withProject(scaleUp.pools, HETZNER, async ({ simulator, serve }) => {
    const { pools, podsPerPool, requests = { memory: '0' }, watchFor = 15 * MINUTE } = scaleUp;
    setStock(simulator, scaleUp);
    const { client } = await serve();
    const ready = () =>
      simulator.servers.all().filter(({ created }) => Date.now() >= created + READY_AFTER);

    const grow = async () => {
      const groups = await readLoop(client, ready());
      for (const { id, maxSize, targetSize, template } of groups) {
        const siblings = groups.filter((group) => poolOfGroup(group.id) === poolOfGroup(id));
        const wanted = siblings.reduce((left, group) => left - group.targetSize, podsPerPool);
        const delta = Math.min(wanted, maxSize - targetSize);
        const room = parseQuantity(template.status.allocatable.memory.string);
        if (delta > 0 && parseQuantity(requests.memory) <= room) {
          return client.NodeGroupIncreaseSize({ id, delta });
        }
      }
    };

    await readLoop(client, []);
    const measure = startMeasuring(simulator);
    const end = Date.now() + watchFor;
    let [busy, nextLoop] = [0, Date.now() + SCAN_INTERVAL];
    while (ready().length < podsPerPool * Object.keys(pools).length && Date.now() < end) {
      if (Date.now() < nextLoop) await delay(100);
      else
        busy += await millisecondsOf(
          async () => (await grow()) ?? (nextLoop = Date.now() + SCAN_INTERVAL),
        );
    }
    return { ...measure(), busySeconds: busy / SECOND };
  });

const STAGGER = 15 * SECOND;
let nextStart = 0;

/** Runs mostly wait, so they overlap. Each starts apart from the others, which is the busy part. */
async function inTurn<T>(run: () => Promise<T>): Promise<T> {
  const start = Math.max(nextStart, Date.now());
  nextStart = start + STAGGER;
  await delay(start - Date.now());
  return run();
}

export async function runScaleUp(scaleUp: ScaleUp): Promise<Partial<Record<Side, Outcome>>> {
  if (!hasAutoscaler()) return { ours: await underCaller(scaleUp) };
  const [inTree, ours] = await Promise.all([
    hasInTree() ? inTurn(() => underAutoscaler('inTree', scaleUp)) : undefined,
    inTurn(() => underAutoscaler('ours', scaleUp)),
  ]);
  return { ours, inTree };
}
