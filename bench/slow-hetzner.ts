import { setTimeout as delay } from 'node:timers/promises';
import { SECOND } from '../src/time/clock.ts';
import { readLoop, withProject } from './caller.ts';
import { figure, median, type Figure } from './figure.ts';
import { HETZNER, numberedPools } from './providers.ts';
import { slowest, timed } from './timed-client.ts';

/** IncreaseSize while Hetzner takes 20 s over every reply. */
export const slowHetzner = (): Promise<Figure[]> =>
  withProject(numberedPools(50), HETZNER, async ({ simulator, serve }) => {
    const { client, times } = timed((await serve()).client);
    const groups = await readLoop(client, []);
    simulator.latency = 20 * SECOND;
    for (const { id } of groups) {
      await client.NodeGroupIncreaseSize({ id, delta: 10 });
      await delay(100);
    }
    simulator.latency = 0;
    const calls = times.NodeGroupIncreaseSize;
    return [
      figure('Hetzner takes 20 s: IncreaseSize, median', 'ms', { ours: median(calls) }),
      figure('Hetzner takes 20 s: IncreaseSize, slowest', 'ms', { ours: slowest(calls) }, 50),
    ];
  });
