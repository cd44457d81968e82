// The fleet's servers as Node sync sees them.
import type { LabelsAndTaints } from '../pools/description.ts';
import { POOL_LABEL, importedLabels, pickLabels, type Labels } from '../pools/labels.ts';
import type { FleetState } from './context.ts';
import { serverIdIn } from './provider-id.ts';
import { isAdopted, type ServerMachine } from './state/machine.ts';
import { isReplacing } from './state/replacements.ts';
import { outdatedReason, type OutdatedReason } from './state/outdated.ts';
import type { PoolState } from './state/pool.ts';
import { findConflictingNodeName, type NodeRef } from './sync/node-index.ts';

/** A server of ours, with what its Node should have. */
export interface ManagedServer {
  readonly id: number;
  readonly name: string;
  readonly pool: string;
  readonly createdAt: number;
  /** What it was launched with, as far as that is known. Only the pool's label, if adopted. */
  readonly launched: LabelsAndTaints & {
    /** The part that its kubelet was never sent. Adding that is no repair. */
    readonly unsent?: LabelsAndTaints;
  };
  /** The Node labels that its pool has gained since. */
  readonly addedLabels: Labels;
  readonly annotations: Labels;
  /** Whether it was bought to replace a server that still exists, or has just been rebuilt. */
  readonly isReplacement: boolean;
  /** Its labels under the `importServerLabels` prefixes, as of the last listing. */
  readonly importedLabels: Labels;
  readonly outdated?: OutdatedReason;
  /** Present when its pool has `keepPaidHour`: how long the autoscaler lets its Node idle. */
  readonly keepPaidHour?: { readonly unneededTime: number };
}

/**
 * The server of ours with the Node's providerID or, while the Node has none, with its name.
 * Undefined if another Node is that server's own.
 */
export function managedServerOf(
  node: NodeRef,
  { store, pools, nodeOf }: FleetState,
): ManagedServer | undefined {
  const machine = node.providerID
    ? store.withId(serverIdIn(node.providerID))
    : store.named(node.name);
  const pool = machine && pools.get(machine.pool);
  if (!machine?.server || !pool) return undefined;
  if (findConflictingNodeName(node, machine.server, nodeOf)) return undefined;
  const { id, name, created, labels } = machine.server;
  const unneededTime = pools.timer(pool, 'scaleDownUnneededTime');
  return {
    id,
    name,
    pool: pool.name,
    createdAt: created,
    launched: launchedWith(machine, pool),
    addedLabels: pool.labelHistory(machine.spec).added,
    annotations: pool.plan.pool.nodeAnnotations,
    isReplacement: isReplacing(machine, store),
    importedLabels: importedLabels(labels, pools.plan.config.importServerLabels),
    outdated: outdatedReason(machine, pool),
    keepPaidHour: pool.plan.pool.keepPaidHour ? { unneededTime } : undefined,
  };
}

function launchedWith(machine: ServerMachine, pool: PoolState): ManagedServer['launched'] {
  const description = pool.descriptions.get(machine.spec.shape);
  if (description) {
    const { nodeLabels: labels, taints, unsent } = description;
    return { labels, taints, unsent };
  }
  if (isAdopted(machine)) {
    const unsent = { labels: { [POOL_LABEL]: pool.name }, taints: [] };
    return { ...unsent, unsent };
  }
  const { nodeLabels, taints, unsent } = pool.plan.description;
  const { isCompatible, added } = pool.labelHistory(machine.spec);
  if (isCompatible) {
    return { labels: pickLabels(nodeLabels, (key) => !Object.hasOwn(added, key)), taints, unsent };
  }
  // Of another shape from before this process, the server's own labels are all that is left.
  // Where kubelets are sent no taints, today's are safer than none, and are added as a repair.
  const isOnServer = (key: string, value: string): boolean => machine.server.labels[key] === value;
  const labels = pickLabels(nodeLabels, isOnServer);
  const late = pickLabels(labels, (key) => Object.hasOwn(added, key));
  return { labels, taints: unsent.taints, unsent: { labels: late, taints: [] } };
}
