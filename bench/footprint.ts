import { execFileSync } from 'node:child_process';
import { SECOND } from '../src/time/clock.ts';
import { CONTROL_PLANE_PROGRAMS } from '../test/support/control-plane.ts';
import { hasPrograms } from '../test/support/programs.ts';
import { seedServers, waitForNodes } from '../test/support/seeded-fleet.ts';
import { readLoop } from './caller.ts';
import { figure, median, type Figure } from './figure.ts';
import { numberedPools, withCluster } from './providers.ts';

const STARTS = 7;
const LOOPS_AN_HOUR = 360;

export const residentMegabytes = (pid: number): number =>
  (Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)])) * 1024) / 1e6;

/** 100 servers, each with a Node on a real API server, and Node sync on. */
export async function footprint(): Promise<Figure[]> {
  if (!hasPrograms(...CONTROL_PLANE_PROGRAMS, 'kube-scheduler')) return [];
  return withCluster(async (cluster) => {
    cluster.simulator.latency = 0;
    cluster.writeConfig(numberedPools(5, { network: 'k8s', firewalls: ['nodes'] }));
    const servers = seedServers(cluster.simulator, cluster.config, 100);
    await waitForNodes(cluster);

    const starts = [];
    let provider;
    while (starts.length < STARTS) {
      await provider?.stop();
      const start = performance.now();
      provider = await cluster.startProvider();
      await provider.client.NodeGroups();
      starts.push((performance.now() - start) / SECOND);
    }

    let peak = 0;
    for (let loop = 0; loop < LOOPS_AN_HOUR; loop++) {
      await readLoop(provider.client, servers);
      if (loop % 5 === 0) peak = Math.max(peak, residentMegabytes(provider.pid));
    }
    return [
      figure('100 servers, Node sync on: ready to serve', 's', { ours: median(starts) }, 2),
      figure('100 servers, Node sync on: resident memory', 'MB', { ours: peak }, 250),
    ];
  });
}
