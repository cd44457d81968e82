import { admit } from '../fleet/capacity/admit.ts';
import type { FleetState } from '../fleet/context.ts';
import type { GroupView } from './pool-view.ts';

interface Limits {
  /** The larger of the group's size and its minSize. */
  readonly expectedSize: number;
  readonly maxSize: number;
}

/**
 * The limits that an autoscaler was given in its current loop. It caches minSize and maxSize until
 * the next Refresh, but reads TargetSize anew before each scale-up. If a group shrinks in between,
 * as when a server is being deleted and still counts toward `max`, it asks for servers that `admit`
 * refuses, and then backs the group off for 5 minutes. Tested in listed-limits.test.ts.
 */
export class ListedLimits {
  readonly #byGroupId = new Map<string, Limits>();

  record({ group, targetSize }: GroupView): void {
    const expectedSize = Math.max(targetSize, group.minSize);
    this.#byGroupId.set(group.id, { expectedSize, maxSize: group.maxSize });
  }

  /** For a group that the autoscaler has shrunk itself, and expects to be smaller. */
  delete(groupId: string): void {
    this.#byGroupId.delete(groupId);
  }

  clear(): void {
    this.#byGroupId.clear();
  }

  /** The group's size, raised by the part of its listed headroom that is no longer admitted. */
  getTargetSize({ pool, offering, group, targetSize }: GroupView, state: FleetState): number {
    const limits = this.#byGroupId.get(group.id);
    if (!limits || targetSize >= limits.expectedSize) return targetSize;
    const admittedCount = offering ? Math.max(0, admit(pool, offering, state).room) : 0;
    return Math.max(targetSize, Math.min(limits.expectedSize, limits.maxSize - admittedCount));
  }
}
