import { describe, expect } from 'vitest';
import { hasInTree } from '../support/autoscaler.ts';
import { it } from '../support/autoscaler-test.ts';
import { waitFor } from '../support/programs.ts';

const USER_DATA = '#cloud-config\nruncmd: [kubeadm join]\n';
const POOL = { min: 1, max: 1, network: 'k8s', firewalls: ['nodes'], placementGroup: 'spread' };
const FLAGS = ['--scan-interval=1s', '--enforce-node-group-min-size'];

/** The in-tree provider sends its requests with hcloud-go, Hetzner's own client. */
function startInTree(cluster, subnet) {
  const workers = { cloudInit: USER_DATA, placementGroup: 'spread', subnetIPRange: subnet };
  const config = { imagesForArch: { amd64: 'ubuntu-24.04' }, nodeConfigs: { workers } };
  return cluster.startInTree({
    args: ['--nodes=1:1:cx23:fsn1:workers', ...FLAGS],
    env: {
      HCLOUD_NETWORK: 'k8s',
      HCLOUD_SSH_KEY: 'admin',
      HCLOUD_FIREWALL: 'nodes',
      HCLOUD_CLUSTER_CONFIG: btoa(JSON.stringify(config)),
    },
  });
}

/** What is written to Hetzner from now until a new server runs. */
async function writesUntilRunning({ simulator }, start) {
  const before = simulator.count();
  const known = simulator.servers.ledger().length;
  const program = await start();
  await waitFor('a running server', () => simulator.servers.ledger()[known]?.booted);
  await program.stop('SIGKILL');
  return simulator.requests
    .slice(before)
    .filter(({ route }) => !route.startsWith('GET'))
    .map(({ route, body }) => ({ route, body }));
}

describe.runIf(hasInTree())('for the same pool, the in-tree provider sends what we send', () => {
  for (const subnet of [undefined, '10.0.1.0/24']) {
    it(subnet ? 'with a subnet' : 'with a network', async ({ cluster }) => {
      const { project } = cluster.simulator;
      project.addPlacementGroup('spread');
      await cluster.addReadyNode({ name: 'control-plane', providerID: 'hcloud://1' });
      const [theirs, ...theirNext] = await writesUntilRunning(cluster, () =>
        startInTree(cluster, subnet),
      );
      const [ours, ...ourNext] = await writesUntilRunning(
        cluster,
        async () => (await cluster.scale({ workers: { ...POOL, subnet } }, FLAGS)).autoscaler,
      );

      expect(theirs.body.ssh_keys).toEqual([project.sshKeys[0].id]);
      expect(ours.body).toEqual({
        // hcloud-go leaves out an empty list.
        networks: [],
        ...theirs.body,
        // Hetzner takes a name or an id here, and hcloud-go can send either.
        server_type: project.serverTypes.find(({ id }) => id === theirs.body.server_type).name,
        name: expect.stringMatching(/^workers-/),
        labels: expect.objectContaining(theirs.body.labels),
        user_data: expect.any(String),
      });
      expect(ourNext).toHaveLength(subnet ? 2 : 0);
      expect(ourNext).toEqual(theirNext);
    });
  }
});
