// What `plan` prints. docs/reference/commands.md documents the JSON.
import type { Blocker } from '../../disruption/types.ts';
import type { ReplacementReason } from '../../fleet/state/replacement.ts';

export const ACTIONS = [
  'update',
  'replace',
  'rebuild',
  'consolidate',
  'remove',
  'buy',
  'buy-temporary',
  'strand',
  'blocked',
  'keep',
] as const;
export type Action = (typeof ACTIONS)[number];

export interface PlannedServer {
  /** Absent for a server that does not exist yet. */
  readonly name?: string;
  readonly serverType: string;
  readonly location: string;
}

export interface Change {
  readonly action: Action;
  /** The config keys that cause it. Empty when the cause is outside the config. */
  readonly keys: readonly string[];
  readonly reason?: ReplacementReason;
  readonly servers: readonly PlannedServer[];
  readonly newServers: readonly PlannedServer[];
  /** Why a server is blocked, kept or stranded. */
  readonly blocker?: Blocker;
}

/** A workload that has no ready pod while one of its pods moves. */
export interface Outage {
  /** As `kind/namespace/name`. */
  readonly workload: string;
  readonly cause: string;
}

/** Net. */
export interface MonthlyCosts {
  readonly before: number;
  readonly after: number;
}

export interface PoolChanges {
  readonly name: string;
  /** Why the pool cannot buy servers. */
  readonly problems: readonly string[];
  readonly changes: readonly Change[];
  readonly outages: readonly Outage[];
  /** The pods that a drain would let run to completion. `duration` does not include that wait. */
  readonly awaitedPodCount: number;
  /** An estimate in milliseconds, with the waits for `replace.window`. Absent without Kubernetes. */
  readonly duration?: number;
  readonly serverCount: { readonly before: number; readonly after: number };
  readonly monthlyCost: MonthlyCosts;
}

export interface ChangePlan {
  readonly cluster: string;
  readonly currency: string;
  readonly hasChanges: boolean;
  /** Also those that only stranded servers name. */
  readonly pools: readonly PoolChanges[];
  readonly monthlyCost: MonthlyCosts;
  /** What could not be read, and so is left out. */
  readonly omissions: readonly string[];
}
