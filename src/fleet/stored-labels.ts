// The lasting format: every later release must understand what this file writes on servers and
// placement groups, the hashes included. docs/reference/labels-and-marks.md lists the labels.
import { createHash } from 'node:crypto';
import {
  CLUSTER_LABEL,
  OWN_PREFIX,
  POOL_LABEL,
  labelPairs,
  pickLabels,
  type Labels,
} from '../pools/labels.ts';
import type { PoolPlan } from '../pools/plan.ts';
import type { Pool } from '../pools/pool.ts';
import { formatTaint } from '../pools/taints.ts';
import { readRebuild, readRebuiltAt, type StoredRebuild } from './stored-rebuild.ts';
import { readRecord, withRecord, type Entry } from './stored-record.ts';
import { SECOND } from '../time/clock.ts';

const UID_LABEL = `${OWN_PREFIX}cluster-uid`;
const SHAPE_LABEL = `${OWN_PREFIX}shape`;
const USER_DATA_LABEL = `${OWN_PREFIX}user-data`;
const MASKED_USER_DATA_LABEL = `${OWN_PREFIX}masked-user-data`;
const NETWORKING_LABEL = `${OWN_PREFIX}networking`;
const TERMINATION_LABEL = `${OWN_PREFIX}deleting`;
const ATTACH_LABEL = `${OWN_PREFIX}attach`;
const JOIN_TOKEN_LABEL = `${OWN_PREFIX}join-token-expiry`;
const REPLACES_LABEL = `${OWN_PREFIX}replaces`;
const REPLACED_LAUNCH_LABEL = `${OWN_PREFIX}replaced-launch`;
const REPLACED_DEAD_LABEL = `${OWN_PREFIX}replaced-dead`;
const FALLBACK_LABEL = `${OWN_PREFIX}fallback`;
const ADOPTED_SHAPE = 'adopted';
const UNKNOWN_HASH = 'unknown';

/** A kubeadm bootstrap token, and what follows the CA's hash in a k3s or RKE2 token. */
const JOIN_TOKEN =
  /(?<![\w.-])[a-z0-9]{6}\.[a-z0-9]{16}(?![\w.-])|(?<=K10[0-9a-f]{64}::)[\w.:+/=-]+/g;

/**
 * `requested` holds only while the server's Node stays drained, and `unregistered` only while it has
 * no Node. `manual` is a person's delete, and holds whatever the Node runs.
 */
const TERMINATION_REASONS = ['requested', 'unregistered', 'manual'] as const;
export type TerminationReason = (typeof TERMINATION_REASONS)[number];

export interface Owner {
  readonly cluster: string;
  /** kube-system's UID, where Kubernetes is reachable. */
  readonly uid?: string;
}

export interface Attachment {
  readonly network: number;
  readonly subnet: string;
}

/** What a pool's servers are launched with. */
export interface Revision {
  readonly shape: string;
  readonly userData: string;
  /** As `userData`, but blind to join tokens, whose change makes no difference to a running server. */
  readonly maskedUserData: string;
  /** Of whether it has a network, its subnet and its public addresses. The server shows which network. */
  readonly networking: string;
}

export interface Stored extends Partial<Revision> {
  readonly pool: string;
  readonly uid?: string;
  /** Present once a delete has been accepted that Hetzner did not carry out at once. */
  readonly termination?: TerminationReason;
  /** The subnet that the server must join before it is first powered on. */
  readonly attachment?: Attachment;
  /** The id of the server that it was bought to replace. */
  readonly replaces?: number;
  /** `hashLaunch` of that server or, without one, of its pool before the last edit. */
  readonly replacedLaunch?: string;
  /** Whether that server's Node was dead. */
  readonly replacesDeadNode: boolean;
  /** Whether a preferred type could not be bought when it was. Formats 1 and 2 do not say. */
  readonly isFallback?: boolean;
  readonly record?: readonly Entry[];
  /** The date at which its own join token expires, if it was given one. */
  readonly joinTokenExpiry?: number;
  readonly rebuild?: StoredRebuild;
  /** The date of its last successful rebuild. */
  readonly rebuiltAt?: number;
}

function digest(...parts: (string | Buffer)[]): string {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(part).update('\0');
  return hash.digest('hex').slice(0, 12);
}

export function shapeOf(pool: Pool, nodeLabels: Labels): string {
  const { maxPods, kubeReserved, systemReserved, evictionHard } = pool.kubelet;
  const maps = [nodeLabels, kubeReserved, systemReserved, evictionHard];
  const taints = pool.taints.map(formatTaint).sort();
  return digest(JSON.stringify([...maps.map(labelPairs), taints, maxPods ?? null]));
}

/** From the declaration alone, so that a release with another boot hook outdates no server. */
export function revisionOf(pool: Pool): Revision {
  const networking = [pool.network !== undefined, pool.subnet, pool.publicIPv4, pool.publicIPv6];
  // Only where it is set, so that other pools keep their hash.
  if (pool.primaryIPs !== undefined) networking.push(pool.primaryIPs);
  return {
    shape: shapeOf(pool, { ...pool.nodeLabels, ...pool.labels }),
    userData: digest(pool.bootstrap, pool.userData),
    maskedUserData: digest(
      pool.bootstrap,
      pool.userData.toString('latin1').replace(JOIN_TOKEN, ''),
    ),
    networking: digest(JSON.stringify(networking)),
  };
}

/** What a server is launched with, in one hash. */
export function hashLaunch(
  { shape, userData, networking }: Partial<Revision>,
  imageId?: number,
): string {
  return digest(JSON.stringify([shape, userData, networking, imageId]));
}

export function ownerLabels({ cluster, uid }: Owner, pool: string): Labels {
  return { [CLUSTER_LABEL]: cluster, [POOL_LABEL]: pool, ...(uid && { [UID_LABEL]: uid }) };
}

export function launchLabels(
  owner: Owner,
  { pool, description }: PoolPlan,
  revision: Revision,
  attachment?: Attachment,
): Labels {
  return {
    ...description.serverLabels,
    ...ownerLabels(owner, pool.name),
    [SHAPE_LABEL]: revision.shape,
    [USER_DATA_LABEL]: revision.userData,
    [MASKED_USER_DATA_LABEL]: revision.maskedUserData,
    [NETWORKING_LABEL]: revision.networking,
    ...(attachment && {
      [ATTACH_LABEL]: `${attachment.network}_${attachment.subnet.replace('/', '_')}`,
    }),
  };
}

/** A server that we launched, and that stays in its pool, keeps its shape: only its UID changes. */
export function adoptedLabels(owner: Owner, pool: string, existing: Labels): Labels {
  const isSamePool = existing[CLUSTER_LABEL] === owner.cluster && existing[POOL_LABEL] === pool;
  return {
    ...(isSamePool ? existing : withRecord(withCandidate(existing, undefined), undefined)),
    ...ownerLabels(owner, pool),
    ...(!isSamePool && { [SHAPE_LABEL]: ADOPTED_SHAPE }),
  };
}

/** Without a reason, it takes the mark off. */
export function withTermination(labels: Labels, reason: TerminationReason | undefined): Labels {
  const others = pickLabels(labels, (key) => key !== TERMINATION_LABEL);
  return reason ? { ...others, [TERMINATION_LABEL]: reason } : others;
}

export function withJoinToken(labels: Labels, expiresAt: number): Labels {
  return { ...labels, [JOIN_TOKEN_LABEL]: String(expiresAt / SECOND) };
}

interface Candidate {
  readonly server: { readonly id: number; readonly image?: { readonly id: number } | null };
  readonly stored: Stored;
  readonly dead?: object;
}

/** Marks a server as the replacement of `candidate`. Without one, it takes the marks off. */
export function withCandidate(labels: Labels, candidate: Candidate | undefined): Labels {
  const keys = [REPLACES_LABEL, REPLACED_LAUNCH_LABEL, REPLACED_DEAD_LABEL];
  const others = pickLabels(labels, (key) => !keys.includes(key));
  if (!candidate) return others;
  return {
    ...withPreviousLaunch(others, candidate),
    [REPLACES_LABEL]: String(candidate.server.id),
  };
}

/** Records the launch that a server takes over from, which for a rebuild is its own. */
export function withPreviousLaunch(labels: Labels, { server, stored, dead }: Candidate): Labels {
  return {
    ...withCandidate(labels, undefined),
    [REPLACED_LAUNCH_LABEL]: hashLaunch(stored, server.image?.id),
    ...(dead && { [REPLACED_DEAD_LABEL]: 'true' }),
  };
}

export function withReplacedLaunch(labels: Labels, hash: string | undefined): Labels {
  return hash === undefined ? labels : { [REPLACED_LAUNCH_LABEL]: hash, ...labels };
}

/** Makes a server outdated whatever its pool declares. */
export function withUnknownLaunch(labels: Labels): Labels {
  const keys = [SHAPE_LABEL, USER_DATA_LABEL, MASKED_USER_DATA_LABEL];
  return { ...labels, ...Object.fromEntries(keys.map((key) => [key, UNKNOWN_HASH])) };
}

/** Only a server that is not of its pool's first type gets the label. */
export function withFallback(labels: Labels, isFallback: boolean | undefined): Labels {
  return isFallback === undefined ? labels : { ...labels, [FALLBACK_LABEL]: String(isFallback) };
}

export function readStored(labels: Labels): Stored {
  const [network, address, bits] = labels[ATTACH_LABEL]?.split('_') ?? [];
  return {
    pool: labels[POOL_LABEL] ?? '',
    uid: labels[UID_LABEL],
    shape: labels[SHAPE_LABEL],
    userData: labels[USER_DATA_LABEL],
    maskedUserData: labels[MASKED_USER_DATA_LABEL],
    networking: labels[NETWORKING_LABEL],
    replaces: Number(labels[REPLACES_LABEL]) || undefined,
    replacedLaunch: labels[REPLACED_LAUNCH_LABEL],
    replacesDeadNode: REPLACED_DEAD_LABEL in labels,
    isFallback: FALLBACK_LABEL in labels ? labels[FALLBACK_LABEL] === 'true' : undefined,
    record: readRecord(labels),
    rebuild: readRebuild(labels),
    rebuiltAt: readRebuiltAt(labels),
    termination: TERMINATION_REASONS.find((reason) => reason === labels[TERMINATION_LABEL]),
    joinTokenExpiry: Number(labels[JOIN_TOKEN_LABEL]) * SECOND || undefined,
    attachment:
      address && bits ? { network: Number(network), subnet: `${address}/${bits}` } : undefined,
  };
}

/**
 * `foreign` has our cluster's name and another cluster's UID. `unverified` has a UID while we do
 * not know our own.
 */
export type Ownership = 'ours' | 'unverified' | 'foreign' | 'none';

export function ownershipOf(labels: Labels, owner: Owner): Ownership {
  if (labels[CLUSTER_LABEL] !== owner.cluster) return 'none';
  const uid = labels[UID_LABEL];
  if (uid === undefined || uid === owner.uid) return 'ours';
  return owner.uid === undefined ? 'unverified' : 'foreign';
}

export function clusterSelector(cluster: string): string {
  return `${CLUSTER_LABEL}=${cluster}`;
}

/** Servers that have our labels under any other cluster name. */
export function otherClustersSelector(cluster: string): string {
  return `${CLUSTER_LABEL},${CLUSTER_LABEL}!=${cluster}`;
}

/** In-tree servers with these pools' names. They name no cluster. */
export function unadoptedSelector(pools: readonly string[]): string {
  return `${POOL_LABEL} in (${pools.join(',')}),!${CLUSTER_LABEL}`;
}
