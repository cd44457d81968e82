// What brings a running server in line with its pool. It removes only what its record says we set.
import { isDeepStrictEqual } from 'node:util';
import { MAX_FIREWALLS } from '../../config/pool.ts';
import { CLUSTER_LABEL, POOL_LABEL, pickLabels, type Labels } from '../../pools/labels.ts';
import { ownerLabels, type Owner } from '../stored-labels.ts';
import { entriesOf, entryOf, hasKey, ofKind, withRecord, type Entry } from '../stored-record.ts';
import { isAdopted, type ServerMachine } from './machine.ts';
import type { PoolState } from './pool.ts';

/** One request. A firewall is in the record before it is attached, and until it is detached. */
export type ServerUpdate =
  | { readonly labels: Labels }
  | (FirewallChange & {
      readonly labels?: undefined;
      /** The server's labels, with this firewall struck from the record. */
      readonly disowned: Labels;
    });

interface FirewallChange {
  readonly firewall: number;
  readonly attach: boolean;
}

/** Undefined when the server is in line. */
export function nextUpdate(
  machine: ServerMachine,
  pool: PoolState,
  owner: Owner,
): ServerUpdate | undefined {
  const { server, spec, phase } = machine;
  const before = spec.record ?? presumedRecord(machine, pool);
  const nodeEntries = nodeLabelEntries(machine, pool);
  const declared = declaredLabels(machine, pool, before, nodeEntries);
  const firewalls = firewallChanges(machine, pool, before);
  const labels = {
    // A server that was bought without the cluster's UID gets it once it proves to be its Node.
    ...(phase.name === 'ready' && ownerLabels(owner, pool.name)),
    ...declared.labels,
  };
  const record = [...nodeEntries, ...declared.entries, ...firewalls.entries];
  // The launch's entries alone are no reason for a request.
  const withoutLaunch = (entries: readonly Entry[]): Set<Entry> =>
    new Set(entries.filter((entry) => ofKind([entry], 'launchLabel').length === 0));
  const isInLine =
    isDeepStrictEqual(labels, server.labels) &&
    isDeepStrictEqual(withoutLaunch(record), withoutLaunch(before));
  if (!isInLine) return { labels: withRecord(labels, record) };
  if (!firewalls.next) return undefined;
  const struck = entryOf('firewall', firewalls.next.firewall);
  return {
    ...firewalls.next,
    disowned: withRecord(
      labels,
      record.filter((entry) => entry !== struck),
    ),
  };
}

/** For a server without a record: what it has of the declaration that it was found with. */
function presumedRecord(machine: ServerMachine, pool: PoolState): Entry[] {
  if (isAdopted(machine)) return [];
  const { labels, public_net } = machine.server;
  return [
    ...entriesOf('serverLabel', labels),
    ...public_net.firewalls.map(({ id }) => entryOf('firewall', id)),
  ].filter((entry) => pool.first.entries.includes(entry));
}

function nodeLabelEntries({ spec }: ServerMachine, pool: PoolState): Entry[] {
  const { launched, added } = pool.labelHistory(spec);
  // Of an unknown launch, every label would look added.
  const isAdded = pool.syncsNodes && launched.length > 0;
  const given = ofKind(spec.record ?? [], 'addedLabel');
  return [...launched, ...given, ...(isAdded ? entriesOf('addedLabel', added) : [])];
}

/** Each is set once, so a person's later change to it stays. */
function declaredLabels(
  { server }: ServerMachine,
  pool: PoolState,
  record: readonly Entry[],
  nodeEntries: readonly Entry[],
): { labels: Labels; entries: Entry[] } {
  const { nodeLabels, serverLabels } = pool.plan.description;
  const isOurs = (key: string, value: string): boolean =>
    record.includes(entryOf('serverLabel', key, value));
  // A Node label that has been changed or removed stays on the Node, and so on its server too.
  const isFrozen = (key: string): boolean => {
    const kind = (['launchLabel', 'addedLabel'] as const).find((each) =>
      hasKey(nodeEntries, each, key),
    );
    const value = Object.hasOwn(nodeLabels, key) ? nodeLabels[key] : undefined;
    if (!kind) return value !== undefined && Object.hasOwn(server.labels, key);
    return value === undefined
      ? isOurs(key, server.labels[key] ?? '') && !Object.hasOwn(serverLabels, key)
      : !nodeEntries.includes(entryOf(kind, key, value));
  };
  const wanted = pickLabels(serverLabels, (key) => key !== POOL_LABEL && key !== CLUSTER_LABEL);
  const kept = pickLabels(
    server.labels,
    (key, value) => !isOurs(key, value) || wanted[key] === value || isFrozen(key),
  );
  const set = pickLabels(
    wanted,
    (key, value) => !isOurs(key, value) && server.labels[key] !== value && !isFrozen(key),
  );
  const labels = { ...kept, ...set };
  const stillOurs = [wanted, labels].flatMap((each) => Object.entries(pickLabels(each, isOurs)));
  const entries = [...stillOurs, ...Object.entries(set)].map(([key, value]) =>
    entryOf('serverLabel', key, value),
  );
  return { labels, entries };
}

function firewallChanges(
  { server }: ServerMachine,
  { resolved }: PoolState,
  record: readonly Entry[],
): { entries: Entry[]; next?: FirewallChange } {
  const { ipv4, ipv6, firewalls } = server.public_net;
  // A firewall whose name cannot be looked up is still wanted. Hetzner filters only public traffic.
  if (!resolved.hasAllFirewalls || !(ipv4 ?? ipv6)) return { entries: ofKind(record, 'firewall') };
  const attached = firewalls.map(({ id }) => id);
  const ours = attached.filter((id) => record.includes(entryOf('firewall', id)));
  const missing = resolved.firewalls.filter((id) => !attached.includes(id));
  const [dropped] = ours.filter((id) => !resolved.firewalls.includes(id));
  const entries = [...ours, ...missing].map((id) => entryOf('firewall', id));
  // A new one comes before the old one goes, so that the server is never without.
  const [added] = dropped !== undefined && attached.length >= MAX_FIREWALLS ? [] : missing;
  const firewall = added ?? dropped;
  const isSettled = firewalls.every(({ status }) => status === 'applied');
  if (firewall === undefined || !isSettled) return { entries };
  return { entries, next: { firewall, attach: added !== undefined } };
}
