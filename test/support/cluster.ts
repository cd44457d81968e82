import { execFile } from 'node:child_process';
import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { parse, stringify } from 'yaml';
import { serveSimulator } from '../../src/simulator/http.ts';
import { Simulator } from '../../src/simulator/simulator.ts';
import { startAutoscaler } from './autoscaler.ts';
import { startControlPlane } from './control-plane.ts';
import { createNode, startFakeNodes } from './fake-nodes.ts';
import { waitFor } from './programs.ts';
import { MAIN, isolatedEnv, startProvider } from './provider.ts';

const PODS = '/api/v1/namespaces/default/pods';
const DEFAULTS = {
  max: 20,
  serverType: 'cx23',
  location: 'fsn1',
  image: 'ubuntu-24.04',
  bootstrap: 'kubeadm',
  userData: '#cloud-config\nruncmd: [kubeadm join]\n',
  sshKeys: ['admin'],
};

/** A config for cluster `test` with everything filled in that `pools` leaves out. */
export const configText = (pools, defaults = {}) =>
  stringify({ cluster: 'test', defaults: { ...DEFAULTS, ...defaults }, pools });

/**
 * A real control plane and scheduler, and a simulated Hetzner whose servers become its Nodes.
 * `stop` also ends the providers and autoscalers that were started through it.
 */
export async function startCluster({ hetzner = {}, bootTime = 1000, ...options } = {}) {
  const controlPlane = await startControlPlane({ scheduler: true, ...options });
  const { request, kubeconfig } = controlPlane;
  const simulator = new Simulator({ createTime: 1000, ...hetzner });
  const api = await serveSimulator(simulator);
  const nodes = startFakeNodes({ controlPlane, simulator, bootTime });
  const dir = mkdtempSync(join(tmpdir(), 'cluster-'));
  const config = join(dir, 'pools.yaml');
  const expanderCert = join(dir, 'expander.crt');
  const programs = [];
  const own = (program) => programs[programs.push(program) - 1];

  const render = async (...args) => {
    const command = [MAIN, 'render', '--config', config, ...args];
    return (await promisify(execFile)(process.execPath, command, { env: isolatedEnv() })).stdout;
  };
  const pods = async (query = '') => (await request('GET', PODS + query)).items;
  const pendingPods = () => pods('?fieldSelector=spec.nodeName=');
  const listNodes = async () => (await request('GET', '/api/v1/nodes')).items;

  return {
    controlPlane,
    request,
    kubeconfig,
    simulator,
    endpoint: api.endpoint,
    nodes,
    config,
    programs,
    render,
    pods,
    pendingPods,
    listNodes,

    writeConfig(pools, defaults) {
      writeFileSync(`${config}.new`, configText(pools, defaults));
      renameSync(`${config}.new`, config);
    },
    async applyPriorities() {
      const configMap = parse(await render('--priorities'));
      await request('POST', '/api/v1/namespaces/kube-system/configmaps', configMap);
    },
    /** For `startProvider`, so that it also serves the expander. */
    expanderArgs: ['--expander-listen=127.0.0.1:0', `--expander-cert=${expanderCert}`],
    /** The flags that point an autoscaler's `grpc` expander at that provider. */
    expanderFlags: ({ expanderAddress }) => [
      `--grpc-expander-url=${expanderAddress}`,
      `--grpc-expander-cert=${expanderCert}`,
    ],
    startProvider: async (options) =>
      own(
        await startProvider({
          config,
          endpoint: api.endpoint,
          env: { KUBECONFIG: kubeconfig },
          ...options,
        }),
      ),
    startAutoscaler: async (options) => own(await startAutoscaler({ kubeconfig, ...options })),
    /** The autoscaler with its own Hetzner provider, on the simulator. */
    startInTree: async ({ args, env }) =>
      own(
        await startAutoscaler({
          kubeconfig,
          args: ['--cloud-provider=hetzner', ...args],
          env: { HCLOUD_ENDPOINT: api.endpoint, HCLOUD_TOKEN: 'simulated', ...env },
        }),
      ),

    /** A Node that no simulated server stands behind. It has no room for a pod of `addPods`. */
    async addReadyNode({ name, labels, providerID }) {
      const resources = { cpu: '1', memory: '1Gi', pods: '110' };
      await createNode(request, {
        metadata: { name, labels },
        spec: { providerID },
        status: { capacity: resources, conditions: [{ type: 'Ready', status: 'True' }] },
      });
      await request('PATCH', `/api/v1/nodes/${name}`, { spec: { taints: null } });
    },

    /** By default, each pod fills a server of two cores. */
    addPods: (count, { requests = { cpu: '1500m' }, ...spec } = {}) =>
      Promise.all(
        Array.from({ length: count }, () =>
          request('POST', PODS, {
            metadata: { generateName: 'pod-' },
            spec: {
              containers: [{ name: 'main', image: 'none', resources: { requests } }],
              ...spec,
            },
          }),
        ),
      ),
    deletePods: () => request('DELETE', `${PODS}?gracePeriodSeconds=0`),
    waitUntilScheduled: (timing) =>
      waitFor('every pod to have a node', async () => (await pendingPods()).length === 0, {
        interval: 200,
        ...timing,
      }),
    async nodeOf({ metadata }) {
      const { spec } = await request('GET', `${PODS}/${metadata.name}`);
      return request('GET', `/api/v1/nodes/${spec.nodeName}`);
    },

    /** How many servers there have ever been, by `pool type location`. */
    bought() {
      const counts = {};
      for (const { labels, type, location } of simulator.servers.ledger()) {
        const key = `${labels['hcloud/node-group']} ${type.name} ${location.name}`;
        counts[key] = (counts[key] ?? 0) + 1;
      }
      return counts;
    },

    async stop() {
      await Promise.all(programs.map((program) => program.stop('SIGKILL')));
      try {
        await nodes.stop();
      } finally {
        await Promise.all([api.close(), controlPlane.stop()]);
        rmSync(dir, { recursive: true, force: true });
      }
    },
  };
}
