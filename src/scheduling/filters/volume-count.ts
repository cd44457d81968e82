import { resolveClaim } from '../claims.ts';
import type { PodInfo } from '../pod-info.ts';
import type { StaticObjects } from '../snapshot.ts';
import type { Filter } from './filter.ts';

const HETZNER_CSI_DRIVER = 'csi.hetzner.cloud';
const MAX_VOLUMES_PER_SERVER = 16;

function listHetznerClaimKeys({ claims }: PodInfo, objects: StaticObjects): string[] {
  return claims
    .filter((claim) => {
      const { volume, storageClass } = resolveClaim(claim, objects);
      return (volume ? volume.csiDriver : storageClass?.provisioner) === HETZNER_CSI_DRIVER;
    })
    .map(({ key }) => key);
}

export const filterVolumeCount: Filter = (pod, { objects }) => {
  const ownKeys = new Set(listHetznerClaimKeys(pod, objects));
  if (ownKeys.size === 0) return undefined;
  return ({ pods }, failures) => {
    const maxCount = pods.reduce((count, { claims }) => count + claims.length, ownKeys.size);
    if (maxCount <= MAX_VOLUMES_PER_SERVER) return;
    const attachedKeys = new Set(pods.flatMap((other) => listHetznerClaimKeys(other, objects)));
    const volumeCount = attachedKeys.union(ownKeys).size;
    if (volumeCount > MAX_VOLUMES_PER_SERVER && volumeCount > attachedKeys.size) {
      failures.push({ kind: 'volume-count', volumeCount, limit: MAX_VOLUMES_PER_SERVER });
    }
  };
};
