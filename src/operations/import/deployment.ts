import { posix } from 'node:path';
import { flagsOf } from './command-line.ts';
import { readManifests, valuesOf, type Container, type Workload } from './manifests.ts';
import {
  VARIABLES,
  decodeVariable,
  type Deployment,
  type Note,
  type Source,
  type StoreKind,
} from './source.ts';

type FindStore = Deployment['findStore'];

/** A value is looked up only when it is needed, so the token's Secret may be left out. */
type Variables = Map<string, () => string>;

const addIt = (kind: StoreKind, name: string): string =>
  `Add it to the input, as in "kubectl get deployment/NAME ${kind.toLowerCase()}/${name} -o yaml"`;

/** What the input does not hold is taken from `shell`, the environment of this command. */
export function deploymentSource(yaml: string, name: string, shell: Source, note: Note): Source {
  const { workloads, stores } = readManifests(yaml, name);
  const { workload, container } = findAutoscaler(workloads, name);
  const { namespace } = workload.metadata;
  const findStore: FindStore = (kind, wanted) => {
    const store = stores
      .filter(({ metadata }) => !namespace || (metadata.namespace ?? namespace) === namespace)
      .find((candidate) => candidate.kind === kind && candidate.metadata.name === wanted);
    return store && valuesOf(store);
  };
  const variables = readVariables(container, findStore, shell, note);
  const flags = flagsOf(container);
  const isNodes = (flag: string): boolean => flag.startsWith('--nodes=');
  const deployment: Deployment = {
    workload,
    container,
    findStore,
    expand: (text) => expand(text, variables),
  };
  return {
    nodes: flags.filter(isNodes).map((flag) => expand(flag.slice('--nodes='.length), variables)),
    flags: flags.filter((flag) => !isNodes(flag)),
    variableNames: [...variables.keys()],
    variable: (variable) => variables.get(variable)?.() ?? '',
    readFile: (path) => readClusterConfigFile(path, deployment, shell),
    deployment,
  };
}

function findAutoscaler(
  workloads: readonly Workload[],
  name: string,
): { workload: Workload; container: Container } {
  const found = workloads.flatMap((workload) =>
    workload.spec.template.spec.containers
      .filter((container) =>
        flagsOf(container).some((f) => /^--(nodes=|cloud-provider=hetzner$)/.test(f)),
      )
      .map((container) => ({ workload, container })),
  );
  const [first, second] = found;
  if (!first) {
    throw new Error(
      `${name} has no Deployment that runs with --nodes or --cloud-provider=hetzner.`,
    );
  }
  if (!second) return first;
  const names = found.map(({ workload }) => workload.metadata.name).join(', ');
  throw new Error(`${name} has several autoscalers (${names}). Import one at a time.`);
}

const expand = (text: string, variables: Variables): string =>
  text.replace(/\$\((\w+)\)/g, (whole, name: string) => variables.get(name)?.() ?? whole);

function readVariables(
  container: Container,
  find: FindStore,
  shell: Source,
  note: Note,
): Variables {
  const variables: Variables = new Map();
  for (const { prefix, secretRef, configMapRef } of container.envFrom) {
    const [kind, ref] = secretRef
      ? (['Secret', secretRef] as const)
      : (['ConfigMap', configMapRef] as const);
    if (!ref) continue;
    const store = find(kind, ref.name);
    for (const [key, value] of store ?? []) variables.set(`${prefix ?? ''}${key}`, () => value);
    if (store) continue;
    const problem = `The Deployment takes variables from ${kind} ${ref.name}, which is not in the input.`;
    const exported = VARIABLES.filter((name) => shell.variable(name));
    if (exported.length === 0 && !ref.optional) {
      throw new Error(`${problem} ${addIt(kind, ref.name)}, or export its HCLOUD_* variables.`);
    }
    note(
      `${problem} Taken from the environment in its place: ${exported.join(', ') || 'nothing'}.`,
    );
    for (const name of exported.filter((name) => !variables.has(name))) {
      variables.set(name, () => shell.variable(name));
    }
  }
  for (const { name, value, valueFrom } of container.env) {
    const earlier = new Map(variables);
    variables.set(name, () =>
      valueFrom
        ? referencedValue(name, valueFrom, find, shell, note)
        : expand(value ?? '', earlier),
    );
  }
  return variables;
}

function referencedValue(
  name: string,
  { secretKeyRef, configMapKeyRef }: NonNullable<Container['env'][number]['valueFrom']>,
  find: FindStore,
  shell: Source,
  note: Note,
): string {
  const kind = secretKeyRef ? 'Secret' : 'ConfigMap';
  const ref = secretKeyRef ?? configMapKeyRef;
  const store = ref && find(kind, ref.name);
  const value = ref && store?.get(ref.key);
  if (typeof value === 'string' || (store && ref.optional)) return value ?? '';
  if (shell.variable(name)) return shell.variable(name);
  if (!ref) throw new Error(`${name} has a value only in the running pod. Export ${name}.`);
  const problem = `${name} comes from key ${ref.key} of ${kind} ${ref.name}, which is not in the input.`;
  if (!ref.optional) throw new Error(`${problem} ${addIt(kind, ref.name)}, or export ${name}.`);
  note(`${problem} It is optional, and was taken as not set.`);
  return '';
}

/** Each key of a Secret or a ConfigMap that may be mounted at `path`. */
function keysMountedAt(
  path: string,
  { workload, container }: Deployment,
): { kind: StoreKind; name: string; key: string }[] {
  return container.volumeMounts.flatMap((mount) => {
    const inMount = posix.relative(mount.mountPath, path);
    const inVolume = posix.join(mount.subPath ?? '', inMount);
    const volume = workload.spec.template.spec.volumes.find(({ name }) => name === mount.name);
    if (!volume || inMount.startsWith('../')) return [];
    return (volume.projected?.sources ?? [volume]).flatMap(({ secret, configMap }) => {
      const { secretName, name = secretName, items = [] } = secret ?? configMap ?? {};
      const key = items.length > 0 ? items.find((item) => item.path === inVolume)?.key : inVolume;
      return name && key ? { kind: secret ? 'Secret' : 'ConfigMap', name, key } : [];
    });
  });
}

function readClusterConfigFile(path: string, deployment: Deployment, shell: Source): string {
  const keys = keysMountedAt(path, deployment);
  const content = keys
    .map(({ kind, name, key }) => deployment.findStore(kind, name)?.get(key))
    .find(Boolean);
  if (content) return content;
  if (shell.variable('HCLOUD_CLUSTER_CONFIG')) {
    return decodeVariable(shell, 'HCLOUD_CLUSTER_CONFIG').toString();
  }
  const copy = shell.variable('HCLOUD_CLUSTER_CONFIG_FILE');
  if (copy) return shell.readFile(copy);

  const [first] = keys;
  const places = keys.map(({ kind, name, key }) => `key ${key} of ${kind} ${name}`).join(' or ');
  const problem = first
    ? ` from ${places}, which is not in the input. ${addIt(first.kind, first.name)}, or export`
    : ', where no Secret or ConfigMap is mounted. Export';
  throw new Error(
    `The Deployment reads ${path}${problem} HCLOUD_CLUSTER_CONFIG_FILE with the path of a copy.`,
  );
}
