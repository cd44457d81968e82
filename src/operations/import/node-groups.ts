import { LABEL_VALUE, LABEL_VALUE_RULE } from '../../config/values.ts';
import type { Note } from './source.ts';

/** One `--nodes` flag. */
interface NodeGroup {
  readonly min: number;
  readonly max: number;
  readonly serverType: string;
  readonly location: string;
  /** As in the flag, and in the cluster config. */
  readonly name: string;
  readonly labels: readonly string[];
}

const SPEC = /^(\d+):(\d+):([^:]+):([^:]+):([^:]+)(?::\[(.*)\])?$/;

function parseSpec(spec: string): NodeGroup {
  const [, min, max, type, location, name, labels = ''] = SPEC.exec(spec.trim()) ?? [];
  if (!type || !location || !name) {
    throw new Error(
      `Cannot read --nodes=${spec}. Write min:max:TYPE:LOCATION:name, and then any labels as :[a,b=c].`,
    );
  }
  // The name also names a file.
  if (!LABEL_VALUE.test(name)) {
    throw new Error(`Cannot use --nodes=${spec}. As a pool's name, write ${LABEL_VALUE_RULE}.`);
  }
  return {
    min: Number(min),
    max: Number(max),
    serverType: type.toLowerCase(),
    location: location.toLowerCase(),
    name,
    labels: labels
      .split(',')
      .map((label) => label.trim())
      .filter(Boolean),
  };
}

/** Flags that share a name are told apart by type, else by location, else by both. */
function poolName(group: NodeGroup, sameName: readonly NodeGroup[]): string {
  const suffixes: ('serverType' | 'location')[][] = [[], ['serverType'], ['location']];
  const nameWith = (keys: (typeof suffixes)[number], of: NodeGroup): string =>
    [of.name, ...keys.map((key) => of[key])].join('-');
  const enough = suffixes.find(
    (keys) => new Set(sameName.map((other) => nameWith(keys, other))).size === sameName.length,
  );
  return nameWith(enough ?? ['serverType', 'location'], group);
}

/** Each pool's name, and the flag that it comes from. */
export function readNodeGroups(specs: readonly string[], note: Note): Map<string, NodeGroup> {
  if (specs.length === 0) {
    throw new Error(
      'No pools to import. Give --nodes=min:max:TYPE:LOCATION:name, or --deployment.',
    );
  }
  const groups = [...new Set(specs)].map(parseSpec);
  const pools = new Map<string, NodeGroup>();
  for (const group of groups) {
    const sameName = groups.filter(({ name }) => name === group.name);
    const name = poolName(group, sameName);
    if (pools.has(name)) {
      throw new Error(`Two --nodes flags would both be pool ${name}. Rename or remove one.`);
    }
    pools.set(name, group);
    if (name === group.name) continue;
    const names = sameName.map((other) => poolName(other, sameName));
    note(
      `${names.length} --nodes flags are named ${group.name}, so they became ${names.join(' and ')}. ` +
        `Pods that select hcloud/node-group=${group.name} need a new selector, and adopt ` +
        `needs --from ${group.name}=${names[0] ?? ''}.`,
    );
  }
  return pools;
}
