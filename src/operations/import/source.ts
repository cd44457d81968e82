import { readText } from '../../config/files.ts';
import type { Container, Workload } from './manifests.ts';

/** What the in-tree autoscaler was started with. */
export interface Source {
  /** The values of its `--nodes` flags. */
  readonly nodes: readonly string[];
  /** Its other flags, as `--name=value`. */
  readonly flags: readonly string[];
  readonly variableNames: readonly string[];
  /** Empty when it is not set. Throws when it is set, and its value is not at hand. */
  variable(name: string): string;
  /** The content of the file that HCLOUD_CLUSTER_CONFIG_FILE names. */
  readFile(path: string): string;
  /** Absent when only flags and variables were given. */
  readonly deployment?: Deployment;
}

export type StoreKind = 'Secret' | 'ConfigMap';

/** The in-tree autoscaler as it runs in the cluster. */
export interface Deployment {
  readonly workload: Workload;
  readonly container: Container;
  /** The keys and values of a Secret or a ConfigMap in its namespace, if the input has it. */
  readonly findStore: (kind: StoreKind, name: string) => Map<string, string> | undefined;
  /** Replaces each `$(NAME)`, as the kubelet does. */
  readonly expand: (text: string) => string;
}

/** Tells the user of something that was changed or left out, in `pool` if one is given. */
export type Note = (message: string, pool?: string) => void;

/** The variables that describe servers. */
export const VARIABLES = [
  'HCLOUD_CLOUD_INIT',
  'HCLOUD_CLUSTER_CONFIG',
  'HCLOUD_CLUSTER_CONFIG_FILE',
  'HCLOUD_FIREWALL',
  'HCLOUD_IMAGE',
  'HCLOUD_NETWORK',
  'HCLOUD_PUBLIC_IPV4',
  'HCLOUD_PUBLIC_IPV6',
  'HCLOUD_SERVER_CREATION_TIMEOUT',
  'HCLOUD_SSH_KEY',
];

export function environmentSource(environment: NodeJS.ProcessEnv): Source {
  return {
    nodes: [],
    flags: [],
    variableNames: Object.keys(environment).filter((name) => environment[name]),
    variable: (name) => environment[name] ?? '',
    readFile: readText,
  };
}

export function decodeVariable(source: Source, name: string): Buffer {
  const text = source
    .variable(name)
    .replace(/[\r\n]/g, '')
    .trim();
  if (!/^[A-Za-z0-9+/]*={0,2}$/.test(text)) {
    throw new Error(`${name} is not base64, which the in-tree provider requires. Encode it once.`);
  }
  return Buffer.from(text, 'base64');
}
