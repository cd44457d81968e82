import { MINUTE, SECOND } from '../src/time/clock.ts';
import { figure, type Figure } from './figure.ts';
import { READY_AFTER, SCAN_INTERVAL, numberedPools } from './providers.ts';
import { runScaleUp, type Outcome } from './scale-up-run.ts';

/** One scan of the autoscaler, and Hetzner's time until a Node is Ready. */
const FLOOR = (SCAN_INTERVAL + READY_AFTER) / SECOND;

const LOCATIONS = ['fsn1', 'nbg1', 'hel1'];
const SIX_OFFERINGS = numberedPools(1, { serverType: ['cx23', 'cpx22'], location: LOCATIONS });
const FIRST_FOUR = [...LOCATIONS.map((location) => ['cx23', location]), ['cpx22', 'fsn1']];

const both = ({ ours, inTree }, key: keyof Outcome, per = 1) => ({
  ours: ours[key] / per,
  inTree: inTree && inTree[key] / per,
});

export async function onePod(): Promise<Figure[]> {
  const run = await runScaleUp({ pools: numberedPools(1), podsPerPool: 1 });
  return [figure('One pod: time until scheduled', 's', both(run, 'seconds'))];
}

export async function burst(): Promise<Figure[]> {
  const run = await runScaleUp({ pools: numberedPools(5), podsPerPool: 10 });
  const [time, busy] = [both(run, 'seconds'), both(run, 'busySeconds')];
  const requests = both(run, 'requests', 50);
  return [
    figure('5 pools × 10 servers: time until scheduled', 's', time, time.inTree / 2.25, FLOOR + 5),
    figure('5 pools × 10 servers: requests a server', '', requests, 1.15, requests.inTree / 7),
    figure('5 pools × 10 servers: loop busy', 's', busy, busy.inTree / 20),
  ];
}

export async function soldOut(): Promise<Figure[]> {
  const tenPods = (stock) => runScaleUp({ pools: SIX_OFFERINGS, podsPerPool: 10, stock });
  const firstFour = (stock) => FIRST_FOUR.map((offering) => [...offering, stock]);
  const [announced, unannounced, partial, noFault] = await Promise.all([
    tenPods(firstFour({ remaining: 0, announced: false })),
    tenPods(firstFour({ remaining: 0 })),
    tenPods([['cx23', 'fsn1', { remaining: 6 }]]),
    tenPods([]),
  ]);
  const usual = noFault.ours.seconds;
  return [
    figure('10 servers, all in stock: time', 's', both(noFault, 'seconds')),
    figure('4 of 6 sold out, announced: time', 's', both(announced, 'seconds'), usual + 5),
    figure('4 of 6 sold out, announced: requests', '', both(announced, 'requests'), 30),
    figure('4 of 6 sold out, unannounced: time', 's', both(unannounced, 'seconds'), usual + 15),
    figure('4 of 6 sold out, unannounced: requests', '', both(unannounced, 'requests'), 30),
    figure('Sold out after 6 of 10: time', 's', both(partial, 'seconds')),
    figure('Sold out after 6 of 10: servers bought', '', both(partial, 'servers'), 10),
  ];
}

export async function tooLarge(): Promise<Figure[]> {
  const run = await runScaleUp({
    pools: numberedPools(1),
    podsPerPool: 5,
    requests: { memory: '3900Mi' },
    watchFor: 4 * MINUTE,
  });
  return [figure('5 pods that cannot fit: servers bought', '', both(run, 'servers'), 0)];
}
