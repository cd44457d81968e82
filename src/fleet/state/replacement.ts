/**
 * `requested` is the annotation on a Node, `blocks-growth` a dead node in a pool at its max, and
 * `surplus` a replacement that is not needed.
 */
export const REPLACEMENT_REASONS = [
  'unhealthy',
  'requested',
  'outdated',
  'max-age',
  'fallback',
  'underutilized',
  'empty',
  'blocks-growth',
  'surplus',
] as const;
export type ReplacementReason = (typeof REPLACEMENT_REASONS)[number];

export const REPLACEMENT_STEPS = [
  'waiting',
  'blocked',
  'launching',
  'draining',
  'rebuilding',
  'deleting',
] as const;

/** Whether the node goes without a replacement of its own. */
export function isRemoval(reason: ReplacementReason): boolean {
  return ['surplus', 'blocks-growth', 'underutilized', 'empty'].includes(reason);
}

export const NEXT_IN_TURN = 'for a running replacement to finish';

/** How far the replacement of one machine has got. It is for reports, and no step relies on it. */
export interface ReplacementProgress {
  readonly reason: ReplacementReason;
  readonly step: (typeof REPLACEMENT_STEPS)[number];
  /** What is going on, or what blocks it. For `waiting`, it follows the word "waits". */
  readonly detail: string;
  /** What a person can do about it. */
  readonly action?: string;
  /** The date of the next try, where that is known. */
  readonly retryAt?: number;
}
