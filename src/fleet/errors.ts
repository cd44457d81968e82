import type { FailureCause } from './capacity/failure.ts';

/** A request that the fleet turns down. The message is for the caller's log. */
export class FleetError extends Error {
  override readonly name = 'FleetError';
  readonly reason: 'unavailable' | 'notFound' | 'invalid' | 'refused';

  constructor(reason: 'unavailable' | 'notFound' | 'invalid' | 'refused', message: string) {
    super(message);
    this.reason = reason;
  }
}

/** Thrown to take back a request to Hetzner that is no longer wanted when its turn comes. */
export class OperationCancelledError extends Error {}

/** A launch step has failed, and Hetzner had no part in that. */
export class LaunchError extends FleetError {
  readonly failureCause: FailureCause;

  constructor(failureCause: FailureCause, message: string) {
    super('refused', message);
    this.failureCause = failureCause;
  }
}
