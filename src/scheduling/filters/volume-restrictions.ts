import type { FilterFailure } from '../failure.ts';
import { formatPodName } from '../pod-info.ts';
import type { Filter } from './filter.ts';

export const filterVolumeRestrictions: Filter = ({ claims }, snapshot) => {
  const conflicts = claims.flatMap(({ key }): FilterFailure | [] => {
    const [user] = snapshot.objects.claims.get(key)?.isExclusive
      ? snapshot.findClaimUsers(key)
      : [];
    if (!user) return [];
    return {
      kind: 'claim',
      claimKey: key,
      problem: `is ReadWriteOncePod, and used by ${formatPodName(user.pod)}`,
    };
  });
  if (conflicts.length === 0) return undefined;
  return (_, failures) => failures.push(...conflicts);
};
