import { OWN_PREFIX, POOL_LABEL, importedLabels, type Labels } from '../pools/labels.ts';
import type { Pool } from '../pools/pool.ts';
import { platformLabels } from '../pools/template.ts';
import type { Layers } from './layers.ts';
import { quote, type Path, type Report } from './problems.ts';
import type { Settings } from './schema.ts';
import { LABEL_VALUE, LABEL_VALUE_RULE } from './values.ts';

type LabelKey = 'labels' | 'serverLabels' | 'nodeLabels';

interface Entry<Value = string> {
  readonly key: string;
  readonly value: Value;
  readonly path: Path;
}

const DNS_NAME = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;

/** Kubernetes' syntax, which holds for taints and for Hetzner's labels too. */
export function syntaxProblem(key: string, value: string): string | undefined {
  const slash = key.indexOf('/');
  if (slash >= 0 && (slash > 253 || !DNS_NAME.test(key.slice(0, slash)))) {
    return `Before the "/" of a key, write a lower-case domain such as example.com, not ${quote(key.slice(0, slash))}.`;
  }
  const name = key.slice(slash + 1);
  if (!name || !LABEL_VALUE.test(name)) {
    return `As a key, after any "domain/", write ${LABEL_VALUE_RULE}, not ${quote(name)}.`;
  }
  if (LABEL_VALUE.test(value)) return undefined;
  const found = value.length > 63 ? `${value.length} characters` : quote(value);
  return `As the value of ${key}, write ${LABEL_VALUE_RULE}, not ${found}.`;
}

/** `key=value`, or a bare `key`, whose value is empty. */
export function splitPair(pair: string): { key: string; value: string } {
  const [key = ''] = pair.split('=', 1);
  return { key, value: pair.slice(key.length + 1) };
}

/** Why a label is not the user's to set on a server or on a Node, if so. */
export function reservedProblem(
  key: string,
  value: string,
  place: 'server' | 'node',
  pool: Pick<Pool, 'name' | 'zoneLabel'>,
): string | undefined {
  if (key.startsWith(OWN_PREFIX)) {
    return `${key} is under ${OWN_PREFIX}, which is reserved for hcloud-pools. Use another prefix.`;
  }
  if (key === POOL_LABEL && value !== pool.name) {
    return `${POOL_LABEL} is always the pool's name. Remove it, or use another key.`;
  }
  if (place === 'server') {
    if (!key.startsWith('hetzner.cloud/')) return undefined;
    return `${key} is under hetzner.cloud/, which Hetzner reserves on servers. Use nodeLabels.`;
  }
  const platform = platformLabels('', { name: '', architecture: 'amd64' }, '', pool.zoneLabel);
  if (!Object.hasOwn(platform, key)) return undefined;
  return `The platform sets ${key} on every Node, and the template has the platform's value. Remove it${key.endsWith('/zone') ? ', or set zoneLabel: false' : ''}.`;
}

function entriesOf(written: NonNullable<Settings[LabelKey]>, path: Path): Entry<string | null>[] {
  if (typeof written === 'string') return [{ ...splitPair(written), path }];
  if (Array.isArray(written)) return written.flatMap((item, i) => entriesOf(item, [...path, i]));
  return Object.entries(written).map(([key, value = '']) => ({ key, value, path: [...path, key] }));
}

function merge(layers: Layers, field: LabelKey, report: Report): Map<string, Entry> {
  const merged = new Map<string, Entry>();
  for (const layer of layers.all(field)) {
    const seen = new Map<string, string | null>();
    for (const { key, value, path } of entriesOf(layer.value, layer.path)) {
      const problem = syntaxProblem(key, value ?? '');
      if (problem) report(path, problem);
      else if (seen.has(key) && seen.get(key) !== value) {
        report(path, `${key} is listed twice, with different values. Keep one.`);
      } else if (value === null) merged.delete(key);
      else merged.set(key, { key, value, path });
      seen.set(key, value);
    }
  }
  return merged;
}

const toLabels = (entries: Map<string, Entry>): Labels =>
  Object.fromEntries([...entries].map(([key, { value }]) => [key, value]));

export function readLabels(
  layers: Layers,
  pool: { name: string; zoneLabel: boolean; importServerLabels: readonly string[] },
  report: Report,
): Pick<Pool, LabelKey> {
  const labels = merge(layers, 'labels', report);
  const serverLabels = merge(layers, 'serverLabels', report);
  const nodeLabels = merge(layers, 'nodeLabels', report);
  const imported = importedLabels(toLabels(serverLabels), pool.importServerLabels);
  const onServer = [...labels.values(), ...serverLabels.values()];
  const onNode = [
    ...labels.values(),
    ...nodeLabels.values(),
    ...[...serverLabels.values()].filter(({ key }) => Object.hasOwn(imported, key)),
  ];

  for (const [place, entries] of [
    ['server', onServer],
    ['node', onNode],
  ] as const) {
    for (const { key, value, path } of entries) {
      const problem = reservedProblem(key, value, place, pool);
      if (problem) report(path, problem);
    }
    reportConflicts(entries, report);
  }
  return {
    labels: toLabels(labels),
    serverLabels: toLabels(serverLabels),
    nodeLabels: toLabels(nodeLabels),
  };
}

function reportConflicts(entries: readonly Entry[], report: Report): void {
  const first = new Map<string, Entry>();
  for (const entry of entries) {
    const other = first.get(entry.key) ?? entry;
    first.set(entry.key, other);
    if (other.value === entry.value) continue;
    const field = other.path.slice(0, other.path[0] === 'defaults' ? 2 : 3).join('.');
    report(entry.path, `${entry.key} is "${other.value}" in ${field}. Keep one of the two values.`);
  }
}
