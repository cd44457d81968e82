export type Labels = Readonly<Record<string, string>>;

/** Everything under this prefix, on servers and on Nodes, is ours. */
export const OWN_PREFIX = 'hcloud-pools/';
export const CLUSTER_LABEL = `${OWN_PREFIX}cluster`;
export const OUTDATED_LABEL = `${OWN_PREFIX}outdated`;
/** The in-tree provider's key, which people's pods already select. */
export const POOL_LABEL = 'hcloud/node-group';

export const INSTANCE_TYPE_LABEL = 'node.kubernetes.io/instance-type';
export const REGION_LABEL = 'topology.kubernetes.io/region';

const KUBELET_KEYS = new Set([
  'kubernetes.io/hostname',
  'kubernetes.io/os',
  'kubernetes.io/arch',
  'beta.kubernetes.io/os',
  'beta.kubernetes.io/arch',
  'beta.kubernetes.io/instance-type',
  'topology.kubernetes.io/zone',
  'topology.kubernetes.io/region',
  'failure-domain.beta.kubernetes.io/zone',
  'failure-domain.beta.kubernetes.io/region',
]);
const KUBERNETES_PREFIX = /^([^/]*\.)?(kubernetes|k8s)\.io\//;
const KUBELET_PREFIX = /^([^/]*\.)?(node|kubelet)\.kubernetes\.io\//;

/** A kubelet that is given any other label exits, and its server never joins. */
export function kubeletMaySet(key: string): boolean {
  return !KUBERNETES_PREFIX.test(key) || KUBELET_PREFIX.test(key) || KUBELET_KEYS.has(key);
}

export function pickLabels(labels: Labels, keep: (key: string, value: string) => boolean): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key, value]) => keep(key, value)));
}

/** The server labels that `importServerLabels` copies to a Node. Ours are never copied. */
export function importedLabels(serverLabels: Labels, prefixes: readonly string[]): Labels {
  return pickLabels(
    serverLabels,
    (key) => !key.startsWith(OWN_PREFIX) && prefixes.some((prefix) => key.startsWith(prefix)),
  );
}

/** `key=value` for each label, sorted, so that the order in a file changes nothing. */
export function labelPairs(labels: Labels): string[] {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .sort();
}
