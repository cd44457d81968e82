// KubeConfig's own loadFromDefault falls back to ~/.kube/config. Unlike kubectl, it also refuses a
// missing file or a repeated name, ignores tokenFile, and looks for a plugin in the working folder.
import { existsSync, readFileSync } from 'node:fs';
import { delimiter, dirname, resolve, sep } from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import { parseDocument } from 'yaml';

const PATH_KEYS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

type Kind = 'context' | 'cluster' | 'user';
type Settings = Partial<Record<string, string>>;
type Entry = { name?: string } & Partial<Record<Kind, Settings>>;
type Kubeconfig = { 'current-context'?: string } & Partial<Record<`${Kind}s`, Entry[]>>;

/** Loads the files that KUBECONFIG names into `config` or, without it, the pod's ServiceAccount. */
export function loadKubeconfig(config: KubeConfig, env: NodeJS.ProcessEnv): void {
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST } = env;
  if (!KUBECONFIG) {
    if (!KUBERNETES_SERVICE_HOST) throw new Error('KUBECONFIG is not set, and this is not a pod');
    return config.loadFromCluster();
  }
  try {
    const files = KUBECONFIG.split(delimiter).filter(existsSync).map(readKubeconfig);
    if (files.length === 0) throw new Error('there is no such file');
    config.loadFromString(JSON.stringify(currentEntries(files)));
  } catch (cause) {
    throw new Error(`cannot use KUBECONFIG=${KUBECONFIG}: ${(cause as Error).message}`);
  }
}

/** A kubeconfig of only the entries in use, so that the others may be unfinished. */
function currentEntries(files: readonly Kubeconfig[]): object {
  const current = files.map((file) => file['current-context']).find(Boolean);
  const context = firstNamed(files, 'context', current);
  const cluster = firstNamed(files, 'cluster', context.cluster);
  const user = firstNamed(files, 'user', context.user);
  if (cluster['proxy-url']) throw new Error('proxy-url is not supported');
  if (user['auth-provider']) throw new Error('auth-provider is not supported; use exec or a token');
  const token = (user.tokenFile ? readFileSync(user.tokenFile, 'utf8') : user.token)?.trim();
  // Without this the library refuses plain HTTP, which `kubectl proxy` serves.
  const plain = cluster.server?.startsWith('http:') && { 'insecure-skip-tls-verify': true };
  return {
    'current-context': current,
    contexts: [{ name: current, context }],
    clusters: [{ name: context.cluster, cluster: { ...cluster, ...plain } }],
    users: [{ name: context.user, user: { ...user, token } }],
  };
}

function firstNamed(files: readonly Kubeconfig[], kind: Kind, name?: string): Settings {
  if (!name) throw new Error(`it selects no ${kind}`);
  const entry = files.flatMap((file) => file[`${kind}s`] ?? []).find((each) => each.name === name);
  if (!entry) throw new Error(`it has no ${kind} "${name}"`);
  return entry[kind] ?? {};
}

/** Makes paths absolute. Its errors are our own, since the parser's may quote a token. */
function readKubeconfig(path: string): Kubeconfig {
  const document = parseDocument(readFileSync(path, 'utf8'));
  const line = document.errors[0]?.linePos?.[0].line;
  if (line) throw new Error(`line ${line} of ${path} is not valid YAML`);
  const reviver = (key: unknown, value: unknown): unknown => {
    if (typeof value !== 'string' || value === '') return value;
    const isPath = key === 'command' ? value.includes(sep) : PATH_KEYS.includes(String(key));
    return isPath ? resolve(dirname(path), value) : value;
  };
  try {
    return (document.toJS({ reviver }) ?? {}) as Kubeconfig;
  } catch {
    throw new Error(`${path} has a YAML alias that cannot be resolved`);
  }
}
