import type { Failure } from '../capacity/failure.ts';
import type { Context } from '../context.ts';
import type { Machine } from '../state/machine.ts';

/** Logs and counts that a machine got no working server, and backs off what would fail alike. */
export function recordFailure(machine: Machine, failure: Failure, context: Context): void {
  const { backoffs, events, log, pools } = context;
  const { pool } = machine;
  const { cause, message } = failure;
  const offering = pools.get(pool)?.offeringOf(machine.spec);
  const level = cause === 'sold_out' ? 'warn' : 'error';
  log[level]({ pool, group: offering?.groupId, cause }, `No server: ${message}`);
  events.emit('failure', { pool, cause });
  if (offering) backoffs.note(offering, failure);
}
