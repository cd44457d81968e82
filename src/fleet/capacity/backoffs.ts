import { quotaStops } from '../../hetzner/quotas.ts';
import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import { poolOfGroup, type Offering } from '../../pools/offerings.ts';
import type { Clock } from '../../time/clock.ts';
import { backoffDelay, type Backoff } from '../../time/retry.ts';
import { BACKOFFS } from '../durations.ts';
import type { Failure, FailureCause } from './failure.ts';

const BACKOFF_BY_CAUSE: Partial<Record<FailureCause, Backoff>> = {
  sold_out: BACKOFFS.soldOut,
  quota: BACKOFFS.refused,
  config: BACKOFFS.refused,
  placement_group_full: BACKOFFS.refused,
  start_failed: BACKOFFS.startFailed,
};

interface Entry {
  readonly offering: ResolvedOffering;
  readonly failure: Failure;
  /** How many times in a row the offering has been backed off for this cause. */
  readonly rounds: number;
  readonly until: number;
}

/** Recent failures. Each closes the offerings that it affects, which open again by themselves. */
export class Backoffs {
  readonly #entries = new Map<string, Entry>();
  private readonly clock: Clock;
  private readonly onChange: () => void;

  constructor(clock: Clock, onChange: () => void) {
    this.clock = clock;
    this.onChange = onChange;
  }

  /** `until` is when the backoff ends. */
  affecting(offering: ResolvedOffering): (Failure & { until: number })[] {
    const now = this.clock.monotonic();
    return [...this.#entries.values()]
      .filter((entry) => entry.until > now && affects(entry, offering))
      .map(({ failure, until }) => ({ ...failure, until }));
  }

  note(offering: ResolvedOffering, failure: Failure): void {
    const key = `${offering.groupId} ${failure.cause}`;
    const { rounds = 0, until = -Infinity } = this.#entries.get(key) ?? {};
    const now = this.clock.monotonic();
    // Creates that were in flight together are one round.
    if (until > now) return;
    const delay = backoffDelay(BACKOFF_BY_CAUSE[failure.cause] ?? BACKOFFS.passing, rounds + 1);
    this.#entries.set(key, { offering, failure, rounds: rounds + 1, until: now + delay });
    this.onChange();
  }

  /** A server of this offering has started, so its next backoff is a short one again. */
  noteStarted({ groupId }: Offering): void {
    const now = this.clock.monotonic();
    this.#forget(({ offering, until }) => offering.groupId === groupId && until <= now);
  }

  /** Hetzner has announced new stock. */
  noteRestock(restocked: Offering): void {
    this.#forget(
      ({ offering, failure }) => failure.cause === 'sold_out' && isSameStock(offering, restocked),
    );
  }

  /** An edited config or a new token may be the cure for anything but a lack of stock. */
  forgetAllButStock(): void {
    this.#forget(({ failure }) => failure.cause !== 'sold_out');
  }

  #forget(isOver: (entry: Entry) => boolean): void {
    const keys = [...this.#entries].filter(([, entry]) => isOver(entry)).map(([key]) => key);
    for (const key of keys) this.#entries.delete(key);
    if (keys.length > 0) this.onChange();
  }
}

function affects({ offering: failed, failure }: Entry, other: ResolvedOffering): boolean {
  const { cause, code, quotas } = failure;
  if (cause === 'quota') return quotaStops(quotas, failed, other);
  if (cause === 'token' || cause === 'join_token' || cause === 'placement_group_full') {
    return poolOfGroup(failed.groupId) === poolOfGroup(other.groupId);
  }
  // A placement error can come from one pool's placement group, and says nothing of other pools.
  const isStockOut = cause === 'sold_out' && code !== 'placement_error';
  return isSameStock(failed, other) && (isStockOut || failed.groupId === other.groupId);
}

function isSameStock(a: Offering, b: Offering): boolean {
  return a.serverType === b.serverType && a.location === b.location;
}
