// A pool's labels and taints, from its `--nodes` flag, its cluster config and its user-data.
import { reservedProblem, splitPair, syntaxProblem } from '../../config/labels.ts';
import { checkTaint } from '../../config/taints.ts';
import { POOL_LABEL, type Labels } from '../../pools/labels.ts';
import { formatTaint, taintIdentity, type Taint } from '../../pools/taints.ts';
import { platformLabels } from '../../pools/template.ts';
import { readOwnRegistration } from '../../userdata/render.ts';
import { omitDeclared } from '../../userdata/own-registration.ts';
import type { NodeConfig } from './cluster-config.ts';

interface PoolSource {
  readonly pool: string;
  readonly location: string;
  /** From the `--nodes` flag. */
  readonly labels: readonly string[];
  readonly node: NodeConfig;
  readonly userData: Buffer;
}

type PoolNote = (message: string) => void;

const ZONE_LABELS = ['topology.kubernetes.io/zone', 'failure-domain.beta.kubernetes.io/zone'];

export const omitIfEmpty = <T extends object>(items: T): T | undefined =>
  Object.keys(items).length > 0 ? items : undefined;

/** Returns the pool's keys for them. */
export function convertLabelsAndTaints(
  { pool, location, labels, node, userData }: PoolSource,
  note: PoolNote,
): Record<string, unknown> {
  const own = readOwnRegistration(userData);
  const flagLabels = Object.fromEntries(
    labels.map(splitPair).map(({ key, value }) => [key, value]),
  );
  const allLabels = { ...own.labels, ...flagLabels, ...node.labels };
  const platform = platformLabels('', { name: '', architecture: 'amd64' }, location, true);
  const zoneLabel = ZONE_LABELS.every((key) => (allLabels[key] ?? platform[key]) === platform[key]);
  if (!zoneLabel) note("its zone label is not Hetzner's, so it was kept, with zoneLabel: false.");

  const identity = { name: pool, zoneLabel };
  const nodeLabels = convertLabels(node.labels, 'node', identity, note);
  const serverLabels = convertLabels(node.serverLabels, 'server', identity, note);
  const taints = convertTaints(node.taints, note);
  if (omitIfEmpty(nodeLabels)) {
    note('in-tree labels were never on the server, so they became nodeLabels.');
  }

  const declared = { ...identity, labels: flagLabels, nodeLabels, taints };
  const added = omitDeclared(own, declared, { extraStartupTaints: [] });
  if (omitIfEmpty(added.labels) || omitIfEmpty(added.taints)) {
    note('the labels and taints that the user-data sets were added to nodeLabels and taints.');
  }
  return {
    labels: omitIfEmpty(labels),
    nodeLabels: omitIfEmpty({ ...nodeLabels, ...added.labels }),
    serverLabels: omitIfEmpty(serverLabels),
    taints: omitIfEmpty([...taints, ...added.taints].map(formatTaint)),
    zoneLabel: zoneLabel && undefined,
  };
}

function convertLabels(
  labels: NodeConfig['labels'],
  target: 'server' | 'node',
  pool: { name: string; zoneLabel: boolean },
  note: PoolNote,
): Labels {
  const kept = Object.entries(labels ?? {}).flatMap(([key, written]) => {
    const value = written ?? '';
    const problem = syntaxProblem(key, value) ?? reservedProblem(key, value, target, pool);
    if (problem) note(`left out the ${target} label ${key}=${value}. ${problem}`);
    return problem || key === POOL_LABEL ? [] : [[key, value] as const];
  });
  return Object.fromEntries(kept);
}

function convertTaints(taints: NodeConfig['taints'], note: PoolNote): Taint[] {
  const kept = new Map<string, Taint>();
  for (const written of taints ?? []) {
    const taint = checkTaint({ ...written, key: written.key ?? '' });
    if (typeof taint === 'string') note(`left out the taint ${JSON.stringify(written)}. ${taint}`);
    else if (kept.getOrInsert(taintIdentity(taint), taint) !== taint) {
      note(`left out the taint ${formatTaint(taint)}: a Node holds one for each key and effect.`);
    }
  }
  return [...kept.values()];
}
