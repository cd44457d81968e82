// Puts either provider under the same real autoscaler, with the same flags, pools and user-data.
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { loadPlan } from '../src/operations/load-plan.ts';
import { offeringsOf } from '../src/pools/offerings.ts';
import { SECOND } from '../src/time/clock.ts';
import { startCluster } from '../test/support/cluster.ts';

export const HETZNER = { createTime: 17 * SECOND, latency: 200 };
export const READY_AFTER = 83 * SECOND;
export const SCAN_INTERVAL = 10 * SECOND;

/** Those of the chart's flags that bear on a scale-up, less the expander's. */
const FLAGS = ['--frequent-loops-enabled=true', '--kube-client-qps=20', '--kube-client-burst=40'];

/** For figures that depend on no boot. One is still long enough for several loops. */
export const QUICK = {
  times: { hetzner: { createTime: SECOND }, bootTime: 6 * SECOND },
  flags: ['--scan-interval=1s'],
};

export type Side = 'ours' | 'inTree';

export async function withCluster<T>(use: (cluster) => Promise<T>, options = {}): Promise<T> {
  const bootTime = READY_AFTER - HETZNER.createTime;
  const cluster = await startCluster({ hetzner: HETZNER, bootTime, ...options });
  try {
    return await use(cluster);
  } finally {
    await cluster.stop();
  }
}

/** Resolves once the autoscaler has finished its first loop. */
export async function startSide(side: Side, cluster, extraFlags: string[] = []) {
  await cluster.addReadyNode({ name: 'control-plane', providerID: 'hcloud://1' });
  const autoscaler = await (side === 'ours' ? startOurs : startInTree)(cluster, [
    ...FLAGS,
    ...extraFlags,
  ]);
  await autoscaler.waitForLoops(1);
  return autoscaler;
}

async function startOurs(cluster, flags: string[]) {
  const provider = await cluster.startProvider({ args: cluster.expanderArgs });
  const args = [...flags, '--expander=grpc,least-waste', ...cluster.expanderFlags(provider)];
  return cluster.startAutoscaler({ provider: provider.address, args });
}

/** It has no lists, so each offering is a pool of its own, in the same order of priority. */
async function startInTree(cluster, flags: string[]) {
  const { pools } = loadPlan(cluster.config);
  const groups = pools.flatMap(({ pool, userData }) =>
    offeringsOf(pool).map(({ groupId, serverType, location }, rank) => {
      const name = groupId.replaceAll('/', '-');
      const flag = `--nodes=${pool.min}:${pool.max}:${serverType}:${location}:${name}`;
      return { name, flag, rank, nodeConfig: { cloudInit: userData, labels: pool.labels } };
    }),
  );
  const priorities = [...new Set(groups.map(({ rank }) => rank))].map((rank) => {
    const names = groups.filter((group) => group.rank === rank).map(({ name }) => `^${name}$`);
    return `${100 - rank}: ${JSON.stringify(names)}`;
  });
  await cluster.request('POST', '/api/v1/namespaces/kube-system/configmaps', {
    metadata: { name: 'cluster-autoscaler-priority-expander' },
    data: { priorities: priorities.join('\n') },
  });

  const { image, network = '', sshKeys } = pools[0].pool;
  const nodeConfigs = Object.fromEntries(groups.map(({ name, nodeConfig }) => [name, nodeConfig]));
  // Many pools' user-data would not fit in an environment variable.
  const configFile = join(dirname(cluster.config), 'in-tree.json');
  writeFileSync(configFile, JSON.stringify({ imagesForArch: image, nodeConfigs }));
  return cluster.startInTree({
    args: [...groups.map(({ flag }) => flag), ...flags, '--expander=priority,least-waste'],
    env: {
      HCLOUD_NETWORK: network,
      HCLOUD_SSH_KEY: sshKeys[0],
      HCLOUD_CLUSTER_CONFIG_FILE: configFile,
    },
  });
}

/** A pool by requirement that matches every server type, in three locations. */
export const EVERY_TYPE = {
  max: 1250,
  serverType: { architecture: ['amd64', 'arm64'] },
  location: ['fsn1', 'nbg1', 'hel1'],
};

/** `count` pools named pool-1 and so on, each with a label of its own. */
export const numberedPools = (count: number, pool = {}) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, i) => [
      `pool-${i + 1}`,
      { labels: [`abc.io/pool-${i + 1}`], ...pool },
    ]),
  );
