import type { PodClaim, PodInfo } from './pod-info.ts';
import type { ClusterSnapshot, StaticObjects } from './snapshot.ts';
import type { ClaimInfo, StorageClassInfo, VolumeInfo } from './storage.ts';

export interface ResolvedClaim {
  /** Undefined if it does not exist. An ephemeral claim is created after its pod. */
  readonly claim?: ClaimInfo;
  readonly volume?: VolumeInfo;
  readonly storageClassName?: string;
  readonly storageClass?: StorageClassInfo;
}

export function resolveClaim(
  podClaim: PodClaim,
  { claims, volumes, storageClasses }: StaticObjects,
): ResolvedClaim {
  const claim = claims.get(podClaim.key);
  const storageClassName =
    !claim && podClaim.isEphemeral
      ? (podClaim.storageClassName ??
        storageClasses.values().find(({ isDefault }) => isDefault)?.name)
      : claim?.storageClassName;
  return {
    claim,
    volume: volumes.get(claim?.volumeName ?? ''),
    storageClassName,
    storageClass: storageClasses.get(storageClassName ?? ''),
  };
}

/** The Node that the scheduler has reserved for the unbound `pod` while a volume is provisioned. */
export function findSelectedNodeName(pod: PodInfo, snapshot: ClusterSnapshot): string | undefined {
  return pod.claims
    .map(({ key }) => snapshot.objects.claims.get(key))
    .find((claim) => claim?.selectedNodeName && !claim.volumeName)?.selectedNodeName;
}
