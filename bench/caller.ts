// Calls the provider over gRPC in the order of the autoscaler's loop. It needs only Node.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { serveSimulator } from '../src/simulator/http.ts';
import { Simulator } from '../src/simulator/simulator.ts';
import { configText } from '../test/support/cluster.ts';
import { startProvider } from '../test/support/provider.ts';

export const nodeOf = ({ id, name, labels, type, location }) => ({
  name,
  providerID: `hcloud://${id}`,
  labels: {
    ...labels,
    'node.kubernetes.io/instance-type': type.name,
    'topology.kubernetes.io/region': location.name,
  },
});

const UNIMPLEMENTED = 12;

/** One loop's reads. Resolves with the groups, each with its target size and template. */
export async function readLoop(client, servers) {
  await client.Refresh();
  const { nodeGroups } = await client.NodeGroups();
  for (const server of servers) await client.NodeGroupForNode({ node: nodeOf(server) });
  const groups = [];
  for (const group of nodeGroups) {
    const { id } = group;
    const { targetSize } = await client.NodeGroupTargetSize({ id });
    await client.NodeGroupNodes({ id });
    await client.NodeGroupGetOptions({ id }).catch((error) => {
      if (error.code !== UNIMPLEMENTED) throw error;
    });
    const { nodeInfo } = await client.NodeGroupTemplateNodeInfo({ id });
    groups.push({ ...group, targetSize, template: nodeInfo });
  }
  return groups;
}

/** A simulated Hetzner project and a config file, with no Kubernetes. */
export async function withProject<T>(pools, hetzner, use: (project) => Promise<T>): Promise<T> {
  const simulator = new Simulator(hetzner);
  const { endpoint, close } = await serveSimulator(simulator);
  const dir = mkdtempSync(join(tmpdir(), 'bench-'));
  const config = join(dir, 'pools.yaml');
  const writeConfig = (edited) => writeFileSync(config, configText(edited));
  writeConfig(pools);
  const providers = [];
  const serve = async (args = []) =>
    providers[providers.push(await startProvider({ config, endpoint, args })) - 1];
  try {
    return await use({ simulator, endpoint, dir, config, writeConfig, serve });
  } finally {
    await Promise.all(providers.map((provider) => provider.stop()));
    await close();
    rmSync(dir, { recursive: true });
  }
}
