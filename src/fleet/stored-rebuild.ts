// Part of the lasting format: a server's record of its rebuild. The Node is deleted on the way, so
// no mark on it can hold that.
import { OWN_PREFIX, pickLabels, type Labels } from '../pools/labels.ts';
import { SECOND } from '../time/clock.ts';
import { REPLACEMENT_REASONS, type ReplacementReason } from './state/replacement.ts';

const STEP_LABEL = `${OWN_PREFIX}rebuild`;
const DETAILS_LABEL = `${OWN_PREFIX}rebuild-details`;
const REBUILT_AT_LABEL = `${OWN_PREFIX}rebuilt-at`;

/**
 * `accepted`: its Node is drained, and no request has been sent. `requested`: the request may have
 * been sent. `failed`: Hetzner refused it, or its action failed. `booting`: the action succeeded.
 */
const REBUILD_STEPS = ['accepted', 'requested', 'failed', 'booting'] as const;

/** Present from the end of the drain until the new Node has passed its probation. */
export interface StoredRebuild {
  readonly step: (typeof REBUILD_STEPS)[number];
  readonly reason: ReplacementReason;
  /** The date at which the step began. */
  readonly since: number;
  /** The server's newest action before the request. A rebuild action with a higher id is ours. */
  readonly previousActionId: number;
  /** A hash of the pool's settings at the last request. Empty before the first one. */
  readonly launchSettings: string;
}

export function readRebuild(labels: Labels): StoredRebuild | undefined {
  const step = REBUILD_STEPS.find((each) => each === labels[STEP_LABEL]);
  const [reason, seconds, actionId, launchSettings = ''] = labels[DETAILS_LABEL]?.split('_') ?? [];
  const knownReason = REPLACEMENT_REASONS.find((each) => each === reason);
  if (!step || !knownReason) return undefined;
  return {
    step,
    reason: knownReason,
    since: Number(seconds) * SECOND || 0,
    previousActionId: Number(actionId) || 0,
    launchSettings,
  };
}

export function readRebuiltAt(labels: Labels): number | undefined {
  return Number(labels[REBUILT_AT_LABEL]) * SECOND || undefined;
}

/** Without `rebuild`, it removes the record. The date of the last successful rebuild stays. */
export function withRebuild(labels: Labels, rebuild: StoredRebuild | undefined): Labels {
  if (!rebuild) return pickLabels(labels, (key) => key !== STEP_LABEL && key !== DETAILS_LABEL);
  const { step, reason, since, previousActionId, launchSettings } = rebuild;
  const seconds = String(Math.floor(since / SECOND));
  return {
    ...labels,
    [STEP_LABEL]: step,
    [DETAILS_LABEL]: [reason, seconds, String(previousActionId), launchSettings]
      .filter(Boolean)
      .join('_'),
    ...(step === 'booting' && { [REBUILT_AT_LABEL]: seconds }),
  };
}
