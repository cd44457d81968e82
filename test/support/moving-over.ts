import { execFile } from 'node:child_process';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';
import { tempDir } from './cli.ts';
import { startCluster } from './cluster.ts';
import { startPod } from './pod.ts';
import { waitFor } from './programs.ts';
import { MAIN } from './provider.ts';

const NAMESPACE = 'kube-system';
const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';
/** What the Secret in an installation's manifests must hold. */
export const TOKEN = 't'.repeat(64);

/** The commands under a heading of the guide, one string each. */
export function commandsUnder(heading) {
  const sections = readFileSync('docs/guides/moving-over.md', 'utf8').split(/^## /m);
  return sections
    .filter((section) => heading.test(section))
    .flatMap((section) => [...section.matchAll(/^```sh\n([^]*?)\n```/gm)])
    .flatMap(([, block]) => block.split(/\n(?! )/));
}

/**
 * A cluster as an installer left it, with one in-tree server that is a Node. `folder` holds
 * manifests.yaml, which the installer applies, and installation.json:
 *
 * - `bootstrap`, and `deployment`, the in-tree autoscaler's name.
 * - `project`: `network`, `sshKey`, `firewall` and `snapshots`, as the simulator takes them.
 * - `idlePool`: the in-tree server's pool.
 * - `pool`: the `name`, `labels` and `taints` of a pool that is at zero.
 * - `ownTaints`: those that the pool's user-data sets, if it has no room for our merge step. That
 *   step would drop ours, but the fake nodes run no script.
 */
export async function startInstallation(folder) {
  const installation = JSON.parse(readFileSync(join(folder, 'installation.json'), 'utf8'));
  const cluster = await startCluster({ hetzner: { token: TOKEN, actionTime: 100 } });
  onTestFinished(() => cluster.stop());
  const { simulator, request } = cluster;
  cluster.nodes.ownTaints = installation.ownTaints ?? [];

  const { network, sshKey, firewall, snapshots = [] } = installation.project;
  simulator.project.addNetwork(network.name, network);
  simulator.project.addSshKey(sshKey.name, sshKey);
  simulator.project.addFirewall(firewall.name, firewall);
  for (const snapshot of snapshots) simulator.project.addSnapshot(snapshot);

  const shell = openShell(cluster);
  const deployment = `deployment/${installation.deployment}`;
  await shell(`kubectl apply --server-side -f '${resolve(folder, 'manifests.yaml')}'`);
  // From here, import carries the simulator's address over to the chart.
  await shell(`kubectl -n ${NAMESPACE} set env ${deployment} HCLOUD_ENDPOINT=${cluster.endpoint}`);

  await cluster.addReadyNode({ name: 'control-plane', labels: { [CONTROL_PLANE]: '' } });
  await request('PATCH', '/api/v1/nodes/control-plane', {
    spec: { taints: [{ key: CONTROL_PLANE, effect: 'NoSchedule' }] },
  });
  const labels = { 'hcloud/node-group': installation.idlePool };
  const inTree = simulator.servers.add({ name: 'in-tree', labels });
  await cluster.addReadyNode({ name: 'in-tree', providerID: `hcloud://${inTree.id}` });

  return {
    ...cluster,
    installation,
    inTree,
    shell,

    /** Runs the guide's commands, changing only what it tells the reader to. */
    async follow(heading) {
      let output = '';
      for (const command of commandsUnder(heading)) {
        output += await shell(
          command
            .replace('--bootstrap k3s', `--bootstrap ${installation.bootstrap}`)
            .replace('deployment/cluster-autoscaler', deployment),
        );
      }
      return output;
    },

    /** Has the scheduler place the installed chart's pod, and runs it. */
    async runChartPod() {
      const path = `/apis/apps/v1/namespaces/${NAMESPACE}/deployments/hcloud-pools`;
      const { metadata, spec } = (await request('GET', path)).spec.template;
      const pods = `/api/v1/namespaces/${NAMESPACE}/pods`;
      await request('POST', pods, { metadata: { ...metadata, name: 'chart' }, spec });
      const nodeName = await waitFor(
        "a node for the chart's pod",
        async () => (await request('GET', `${pods}/chart`)).spec.nodeName,
      );
      return { nodeName, ...(await startPod(cluster.controlPlane, NAMESPACE, spec)) };
    },
  };
}

/** A reader's shell in a checkout, after `npm link`. It resolves with a command's output. */
function openShell({ kubeconfig, endpoint }) {
  const [cwd, home] = [tempDir(), tempDir()];
  symlinkSync(resolve('deploy'), join(cwd, 'deploy'));
  const launcher = `#!/bin/sh\nexec '${process.execPath}' '${MAIN}' "$@"\n`;
  writeFileSync(join(home, 'hcloud-pools'), launcher, { mode: 0o755 });
  const env = {
    PATH: home + delimiter + process.env.PATH,
    HOME: home,
    KUBECONFIG: kubeconfig,
    HCLOUD_TOKEN: TOKEN,
    HCLOUD_ENDPOINT: endpoint,
  };
  return async (command) =>
    (await promisify(execFile)('bash', ['-o', 'pipefail', '-c', command], { cwd, env })).stdout;
}
