import { isOutOfResources } from '../fleet/capacity/failure.ts';
import { DURATIONS } from '../fleet/durations.ts';
import { isBooting, type Machine } from '../fleet/state/machine.ts';
import { poolOfGroup, type Offering } from '../pools/offerings.ts';
import type { Clock } from '../time/clock.ts';
import type { Leadership, Session } from './leadership.ts';

interface Group {
  readonly machines: readonly Machine[];
  readonly isOpen: boolean;
  /** Absent for the group of older shapes. */
  readonly offering?: Offering;
}

/** A call that concerned a machine, as a member of that group. */
interface GroupCall {
  readonly session: Session;
  readonly groupId: string;
}

/**
 * What the autoscaler knows of the machines that are on their way. It buys again those that it does
 * not count. Tested in versions.test.ts, autoscaler-failures.test.ts and autoscaler-stock.test.ts.
 */
export class ScaleUps {
  readonly #requests = new WeakMap<Machine, GroupCall>();
  readonly #listings = new WeakMap<Machine, GroupCall>();
  readonly #reported = new WeakSet<Machine>();
  /** By group id: when the autoscaler gave up on its scale-up, unless it has asked again since. */
  readonly #abandonedAt = new Map<string, number>();
  private readonly clock: Clock;
  private readonly leadership: Leadership;
  private readonly onChange: (pool: string) => void;

  constructor(clock: Clock, leadership: Leadership, onChange: (pool: string) => void) {
    this.clock = clock;
    this.leadership = leadership;
    this.onChange = onChange;
  }

  noteRequested(machines: readonly Machine[], session: Session, groupId: string): void {
    for (const machine of machines) this.#requests.set(machine, { session, groupId });
    this.#abandonedAt.delete(groupId);
    this.onChange(poolOfGroup(groupId));
  }

  /** These machines are in a reply to NodeGroupNodes. */
  noteListed(machines: readonly Machine[], session: Session, groupId: string): void {
    const call = { session, groupId };
    for (const machine of machines) {
      // A call from grpcurl must not replace the autoscaler's.
      if (session.isLeading || !this.#listings.get(machine)?.session.isLeading)
        this.#listings.set(machine, call);
    }
  }

  /** The autoscaler has given up on the scale-up of these machines' group. */
  noteAbandoned(machines: readonly Machine[], groupId: string): void {
    for (const machine of machines) this.#requests.delete(machine);
    this.#abandonedAt.set(groupId, this.clock.monotonic());
    this.onChange(poolOfGroup(groupId));
  }

  /** The groups that the autoscaler may still be leaving alone. It does not tell us for how long. */
  backedOffGroups(): string[] {
    const since = this.clock.monotonic() - DURATIONS.autoscalerBackoff;
    return [...this.#abandonedAt].flatMap(([groupId, at]) => (at > since ? groupId : []));
  }

  /** A new autoscaler process remembers no backoff. */
  forgetBackoffs(): void {
    this.#abandonedAt.clear();
  }

  /**
   * Whether the leader counts a booting machine (`GetUpcomingNodes`). Up to 1.35 it counts a group's
   * whole target size. 1.36 counts only its own scale-ups, which it forgets when it restarts. 1.37
   * also counts the instances in its last NodeGroupNodes reply, which can be 2 minutes old.
   */
  isCounted(machine: Machine, groupId: string): boolean {
    const isCurrent = (call?: GroupCall): boolean =>
      call?.groupId === groupId && call.session.isLeading;
    const version = this.leadership.leaderVersion;
    if (version === '<=1.34' || isCurrent(this.#requests.get(machine))) return true;
    return version === '>=1.37' && isCurrent(this.#listings.get(machine));
  }

  /** Whether the autoscaler is shown this machine's failure, and so is to delete the instance. */
  isReported(machine: Machine): boolean {
    return this.#reported.has(machine);
  }

  noteReported(machines: readonly Machine[]): void {
    for (const machine of machines) this.#reported.add(machine);
  }

  /**
   * Which of one pool's failed machines are shown as instance errors, and which just disappear.
   * An instance error backs the whole group off (`handleInstanceCreationErrors`, all versions), and
   * 1.36 then stops counting its booting servers. After a machine has disappeared, the autoscaler
   * asks the next group that shows headroom.
   */
  judgeFailures(groups: readonly Group[], now: number): Record<'report' | 'drop', Machine[]> {
    const [report, drop]: [Machine[], Machine[]] = [[], []];
    for (const group of groups) {
      const booting = group.machines.filter((machine) => isBooting(machine, now));
      const hasFallback = groups.some((other) => other !== group && other.isOpen);
      for (const machine of group.machines) {
        const { phase } = machine;
        if (phase.name !== 'failed') continue;
        if (this.isReported(machine)) {
          if (now - phase.since > DURATIONS.failedInstance) drop.push(machine);
        } else if (booting.some(({ server }) => server) || !group.offering) drop.push(machine);
        // With a create still in flight, the group may yet get a booting server.
        else if (booting.length === 0) {
          (hasFallback && isOutOfResources(phase.failure) ? drop : report).push(machine);
        }
      }
    }
    return { report, drop };
  }
}
