import { listStockWarnings } from '../../hetzner/resolve-pool.ts';
import { dateOf } from '../../time/clock.ts';
import {
  NOT_JOINING,
  RAISE_COST_LIMIT,
  RESERVE_MORE,
  freeAddressesMessage,
  getRemainingCapacity,
} from '../capacity/admit.ts';
import { remedyFor, type FailureCause } from '../capacity/failure.ts';
import { countAffordable, getCommittedCost } from '../capacity/monthly-cost.ts';
import { openOfferings } from '../capacity/stock.ts';
import type { FleetState } from '../context.ts';
import { findCandidate } from '../state/replacements.ts';
import type { PoolState } from '../state/pool.ts';
import { NEXT_IN_TURN } from '../state/replacement.ts';
import type { Condition } from './condition.ts';

type Finding = Omit<Condition, 'pool'>;

const REASONS: Partial<Record<FailureCause, string>> = {
  sold_out: 'SoldOut',
  quota: 'QuotaExceeded',
  placement_group_full: 'PlacementGroupFull',
  config: 'CreateRefused',
  token: 'TokenRefused',
  join_token: 'NoJoinToken',
};

export function poolConditions(pool: PoolState, state: FleetState): Condition[] {
  const findings = [
    ...declarationFindings(pool),
    ...backoffFindings(pool, state),
    ...limitFindings(pool, state),
    ...listCostFindings(pool, state),
    ...replacementFindings(pool, state),
  ];
  return findings.map((finding) => ({ ...finding, pool: pool.name }));
}

function* declarationFindings({ resolved, plan }: PoolState): Generator<Finding> {
  for (const message of resolved.problems)
    yield { reason: 'Unresolved', severity: 'error', message };
  for (const message of resolved.warnings)
    yield { reason: 'OfferingUnusable', severity: 'warning', message };
  if (plan.mismatch)
    yield { reason: 'UserDataMismatch', severity: 'warning', message: plan.mismatch };
  for (const message of listStockWarnings(plan.pool, resolved))
    yield { reason: 'NoStockAnnounced', severity: 'info', message };
}

function* backoffFindings(pool: PoolState, state: FleetState): Generator<Finding> {
  const severity = openOfferings(pool, state).length > 0 ? 'warning' : 'error';
  const byMessage = new Map<string, Finding>();
  for (const offering of pool.resolved.offerings) {
    const { groupId, serverType, location } = offering;
    for (const { cause, message: refusal, until } of state.backoffs.affecting(offering)) {
      const isSoldOut = cause === 'sold_out';
      const message = isSoldOut ? `${serverType} is sold out in ${location}` : refusal;
      byMessage.set(message, {
        reason: REASONS[cause] ?? 'CreateFailed',
        severity: isSoldOut ? 'warning' : severity,
        groups: [...(byMessage.get(message)?.groups ?? []), groupId],
        message,
        action: remedyFor(cause),
        retryAt: dateOf(state.clock, until),
      });
    }
  }
  yield* byMessage.values();
  if (!pool.registrations.isActive) return;
  yield {
    reason: 'NotJoining',
    severity: 'error',
    message: `${NOT_JOINING}, so only an occasional probe is bought until its user-data changes`,
    action: remedyFor('never_joined'),
    retryAt: dateOf(state.clock, pool.registrations.nextProbeAt),
  };
}

function* limitFindings(pool: PoolState, state: FleetState): Generator<Finding> {
  const { min, max, locations, replace } = pool.plan.pool;
  const machines = [...state.store.ofPool(pool.name)];
  if (getRemainingCapacity(pool, state.store) > 0) {
    const hasAddress = locations.some((each) => state.addresses.free(pool, each)?.length !== 0);
    if (hasAddress || pool.resolved.addresses?.problem) return;
    yield {
      reason: 'NoFreeAddress',
      severity: machines.length < min ? 'error' : 'warning',
      message: freeAddressesMessage(0, pool, locations.join(' or ')),
      action: RESERVE_MORE,
    };
  } else if (
    max > 0 &&
    !replace.when.includes('outdated') &&
    machines.some((each) => !pool.offeringOf(each.spec) && !(each.server && each.replacement))
  ) {
    yield {
      reason: 'OutdatedAtMax',
      severity: 'warning',
      message: `outdated servers count toward its max of ${max}, and keep it from growing`,
      action: 'Set replace.when: [outdated], or raise max',
    };
  } else if (max > min) {
    const action = 'Raise max if pods are pending';
    yield { reason: 'AtMax', severity: 'info', message: `it is at its max of ${max}`, action };
  }
}

function* listCostFindings(pool: PoolState, state: FleetState): Generator<Finding> {
  const { min, maxMonthlyCost } = pool.plan.pool;
  if (maxMonthlyCost === undefined || getRemainingCapacity(pool, state.store) <= 0) return;
  const open = openOfferings(pool, state);
  const refused = open.filter((offering) => countAffordable(pool, offering, state) <= 0);
  // While the cheapest fits, the pool can grow, and `explain` names the limit for a larger pod.
  if (open.length === 0 || refused.length < open.length) return;
  const isBelowMin = state.store.ofPool(pool.name).size < min;
  const cost = getCommittedCost(pool, state).toFixed(2);
  yield {
    reason: 'AtMaxMonthlyCost',
    severity: isBelowMin ? 'error' : 'info',
    message: `it costs ${cost} a month, and one more server would exceed its maxMonthlyCost of ${maxMonthlyCost}`,
    action: `${RAISE_COST_LIMIT}${isBelowMin ? `, or lower its min of ${min}` : ' if pods are pending'}`,
  };
}

function* replacementFindings(pool: PoolState, { store }: FleetState): Generator<Finding> {
  const nodes = [...store.ofPool(pool.name)]
    .filter((machine) => machine.server !== undefined)
    .filter((machine) => !findCandidate(machine, store));
  const due = nodes.filter(({ replacement }) => replacement);
  if (due.length === 0) return;
  const waiting = due.filter(({ replacement }) => replacement?.step === 'waiting');
  const next =
    waiting.find(({ replacement }) => replacement?.detail === NEXT_IN_TURN) ?? waiting[0];
  const done = `${nodes.length - due.length} of ${nodes.length} nodes are done, or need no replacement`;
  yield {
    reason: 'Rolling',
    severity: 'info',
    message: next
      ? `${done}. Next is ${next.name}, which waits ${next.replacement?.detail ?? ''}`
      : done,
    retryAt: next?.replacement?.retryAt,
  };
}
