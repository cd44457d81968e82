import { resolveClaim } from '../claims.ts';
import type { FilterFailure } from '../failure.ts';
import { matchesNodeSelector, NAME_FIELD, type Selector } from '../node-selector.ts';
import type { PodClaim } from '../pod-info.ts';
import type { ClusterSnapshot } from '../snapshot.ts';
import type { Filter } from './filter.ts';

const NO_PROVISIONER = 'kubernetes.io/no-provisioner';

/** A failure for every Node, or a selector that the Node must match. */
type ClaimRule = FilterFailure | Selector | undefined;

export const filterVolumeBinding: Filter = ({ claims }, snapshot) => {
  const rules = claims
    .flatMap((claim) => getClaimRules(claim, snapshot))
    .filter((rule) => rule !== undefined);
  if (rules.length === 0) return undefined;
  return ({ node }, failures) => {
    for (const rule of rules) {
      if ('kind' in rule) failures.push(rule);
      else if (!matchesNodeSelector(rule, node))
        failures.push({ kind: 'volume-topology', selector: rule, node });
    }
  };
};

function getClaimRules(podClaim: PodClaim, snapshot: ClusterSnapshot): ClaimRule[] {
  const { key: claimKey, isEphemeral, previousKey } = podClaim;
  const { claim, volume, storageClass, storageClassName } = resolveClaim(
    podClaim,
    snapshot.objects,
  );
  const rejectClaim = (problem: string): ClaimRule[] => [{ kind: 'claim', claimKey, problem }];

  if (!claim && !isEphemeral) return rejectClaim('does not exist');
  if (claim?.isTerminating) return rejectClaim('is being deleted');
  if (claim && isEphemeral && !claim.isOwnedByPod) return rejectClaim('is not owned by the pod');
  if (volume) return [volume.nodeSelector];
  if (claim?.volumeName)
    return rejectClaim(`names the volume ${claim.volumeName}, which does not exist`);
  if (claim?.isPrebound) return rejectClaim('is not yet bound to the volume that it names');
  if (!storageClassName) return rejectClaim('has no volume and no StorageClass');
  if (!storageClass)
    return rejectClaim(`names the StorageClass ${storageClassName}, which does not exist`);
  if (claim && !storageClass.waitsForConsumer) {
    return rejectClaim(`still waits for a volume from the StorageClass ${storageClassName}`);
  }
  if (storageClass.provisioner === NO_PROVISIONER) {
    return [
      { kind: 'unsupported', feature: `a static volume of the StorageClass ${storageClassName}` },
    ];
  }
  if (!storageClass.waitsForConsumer) {
    // The provisioner chooses the topology. The previous volume is the best prediction of it.
    const previous = resolveClaim(
      { ...podClaim, key: previousKey ?? claimKey },
      snapshot.objects,
    ).volume;
    return [storageClass.allowedTopologies, previous?.nodeSelector];
  }
  // The first pod that is placed selects the Node for every other user of the claim.
  const nodeName = claim?.selectedNodeName ?? snapshot.findClaimUsers(claimKey)[0]?.node.name;
  const matchFields = [{ key: NAME_FIELD, operator: 'In', values: [nodeName ?? ''] }];
  return [
    storageClass.allowedTopologies,
    nodeName === undefined
      ? undefined
      : { source: `the claim ${claimKey}`, terms: [{ matchFields }] },
  ];
}
