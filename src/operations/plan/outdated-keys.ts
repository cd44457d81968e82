// Which config keys make a server outdated. Its labels hold only hashes of the config that launched
// it, so the old values are recovered from the server and its Node, and checked against the hashes.
import { isAdopted, type ServerMachine } from '../../fleet/state/machine.ts';
import { hasOtherImage, hasOtherNetworking, hasOtherUserData } from '../../fleet/state/outdated.ts';
import type { PoolState } from '../../fleet/state/pool.ts';
import { revisionOf, shapeOf } from '../../fleet/stored-labels.ts';
import { entryOf, ofKind, type EntryKind } from '../../fleet/stored-record.ts';
import type { ClusterNode } from '../../kubernetes/node.ts';
import { POOL_LABEL, pickLabels, type Labels } from '../../pools/labels.ts';
import { BOOTSTRAPS } from '../../pools/pool.ts';
import { formatTaint, type Taint } from '../../pools/taints.ts';

/** Every subset of this many taints is hashed. */
const MAX_SEARCHED_TAINTS = 8;
const SYSTEM_TAINT = /^node\.kubernetes\.io\/|ByClusterAutoscaler$|OfClusterAutoscaler$/;

export function listOutdatedKeys(
  machine: ServerMachine,
  pool: PoolState,
  node: ClusterNode | undefined,
): string[] {
  const { serverType, location } = machine.spec;
  const { offerings } = pool.resolved;
  const hasType = offerings.some((each) => each.serverType === serverType);
  const hasLocation = offerings.some((each) => each.location === location);
  const offering = offerings.find(
    (each) => each.serverType === serverType && each.location === location,
  );
  return [
    ...(offering || (hasType && !hasLocation) ? [] : ['serverType']),
    ...(hasLocation ? [] : ['location']),
    // An adopted server was launched by another program, so no edit made it outdated.
    ...(isAdopted(machine) ? [] : listShapeKeys(machine, pool, node)),
    ...(offering && hasOtherImage(machine, offering) ? ['image'] : []),
    ...(!isAdopted(machine) && hasOtherUserData(machine, pool)
      ? [getUserDataKey(machine, pool)]
      : []),
    ...(hasOtherNetworking(machine, pool) ? listNetworkKeys(machine, pool) : []),
  ];
}

function getUserDataKey({ stored }: ServerMachine, { plan: { pool } }: PoolState): string {
  const isSameUserData = BOOTSTRAPS.some(
    (bootstrap) => revisionOf({ ...pool, bootstrap }).maskedUserData === stored.maskedUserData,
  );
  return isSameUserData ? 'bootstrap' : 'userData';
}

function listNetworkKeys({ server, stored }: ServerMachine, pool: PoolState): string[] {
  const { publicIPv4, publicIPv6, subnet, network } = pool.plan.pool;
  const isAttached = server.private_net.some((each) => each.network === pool.resolved.network);
  const differences = {
    network: network === undefined ? server.private_net.length > 0 : !isAttached,
    subnet: stored.attachment?.subnet !== subnet,
    publicIPv4: Boolean(server.public_net.ipv4) !== publicIPv4,
    publicIPv6: Boolean(server.public_net.ipv6) !== publicIPv6,
  };
  const keys = Object.entries(differences).flatMap(([key, differs]) => (differs ? key : []));
  // That is the only other part of the networking hash.
  return keys.length > 0 ? keys : ['primaryIPs'];
}

function listShapeKeys(
  machine: ServerMachine,
  pool: PoolState,
  node: ClusterNode | undefined,
): string[] {
  if (pool.labelHistory(machine.spec).isCompatible) return [];
  const { nodeLabels } = pool.plan.description;
  const { record = [], shape } = machine.spec;
  const recoverLabels = (kind: EntryKind): Labels =>
    [nodeLabels, machine.server.labels, node?.labels ?? {}].reduce<Labels>(
      (found, labels) => ({
        ...found,
        ...pickLabels(labels, (key, value) => record.includes(entryOf(kind, key, value))),
      }),
      {},
    );
  const launched = recoverLabels('launchLabel');
  const given = { ...launched, ...recoverLabels('addedLabel') };
  const labelKeys = Object.keys(pickLabels(given, (key, value) => nodeLabels[key] !== value)).map(
    (key) => `${Object.hasOwn(machine.server.labels, key) ? 'labels' : 'nodeLabels'}.${key}`,
  );
  // Format 1 has no record of the labels.
  if (record.length === 0) return ['labels, nodeLabels, taints or kubelet'];
  const recordedCount = ofKind(record, 'launchLabel').length + ofKind(record, 'addedLabel').length;
  // A label that is on neither the server nor a known Node can only be one of `nodeLabels`.
  if (Object.keys(given).length < recordedCount) return [...labelKeys, 'nodeLabels'];

  const declared = pool.plan.pool.taints;
  const oldLabels = pickLabels(launched, (key) => key !== POOL_LABEL);
  const matchesShape = (taints: readonly Taint[]): boolean =>
    shapeOf({ ...pool.plan.pool, taints }, oldLabels) === shape;
  if (matchesShape(declared)) return labelKeys;
  const present = (node?.taints ?? []).filter(({ key }) => !SYSTEM_TAINT.test(key)) as Taint[];
  const known = new Map([...declared, ...present].map((taint) => [formatTaint(taint), taint]));
  if (listSubsets([...known.values()].slice(0, MAX_SEARCHED_TAINTS)).some(matchesShape))
    return [...labelKeys, 'taints'];
  if (!node) return [...labelKeys, 'taints or kubelet'];
  const presentTaints = new Set(present.map(formatTaint));
  const lacksTaint = pool.plan.description.taints.some(
    (taint) => !presentTaints.has(formatTaint(taint)),
  );
  return [...labelKeys, ...(lacksTaint ? ['taints'] : []), 'kubelet'];
}

function listSubsets<T>(items: readonly T[]): T[][] {
  return items.reduce<T[][]>(
    (subsets, item) => [...subsets, ...subsets.map((subset) => [...subset, item])],
    [[]],
  );
}
