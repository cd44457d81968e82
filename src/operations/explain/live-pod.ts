import type { Kubernetes } from '../../kubernetes/contract.ts';
import type { SchedulingReader } from '../../kubernetes/scheduling.ts';
import {
  readClaimInfo,
  readStorageClassInfo,
  readVolumeInfo,
  type ClaimInfo,
  type StorageClassInfo,
  type VolumeInfo,
} from '../../scheduling/storage.ts';
import type { Facts } from './explain.ts';
import { createWorkload, type Workload } from './workload.ts';

export interface LivePod {
  readonly workload: Workload;
  readonly facts: Pick<Facts, 'daemonSets' | 'nodes' | 'objects' | 'checkedClaimKeys'>;
  /** What could not be read, and why. */
  readonly unjudged: readonly string[];
}

interface ClaimObjects {
  readonly key: string;
  readonly claim?: ClaimInfo;
  readonly volume?: VolumeInfo;
  readonly storageClass?: StorageClassInfo;
}

/**
 * Only the pod itself must be readable, since its owner may have no rights beyond a namespace.
 * For the same reason, its claims are read by name.
 */
export async function readLivePod(
  name: string,
  namespace: string | undefined,
  reader: SchedulingReader,
  kubernetes: Pick<Kubernetes, 'listNodes' | 'listObjects'>,
): Promise<LivePod> {
  const raw = await reader.pod(name, namespace);
  const workload = createWorkload('Pod', raw, raw);
  const unjudged: string[] = [];
  const readOptional = <T>(subject: string, request: Promise<T>): Promise<T | undefined> =>
    request.catch((error: unknown) => {
      unjudged.push(`${subject} (${(error as Error).message})`);
      return undefined;
    });
  const [daemonSets = [], nodes, objects, ...claimResults] = await Promise.all([
    readOptional("DaemonSets' share", reader.daemonSets()),
    readOptional('what real Nodes reserve', kubernetes.listNodes()),
    readOptional("the cluster's other pods", kubernetes.listObjects()),
    ...workload.pod.claims.map(({ key }) =>
      readOptional(`the claim ${key}`, readClaimObjects(key, reader)),
    ),
  ]);
  const claims = claimResults.filter((result) => result !== undefined);
  return {
    workload,
    facts: {
      daemonSets: daemonSets.map((each) =>
        createWorkload('DaemonSet', each, each.spec?.template ?? {}),
      ),
      nodes,
      objects: {
        pods: objects?.pods,
        namespaces: objects?.namespaces,
        claims: claims.flatMap(({ claim }) => claim ?? []),
        volumes: claims.flatMap(({ volume }) => volume ?? []),
        storageClasses: [
          ...(objects?.storageClasses ?? []),
          ...claims.flatMap(({ storageClass }) => storageClass ?? []),
        ],
      },
      checkedClaimKeys: new Set(claims.map(({ key }) => key)),
    },
    unjudged,
  };
}

async function readClaimObjects(key: string, reader: SchedulingReader): Promise<ClaimObjects> {
  const [namespace = '', name = ''] = key.split('/');
  const rawClaim = await reader.claim(name, namespace);
  if (!rawClaim) return { key };
  const claim = readClaimInfo(rawClaim);
  if (claim.volumeName) {
    const rawVolume = await reader.volume(claim.volumeName);
    if (!rawVolume) return { key, claim };
    // Users know a volume by its claim's name, and not by the generated name of the PersistentVolume.
    const volume = readVolumeInfo(rawVolume);
    const nodeSelector = volume.nodeSelector && {
      ...volume.nodeSelector,
      source: `the volume ${name}`,
    };
    return { key, claim, volume: { ...volume, nodeSelector } };
  }
  const rawClass = claim.storageClassName
    ? await reader.storageClass(claim.storageClassName)
    : undefined;
  return { key, claim, storageClass: rawClass && readStorageClassInfo(rawClass) };
}
