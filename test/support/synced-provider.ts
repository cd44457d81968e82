import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { serveSimulator } from '../../src/simulator/http.ts';
import { startProvider } from './provider.ts';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';

/** All that Node sync may need. docs/reference/permissions.md lists the same. */
const CLUSTER_RULES = [
  { apiGroups: [''], resources: ['nodes'], verbs: ['list', 'watch', 'patch', 'delete'] },
  { apiGroups: [''], resources: ['pods'], verbs: ['list', 'watch', 'patch'] },
  ...Object.entries({
    '': ['namespaces', 'persistentvolumeclaims', 'persistentvolumes'],
    apps: ['deployments', 'replicasets', 'statefulsets'],
    policy: ['poddisruptionbudgets'],
    'storage.k8s.io': ['storageclasses'],
  }).map(([group, resources]) => ({ apiGroups: [group], resources, verbs: ['list', 'watch'] })),
  { apiGroups: [''], resources: ['pods/eviction'], verbs: ['create'] },
  { apiGroups: [''], resources: ['namespaces'], resourceNames: ['kube-system'], verbs: ['get'] },
];
const EVENT_RULE = { apiGroups: [''], resources: ['events'], verbs: ['create', 'patch'] };
const STATUS_RULE = { ...EVENT_RULE, resources: ['events', 'configmaps'] };

/** A ServiceAccount that may do nothing until `grant()`, and then only what Node sync needs. */
export async function createAccount({ request, kubeconfigForServiceAccount }, name) {
  const metadata = { name };
  await request('POST', '/api/v1/namespaces/default/serviceaccounts', { metadata });
  const bind = async (scope, kind, rules) => {
    const path = `${RBAC}${scope}/${kind.toLowerCase()}`;
    await request('POST', `${path}s`, { metadata, rules });
    await request('POST', `${path}bindings`, {
      metadata,
      roleRef: { kind, name },
      subjects: [{ kind: 'ServiceAccount', namespace: 'default', name }],
    });
  };
  return {
    kubeconfig: await kubeconfigForServiceAccount('default', name),
    async grant() {
      await bind('/namespaces/default', 'Role', [EVENT_RULE]);
      await bind('/namespaces/kube-system', 'Role', [STATUS_RULE]);
      await bind('', 'ClusterRole', CLUSTER_RULES);
    },
  };
}

/** The real `serve` with Node sync on, and one pool, `workers`, with the keys in `pool`. */
export async function startSyncedProvider({ simulator, kubeconfig, pool = {}, ...settings }) {
  const dir = mkdtempSync(join(tmpdir(), 'synced-provider-'));
  const config = join(dir, 'pools.yaml');
  const defaults = {
    max: 10,
    image: 'ubuntu-24.04',
    location: 'fsn1',
    serverType: 'cx23',
    bootstrap: 'kubeadm',
    userData: '#cloud-config\nruncmd: [join]\n',
  };
  const configure = (pools) =>
    writeFileSync(config, JSON.stringify({ cluster: 'prod', defaults, pools, ...settings }));
  configure({ workers: pool });

  const hetzner = await serveSimulator(simulator);
  const env = { KUBECONFIG: kubeconfig };
  const provider = await startProvider({ config, endpoint: hetzner.endpoint, env });
  let calling;
  return {
    ...provider,
    config,
    configure,
    /** Stands in for the autoscaler's loop, without which the provider changes nothing. */
    async keepCalling(interval = 500) {
      await provider.client.Refresh();
      calling = setInterval(() => provider.client.Refresh().catch(() => {}), interval);
    },
    async stop(signal) {
      clearInterval(calling);
      const code = await provider.stop(signal);
      await hetzner.close();
      rmSync(dir, { recursive: true, force: true });
      return code;
    },
  };
}
