import { isMap, parseAllDocuments, type Document, type YAMLMap } from 'yaml';
import { z } from 'zod';
import type { LabelsAndTaints, NodeDescription } from '../pools/description.ts';
import { MAP_FLAGS, type OwnSettings } from '../pools/kubelet.ts';
import { pickLabels } from '../pools/labels.ts';
import { formatTaint } from '../pools/taints.ts';
import { UserDataError, parseAs } from './error.ts';
import { parseRegistration } from './own-registration.ts';
import { ownSettings } from './own-settings.ts';
import { Piece, pack, requireFit } from './size.ts';
import { argsSchema, configSchema, flagValues, kubeletPatch } from './talos-patch.ts';
import {
  listMemoryReservations,
  readCpuPolicy,
  readMemoryPolicy,
  refuseLimitConflicts,
} from './talos-resources.ts';
import { applyEdits, editsFor, type Edit, type Patch } from './yaml-patch.ts';

const mapSchema = z.record(z.string(), z.unknown());

/** A place in the machine config: one of its YAML documents, and a path of keys in it. */
interface Place {
  readonly root: YAMLMap;
  readonly value: unknown;
  readonly path: readonly string[];
}

interface TalosConfig {
  readonly own: OwnSettings;
  readonly ownRegistration: LabelsAndTaints;
  /** Edits the kubelet's part, and keeps every other byte. */
  readonly withOurPart: (description: NodeDescription) => string;
}

export function readTalos(document: Buffer): TalosConfig {
  const source = document.toString();
  const documents = parseDocuments(source);
  const ofKind = (kind: string): Place | undefined =>
    documents.find(({ root }) => root.get('kind') === kind);
  const main = documents.find(({ root }) => root.has('machine'));
  if (!main) throw new UserDataError('the Talos config has no `machine` section');
  const machine = inside(main, 'machine');

  // From Talos 1.14, documents of their own replace these parts of `machine`.
  const kubeletDocument = ofKind('KubeletConfig');
  const nodeDocument = ofKind('KubeNodeConfig');
  if (kubeletDocument && inside(machine, 'kubelet').value) {
    throw new UserDataError(
      'the Talos config has both `machine.kubelet` and a KubeletConfig document, which Talos refuses',
    );
  }
  const kubelet = kubeletDocument ?? inside(machine, 'kubelet');
  const args = inside(kubelet, 'extraArgs');
  const configKey = kubeletDocument ? 'config' : 'extraConfig';
  const config = inside(kubelet, configKey);
  const labels = nodeDocument ? inside(nodeDocument, 'labels') : inside(machine, 'nodeLabels');
  for (const section of [machine, kubelet]) read(section, mapSchema);
  const theirArgs = read(args, argsSchema);
  const theirConfig = read(config, configSchema);
  const theirLabels = read(labels, mapSchema);

  if (['controlplane', 'init'].includes(inside(machine, 'type').value as string)) {
    throw new UserDataError(
      "the Talos config is a control plane's (`machine.type`): give the pool the worker config",
    );
  }
  const hostnameDocument = ofKind('HostnameConfig');
  const identity = [
    inside(inside(machine, 'network'), 'hostname'),
    hostnameDocument && inside(hostnameDocument, 'hostname'),
    inside(args, 'hostname-override'),
    inside(args, 'provider-id'),
  ].find((place) => place?.value);
  if (identity) {
    throw new UserDataError(
      `the Talos config is for one named machine, so all of the pool's servers would be one Node: remove \`${identity.path.join('.')}\``,
    );
  }

  const settings = ownSettings({
    flag: (name) => flagValues(theirArgs, name),
    maxPods: inside(config, 'maxPods').value,
    map: (field) => Object.entries(theirConfig[field] ?? {}),
  });
  const hasFlag = (name: string): boolean => flagValues(theirArgs, name).length > 0;
  const workload = ofKind('WorkloadResourceConfig');
  const partition = ofKind('CPUPartitionConfig');
  const policy = {
    memory: workload && readMemoryPolicy(workload.value, hasFlag('system-reserved')),
    cpu: partition && readCpuPolicy(partition.value),
  };
  refuseLimitConflicts(policy, [
    ...MAP_FLAGS.filter(([, flag]) => hasFlag(flag)).map(([, flag]) => `\`extraArgs.${flag}\``),
    ...listMemoryReservations(settings).map((name) => `the kubelet's \`${name}\``),
  ]);
  return {
    own: { ...settings, ...((workload ?? partition) && { policy }) },
    ownRegistration: readRegistration(theirArgs, theirConfig),
    withOurPart,
  };

  function withOurPart(description: NodeDescription): string {
    const reservations = listMemoryReservations(description.registration.declared);
    refuseLimitConflicts(
      policy,
      reservations.map((name) => `the pool's \`kubelet.${name}\``),
    );
    const patch = kubeletPatch(description, theirArgs, theirConfig);
    const edits = patchAt(kubelet, {
      extraArgs: patch.args,
      [configKey]: patch.config,
    });
    // Talos applies these after registration, over the kubelet's.
    const clashes = pickLabels(description.nodeLabels, (key) => Object.hasOwn(theirLabels, key));
    if (Object.keys(clashes).length > 0) edits.push(...patchAt(labels, clashes));
    return requireFit(pack([new Piece(applyEdits(source, edits))]));
  }

  function patchAt({ root, path }: Place, patch: Patch): Edit[] {
    return editsFor(
      source,
      root,
      path.reduceRight((inner, key) => ({ [key]: inner }), patch),
    );
  }
}

function readRegistration(
  args: z.infer<typeof argsSchema>,
  config: z.infer<typeof configSchema>,
): LabelsAndTaints {
  const taintFlag = flagValues(args, 'register-with-taints').at(-1);
  return parseRegistration(
    flagValues(args, 'node-labels').flatMap((list) => list.split(',')),
    taintFlag?.split(',') ?? config.registerWithTaints?.map(formatTaint) ?? [],
  );
}

function parseDocuments(source: string): Place[] {
  // Checking for repeated keys takes quadratic time, and Talos does it anyway.
  // The parser's own warnings and messages quote the text.
  return parseAllDocuments(source, { uniqueKeys: false, merge: true, logLevel: 'silent' }).flatMap(
    (document) => {
      const [error] = document.errors;
      if (error) {
        throw new UserDataError(
          `the Talos config is not valid YAML at line ${error.linePos?.[0].line ?? 1} (${error.code})`,
        );
      }
      const root = document.contents;
      return isMap(root) ? [{ root, value: valueOf(document), path: [] }] : [];
    },
  );
}

function valueOf(document: Document): unknown {
  try {
    return document.toJS();
  } catch {
    throw new UserDataError(
      'the Talos config has an alias with no anchor, too many aliases, or no map after <<',
    );
  }
}

function inside({ root, value, path }: Place, key: string): Place {
  const map = value as Partial<Record<string, unknown>> | null | undefined;
  return { root, value: map?.[key], path: [...path, key] };
}

function read<T>({ value, path }: Place, schema: z.ZodType<T>): T {
  return parseAs(schema, value ?? {}, `the Talos config's ${path.join('.')}`);
}
