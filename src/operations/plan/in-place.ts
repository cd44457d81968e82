// Applies to the simulated cluster what the server updater and Node sync would change in place.
import { managedServerOf } from '../../fleet/managed-server.ts';
import type { ServerMachine } from '../../fleet/state/machine.ts';
import type { PoolState } from '../../fleet/state/pool.ts';
import { nextUpdate } from '../../fleet/state/server-update.ts';
import { entryOf } from '../../fleet/stored-record.ts';
import { SCALE_DOWN_DISABLED, type Changes, type ClusterNode } from '../../kubernetes/node.ts';
import { decide } from '../../nodes/decide.ts';
import { OWN_PREFIX, type Labels } from '../../pools/labels.ts';
import type { SimulatedCluster } from './simulated-cluster.ts';
import { editServer } from './simulated-servers.ts';

const isUserKey = (key: string): boolean => !key.startsWith(OWN_PREFIX);

/** Returns the config keys that cause a change. */
export function updateServer(
  machine: ServerMachine,
  pool: PoolState,
  { state }: SimulatedCluster,
): string[] {
  const keys = new Set<string>();
  const { added, isRecorded } = pool.labelHistory(machine.spec);
  for (const [key, value] of Object.entries(isRecorded ? {} : added)) {
    const isNew = !machine.spec.record?.includes(entryOf('addedLabel', key, value));
    if (isNew && machine.spec.record && !Object.hasOwn(pool.plan.pool.labels, key))
      keys.add(`nodeLabels.${key}`);
  }
  for (let update; (update = nextUpdate(machine, pool, state.store.owner));) {
    const { server } = machine;
    if (update.labels) {
      for (const key of listChangedKeys(server.labels, update.labels).filter(isUserKey))
        keys.add(`${Object.hasOwn(pool.plan.pool.labels, key) ? 'labels' : 'serverLabels'}.${key}`);
      editServer(machine, { labels: update.labels }, state);
    } else {
      const { firewall: id, attach } = update;
      const firewalls = server.public_net.firewalls.filter((each) => each.id !== id);
      if (attach) firewalls.push({ id, status: 'applied' });
      keys.add('firewalls');
      editServer(machine, { public_net: { ...server.public_net, firewalls } }, state);
    }
  }
  return [...keys];
}

/** Returns the config keys that cause a change. */
export function updateNode(
  node: ClusterNode,
  { plan: { pool } }: PoolState,
  cluster: SimulatedCluster,
): string[] {
  const { state } = cluster;
  const server = managedServerOf(node, state);
  const patch = decide(node, server, state.store.owner.cluster, state.clock.now())?.patch;
  if (!patch) return [];
  cluster.patchNode(node, patch);
  const listKeys = (changes: Changes = {}): string[] => Object.keys(changes).filter(isUserKey);
  const labelKeys = listKeys(patch.labels).flatMap((key) => {
    if (Object.hasOwn(pool.labels, key)) return `labels.${key}`;
    if (Object.hasOwn(pool.nodeLabels, key)) return `nodeLabels.${key}`;
    // The rest is what a new Node gets from its launch.
    return Object.hasOwn(server?.launched.labels ?? {}, key) ? [] : 'importServerLabels';
  });
  // Our holds begin and end with the clock, and not with an edit.
  const annotationKeys = listKeys(patch.annotations).filter(
    (key) => key !== SCALE_DOWN_DISABLED || Object.hasOwn(pool.nodeAnnotations, key),
  );
  return [...labelKeys, ...annotationKeys.map((key) => `nodeAnnotations.${key}`)];
}

function listChangedKeys(before: Labels, after: Labels): string[] {
  return Object.keys({ ...before, ...after }).filter((key) => before[key] !== after[key]);
}
