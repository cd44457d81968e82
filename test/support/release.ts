import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';
import { CHART, helm } from './chart.ts';
import { tempDir } from './cli.ts';
import { startCluster } from './cluster.ts';
import { startPod } from './pod.ts';

export const NAMESPACE = 'autoscaling';
const TOKEN = 'k'.repeat(64);

/** For one test: a cluster whose namespace holds the token Secret, ready for `helm install`. */
export async function prepareRelease(options = {}) {
  const cluster = await startCluster({ hetzner: { token: TOKEN, actionTime: 100 }, ...options });
  onTestFinished(() => cluster.stop());
  const { controlPlane, request, kubeconfig } = cluster;

  const createSecret = (name, stringData) =>
    request('POST', `/api/v1/namespaces/${NAMESPACE}/secrets`, { metadata: { name }, stringData });
  await request('POST', '/api/v1/namespaces', {
    metadata: { name: NAMESPACE, labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
  });
  await createSecret('hcloud', { token: `${TOKEN}\n` });

  const onSimulator = {
    provider: { extraEnv: [{ name: 'HCLOUD_ENDPOINT', value: cluster.endpoint }] },
  };
  const deployment = () =>
    request('GET', `/apis/apps/v1/namespaces/${NAMESPACE}/deployments/hcloud-pools`);

  return {
    ...cluster,
    createSecret,
    deployment,
    onSimulator,
    /** Resolves with the output. `input` is for `-f -`. */
    async kubectl(args, input = '') {
      const env = { PATH: process.env.PATH, KUBECONFIG: kubeconfig, HOME: tempDir() };
      const run = promisify(execFile)('kubectl', args, { env });
      run.child.stdin.end(input);
      return (await run).stdout;
    },
    /** Installs or upgrades the release, and resolves with Helm's notes. */
    install: (values, namespace = NAMESPACE, { chart = CHART, args = [] } = {}) =>
      helm(
        ['upgrade', '--install', 'hcloud-pools', chart, `--namespace=${namespace}`, ...args],
        [values, onSimulator],
        kubeconfig,
      ),
    uninstall: () =>
      helm(['uninstall', 'hcloud-pools', `--namespace=${NAMESPACE}`], [], kubeconfig),
    podSpec: async () => (await deployment()).spec.template.spec,
    async runPod(spec, options = {}) {
      // The namespace admits only what the restricted Pod Security Standard allows.
      const pod = { metadata: { name: 'test' }, spec };
      await request('POST', `/api/v1/namespaces/${NAMESPACE}/pods?dryRun=All`, pod);
      return startPod(controlPlane, NAMESPACE, spec, options);
    },
    readyNodes: async () => (await cluster.listNodes()).filter((node) => !node.spec.taints?.length),
  };
}
