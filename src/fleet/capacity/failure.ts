import type { ErrorKind, HetznerError } from '../../hetzner/errors.ts';
import type { Quota } from '../../hetzner/quotas.ts';

/** The last two are only counted in the metrics, and are never the cause of a Failure. */
export const FAILURE_CAUSES = [
  'sold_out',
  'quota',
  'placement_group_full',
  'config',
  'token',
  'join_token',
  'api',
  'start_failed',
  'never_joined',
  'delete_refused',
] as const;
export type FailureCause = (typeof FAILURE_CAUSES)[number];

/** Why a server was not delivered. */
export interface Failure {
  readonly cause: FailureCause;
  readonly code: string;
  readonly message: string;
  readonly quotas: readonly Quota[];
}

const CAUSES: Partial<Record<ErrorKind, FailureCause>> = {
  soldOut: 'sold_out',
  quota: 'quota',
  groupFull: 'placement_group_full',
  config: 'config',
  // On a create, it is a key or a firewall that is gone.
  notFound: 'config',
  token: 'token',
};

export function failureOf(error: HetznerError, otherwise: FailureCause): Failure {
  const { kind, code, message, quotas } = error;
  return { cause: CAUSES[kind] ?? otherwise, code, message, quotas };
}

export function isOutOfResources({ cause }: Failure): boolean {
  return cause === 'sold_out' || cause === 'quota';
}

const REMEDIES: Partial<Record<FailureCause, string>> = {
  sold_out: 'List more server types or locations',
  quota: "Ask Hetzner to raise the project's limit",
  placement_group_full: 'Use placementGroup: auto',
  config: 'Run "hcloud-pools check --live"',
  token: 'Give the provider a Hetzner token with read and write permission',
  api: "If it persists, see Hetzner's status page",
  start_failed: "If it persists, see Hetzner's status page",
  never_joined: "Check the join token and the API server's address in the user-data",
};

/** What a person can do. Undefined where the failure's own message says that. */
export function remedyFor(cause: FailureCause): string | undefined {
  return REMEDIES[cause];
}
