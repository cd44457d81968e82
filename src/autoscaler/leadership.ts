import { DURATIONS } from '../fleet/durations.ts';
import type { Requester } from '../fleet/state/machine.ts';
import type { AutoscalingOptions } from '../pools/pool.ts';
import type { Clock } from '../time/clock.ts';
import { ListedLimits } from './listed-limits.ts';
import type { AutoscalerVersion } from './version.ts';

/** A caller's unbroken run of calls on one connection. */
export class Session implements Requester {
  /** Only an autoscaler calls Refresh. Until then, the caller may be a person with grpcurl. */
  isAutoscaler = false;
  /** A new autoscaler process asks for the groups before its first Refresh. One that reconnects does not. */
  isNewProcess = false;
  /** The autoscaler's own flags, as its last GetOptions request gave them. */
  flags: AutoscalingOptions = {};
  readonly listedLimits = new ListedLimits();
  version: AutoscalerVersion = '1.35-1.36';
  #lastCallAt: number;
  #hasEnded = false;
  private readonly clock: Clock;

  constructor(clock: Clock) {
    this.clock = clock;
    this.#lastCallAt = clock.monotonic();
  }

  get isLive(): boolean {
    return (
      !this.#hasEnded && this.clock.monotonic() - this.#lastCallAt < DURATIONS.silentAutoscaler
    );
  }

  get isLeading(): boolean {
    return this.isAutoscaler && this.isLive;
  }

  /** An autoscaler's orders end with it, as its successor decides anew. A person's are carried out. */
  isRequestActive(): boolean {
    return !this.isAutoscaler || this.isLive;
  }

  noteCall(): void {
    this.#lastCallAt = this.clock.monotonic();
  }

  end(): void {
    this.#hasEnded = true;
  }
}

/**
 * Whether this is the leader's provider, with no election of our own. Only the leading autoscaler
 * calls, it keeps one connection for life, and it exits before its lease ends when it loses it.
 */
export class Leadership {
  #autoscalers: Session[] = [];
  #lastLedAt = -Infinity;
  private readonly clock: Clock;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  get isLeading(): boolean {
    return this.#autoscalers.some((session) => session.isLeading);
  }

  /** Of the autoscaler that last called Refresh, if one leads. */
  get leaderVersion(): AutoscalerVersion | undefined {
    return this.#autoscalers.findLast((session) => session.isLeading)?.version;
  }

  /** Whether it leads, or did until a moment ago. */
  get isLastLeader(): boolean {
    return this.isLeading || this.clock.monotonic() - this.#lastLedAt < DURATIONS.lastLeader;
  }

  noteRefresh(session: Session): void {
    session.isAutoscaler = true;
    session.listedLimits.clear();
    const others = this.#autoscalers.filter((other) => other !== session && other.isLive);
    this.#autoscalers = [...others, session];
  }

  end(session: Session): void {
    if (session.isLeading) this.#lastLedAt = this.clock.monotonic();
    session.end();
  }
}
