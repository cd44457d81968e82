import { isDeepStrictEqual } from 'node:util';
import { AUTO_PLACEMENT } from '../../pools/pool.ts';
import { chartValues } from './chart-values.ts';
import type { ClusterConfig } from './cluster-config.ts';
import { convertLabelsAndTaints, omitIfEmpty } from './labels-and-taints.ts';
import { readNodeGroups } from './node-groups.ts';
import { readPriorities } from './priorities.ts';
import type { Note, Source } from './source.ts';
import { assignFileNames, type PoolUserData } from './user-data-files.ts';
import { readClusterConfig, readDefaults } from './variables.ts';

type Keys = Record<string, unknown>;

export interface Imported {
  /** The pools file. It holds no secret. */
  readonly config: Keys;
  /** The chart's other values. They hold no secret. */
  readonly values: Keys;
  /** File name → content. */
  readonly userData: ReadonlyMap<string, Buffer>;
}

/** `existingFileNames` has each pool's `userDataFile` in the config of an earlier import. */
export function convert(
  source: Source,
  { cluster, bootstrap }: { cluster: string; bootstrap: string },
  existingFileNames: ReadonlyMap<string, string>,
  note: Note,
): Imported {
  const groups = readNodeGroups(source.nodes, note);
  const names = [...groups.values()].map(({ name }) => name);
  const config = readClusterConfig(source, names, note);
  const priorities = readPriorities(source, names, note);
  const defaults: Keys = { bootstrap, ...readDefaults(source) };
  const contents: PoolUserData[] = [];
  const pools = new Map<string, Keys>();

  for (const [pool, { name, labels, ...size }] of groups) {
    const node = config.nodeConfigs.get(name);
    if (!node)
      throw new Error(`The cluster config has no nodeConfigs.${name}, which --nodes names.`);
    const content = config.cloudInit ?? Buffer.from(node.cloudInit ?? '');
    contents.push({ pool, groupName: name, content });
    if (node.placementGroup === AUTO_PLACEMENT) {
      throw new Error(
        `Here "${AUTO_PLACEMENT}" is no placement group's name. Give that group's id.`,
      );
    }
    const leaveOut: Note = (what) => note(`left out ${what}`, pool);
    pools.set(pool, {
      ...size,
      priority: priorities?.get(name) || undefined,
      image: imageOf(node.imagesForArch ?? config.imagesForArch, name),
      subnet: subnetOf(node.subnetIPRange || config.defaultSubnetIPRange, defaults, leaveOut),
      firewalls: omitIfEmpty(node.firewalls ?? []),
      placementGroup: node.placementGroup || undefined,
      ...convertLabelsAndTaints(
        { pool, location: size.location, labels, node, userData: content },
        (message) => note(message, pool),
      ),
    });
  }
  const fileNames = assignFileNames(contents, existingFileNames);
  const userData = new Map<string, Buffer>();
  for (const { pool, content } of contents) {
    const userDataFile = fileNames.get(pool) ?? '';
    userData.set(userDataFile, content);
    pools.set(pool, { ...pools.get(pool), userDataFile });
  }
  const unused = [...config.nodeConfigs.keys()].filter((name) => !names.includes(name));
  if (unused.length > 0) {
    const keys = unused.map((name) => `nodeConfigs.${name}`).join(', ');
    note(`Left out ${keys}, which no --nodes flag names.`);
  }
  for (const key of ['image', 'userDataFile', 'subnet'])
    moveToDefaults(key, [...pools.values()], defaults);
  const hasMinimum = [...groups.values()].some(({ min }) => min > 0);
  const values = chartValues(source, { hasMinimum, hasPriorities: priorities !== undefined }, note);
  return { config: { cluster, defaults, pools }, values, userData };
}

function moveToDefaults(key: string, pools: Keys[], defaults: Keys): void {
  const value = pools[0]?.[key];
  if (!pools.every((pool) => isDeepStrictEqual(pool[key], value))) return;
  defaults[key] = value;
  for (const pool of pools) pool[key] = undefined;
}

function imageOf(images: ClusterConfig['imagesForArch'], name: string): unknown {
  const [amd64, arm64] = [images?.amd64 || undefined, images?.arm64 || undefined];
  if (!amd64 && !arm64) {
    throw new Error(`The cluster config names no image for ${name}. Add it under imagesForArch.`);
  }
  return amd64 === arm64 ? amd64 : { amd64, arm64 };
}

function subnetOf(range: string | null | undefined, defaults: Keys, leaveOut: Note): unknown {
  if (range && defaults.network) return range;
  if (range)
    leaveOut(`subnet ${range}, which the in-tree provider ignores without HCLOUD_NETWORK.`);
  return undefined;
}
