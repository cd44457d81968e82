// Which servers and placement groups `purge` may delete.
import { ownershipOf, readStored, type Owner } from '../../fleet/stored-labels.ts';
import type { Labels } from '../../pools/labels.ts';

/** As --cluster-uid, it stands for what carries no UID. */
const NO_UID = 'none';

interface Request {
  readonly cluster: string;
  readonly pool?: string;
  /** The value of --cluster-uid. */
  readonly givenUid?: string;
  /** What Kubernetes says, if it was reached. */
  readonly actualUid?: string;
}

export class PurgeScope {
  readonly owner: Owner;
  readonly pool?: string;
  readonly #givenUid?: string;

  constructor({ cluster, pool, givenUid, actualUid }: Request) {
    // An unset shell variable must not widen the purge.
    if (givenUid === '') throw new Error(`--cluster-uid is empty. Give a UID, or ${NO_UID}.`);
    if (givenUid && givenUid !== NO_UID && actualUid && givenUid !== actualUid) {
      throw new Error(
        `--cluster-uid is ${givenUid}, but Kubernetes says that this cluster is ${actualUid}. ` +
          'To purge a cluster that is gone, run outside Kubernetes, with KUBECONFIG unset.',
      );
    }
    this.owner = { cluster, uid: givenUid ?? actualUid };
    this.pool = pool;
    this.#givenUid = givenUid;
  }

  /** Whether it is of the pool to purge, whatever its UID. */
  covers(labels: Labels): boolean {
    return this.pool === undefined || readStored(labels).pool === this.pool;
  }

  /** Why its labels keep it from being deleted. */
  reasonToKeep(labels: Labels): string | undefined {
    const { uid = NO_UID } = readStored(labels);
    const ownership = ownershipOf(labels, this.owner);
    if (ownership === 'unverified') return `of an unconfirmed cluster, UID ${uid}`;
    if (ownership !== 'ours') return `of another cluster, UID ${uid}`;
    // What has no UID may be the work of a live cluster with the same name.
    return uid === (this.#givenUid ?? uid) ? undefined : 'it has no UID';
  }

  mayDelete({ labels }: { labels: Labels }): boolean {
    return this.covers(labels) && !this.reasonToKeep(labels);
  }

  /**
   * Why nothing at all may be deleted, given everything that has the cluster's name. A config that
   * was copied from another cluster must not even destroy that cluster's servers that have no UID.
   */
  refusal(all: readonly { labels: Labels }[]): string | undefined {
    const { cluster, uid } = this.owner;
    const uids = new Set(all.flatMap(({ labels }) => readStored(labels).uid ?? []));
    if (uid === NO_UID || (uid !== undefined && uids.has(uid))) return undefined;
    const withoutUid = `To delete only what has no UID, pass --cluster-uid ${NO_UID}.`;
    if (uids.size === 0) return this.#givenUid && `Nothing has UID ${uid ?? ''}. ${withoutUid}`;
    return (
      `Cluster ${cluster} has UID ${[...uids].join(' or ')} at Hetzner, ` +
      `and ${uid === undefined ? 'Kubernetes has not confirmed it' : `this one has ${uid}`}. ` +
      `Set KUBECONFIG to that cluster, or if it is gone, pass its UID as --cluster-uid. ${withoutUid}`
    );
  }
}
