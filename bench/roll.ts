// A new image over a pool of full nodes with a disruption budget.
import { execFile } from 'node:child_process';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import { HOUR, SECOND } from '../src/time/clock.ts';
import { hasAutoscaler, hasInTree } from '../test/support/autoscaler.ts';
import { waitFor } from '../test/support/programs.ts';
import { WORKLOAD_CONTROLLERS, startReplicaSet } from '../test/support/replica-set.ts';
import { figure, type Figure } from './figure.ts';
import { startSide, withCluster, type Side } from './providers.ts';

const NODES = 10;
/** By surge, in seconds: the time of release 6289200, and the first replacements' 2 minutes. */
const TIME_LIMITS = { 1: 918 + 120, 5: 185 + 120 };
const TIMING = { timeout: HOUR, interval: 500 };

function rollOn(side: Side, surge: number) {
  return withCluster(
    async (cluster) => {
      const { servers } = cluster.simulator;
      const replace = { when: ['outdated'], surge };
      // At its max, the in-tree provider could buy nothing for the pods that a drain evicts.
      const pool = side === 'ours' ? { max: NODES, replace } : { max: 2 * NODES };
      cluster.writeConfig({ web: pool }, { network: 'k8s' });
      await startSide(side, cluster);
      const workload = await startReplicaSet(cluster, { replicas: NODES, ...TIMING });
      const old = servers.all();
      const start = Date.now();
      if (side === 'ours') {
        cluster.writeConfig({ web: { ...pool, image: 'debian-12' } }, { network: 'k8s' });
        await waitFor('the roll', () => old.every(({ id }) => !servers.get(id)), TIMING);
      } else await drainByHand(cluster, old);
      await delay(SECOND);
      await workload.untilReady();
      await workload.stop();
      const { longestWait, mostServers } = workload.worst();
      return {
        seconds: (Date.now() - start) / SECOND,
        wait: longestWait / SECOND,
        bought: servers.ledger().length - NODES,
        extra: mostServers - NODES,
      };
    },
    { controllerManager: WORKLOAD_CONTROLLERS },
  );
}

/** The time that it takes to change the image and to restart the autoscaler is left out. */
async function drainByHand({ kubeconfig }, old) {
  const flags = [`--kubeconfig=${kubeconfig}`, '--ignore-daemonsets', '--delete-emptydir-data'];
  await promisify(execFile)('kubectl', ['drain', ...flags, ...old.map(({ name }) => name)]);
}

export async function roll(): Promise<Figure[]> {
  if (!hasAutoscaler()) return [];
  const [ours, wide, inTree] = await Promise.all([
    rollOn('ours', 1),
    delay(15 * SECOND).then(() => rollOn('ours', 5)),
    delay(30 * SECOND).then(() => (hasInTree() ? rollOn('inTree', 1) : undefined)),
  ]);
  return [
    [ours, inTree, 1],
    [wide, undefined, 5],
  ].flatMap(([own, other, surge]) => {
    const both = (key: string) => ({ ours: own[key], inTree: other?.[key] });
    const name = `Roll of 10, surge ${surge}`;
    return [
      figure(`${name}: time`, 's', both('seconds'), TIME_LIMITS[surge]),
      figure(`${name}: longest with a pod unplaced`, 's', both('wait'), 5),
      figure(`${name}: servers bought`, '', both('bought'), NODES),
      figure(`${name}: most extra servers`, '', both('extra'), surge),
    ];
  });
}
