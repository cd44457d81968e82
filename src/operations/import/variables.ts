// What the in-tree provider's HCLOUD_* variables mean.
import { parseClusterConfig, type ClusterConfig } from './cluster-config.ts';
import { decodeVariable, type Note, type Source } from './source.ts';

const DEFAULT_IMAGE = 'ubuntu-20.04';

/** The older variables, HCLOUD_CLOUD_INIT and HCLOUD_IMAGE, are read as a cluster config too. */
export function readClusterConfig(
  source: Source,
  names: readonly string[],
  note: Note,
): ClusterConfig & { cloudInit?: Buffer } {
  const precedence = ['HCLOUD_CLUSTER_CONFIG', 'HCLOUD_CLUSTER_CONFIG_FILE', 'HCLOUD_CLOUD_INIT'];
  const used = precedence.find((name) => source.variable(name));
  if (!used) {
    throw new Error(`No user-data. Set one of ${precedence.join(', ')}, as for the autoscaler.`);
  }
  if (used === 'HCLOUD_CLOUD_INIT') {
    const image = source.variable('HCLOUD_IMAGE').trim();
    if (!image)
      note(`HCLOUD_IMAGE is not set, so the image is the in-tree default, ${DEFAULT_IMAGE}.`);
    return {
      imagesForArch: { amd64: image || DEFAULT_IMAGE, arm64: image || DEFAULT_IMAGE },
      nodeConfigs: new Map(names.map((name) => [name, {}])),
      cloudInit: decodeVariable(source, used),
    };
  }
  for (const name of [...precedence.slice(precedence.indexOf(used) + 1), 'HCLOUD_IMAGE']) {
    if (!source.variableNames.includes(name)) continue;
    note(`Left out ${name}: the in-tree provider ignores it when ${used} is set.`);
  }
  const json =
    used === 'HCLOUD_CLUSTER_CONFIG'
      ? decodeVariable(source, used).toString()
      : source.readFile(source.variable(used).trim());
  return parseClusterConfig(json, used, note);
}

/** The keys of `defaults` that the other variables stand for. */
export function readDefaults(source: Source): Record<string, unknown> {
  const variable = (name: string): string | undefined => source.variable(name).trim() || undefined;
  const [key, firewall] = [variable('HCLOUD_SSH_KEY'), variable('HCLOUD_FIREWALL')];
  return {
    network: variable('HCLOUD_NETWORK'),
    publicIPv4: goBoolean('HCLOUD_PUBLIC_IPV4', variable),
    publicIPv6: goBoolean('HCLOUD_PUBLIC_IPV6', variable),
    sshKeys: key && [key],
    firewalls: firewall && [firewall],
  };
}

function goBoolean(
  name: string,
  variable: (name: string) => string | undefined,
): boolean | undefined {
  const value = variable(name);
  if (value === undefined) return undefined;
  if (!/^(1|t|true|0|f|false)$/i.test(value)) throw new Error(`${name} must be true or false.`);
  return /^[1t]/i.test(value);
}
