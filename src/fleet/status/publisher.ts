import { createHash } from 'node:crypto';
import type { Logger } from 'pino';
import type { StatusWriter } from '../../kubernetes/contract.ts';
import { MINUTE } from '../../time/clock.ts';
import { DURATIONS } from '../durations.ts';
import type { Fleet } from '../fleet.ts';
import { keyOf, lineOf, type Condition } from './condition.ts';
import { LONGEST_MESSAGE, formatPublished } from './published.ts';

const EVENTS_PER_ROUND = 20;
const MOST_WAITING = 500;

/** Writes the leader's conditions to Kubernetes, behind the calls: as Events, and in one ConfigMap. */
export class Publisher {
  #current: readonly Condition[] = [];
  readonly #unsent = new Map<string, Condition>();
  #written?: { readonly content: string; readonly at: number };
  readonly #failures = new Map<string, { at: number; warnedAt: number }>();
  private readonly fleet: Fleet;
  private readonly kubernetes: StatusWriter;
  private readonly isActive: () => boolean;
  private readonly log: Logger;

  constructor(fleet: Fleet, kubernetes: StatusWriter, isActive: () => boolean, log: Logger) {
    this.fleet = fleet;
    this.kubernetes = kubernetes;
    this.isActive = isActive;
    this.log = log;
  }

  /** `due` are those that have just begun, or are to be recalled. */
  update(all: readonly Condition[], due: readonly Condition[]): void {
    this.#current = all;
    // Another replica may write meanwhile, so a new leader writes all that holds.
    if (!this.isActive()) return void (this.#written = undefined);
    const isNewLeader = !this.#written;
    this.#written ??= { content: '', at: -Infinity };
    for (const condition of isNewLeader ? all : due) {
      if (this.#unsent.size < MOST_WAITING) this.#unsent.set(keyOf(condition), condition);
    }
    this.#try('write the status ConfigMap', () => this.#writeConfigMap());
    this.#try('record Events', () => this.#recordEvents());
  }

  #try(doing: string, work: () => Promise<void>): void {
    const { clock } = this.fleet.state;
    const { at = -Infinity, warnedAt = -Infinity } = this.#failures.get(doing) ?? {};
    if (clock.monotonic() - at < DURATIONS.pauseAfterFailure) return;
    void this.fleet.tasks.run(doing, () =>
      work().catch((error: unknown) => {
        const now = clock.monotonic();
        const isDue = now - warnedAt >= DURATIONS.conditionReminder;
        this.#failures.set(doing, { at: now, warnedAt: isDue ? now : warnedAt });
        if (isDue)
          this.log.warn(`Cannot ${doing}. Scaling is not affected. ${(error as Error).message}`);
      }),
    );
  }

  async #writeConfigMap(): Promise<void> {
    const { clock, store } = this.fleet.state;
    while (this.#written && this.isActive()) {
      const conditions = this.#current;
      // A date that is worked out from an interval can differ by a moment each time.
      const content = JSON.stringify(
        conditions.map((each) => [
          keyOf(each),
          each.severity,
          Math.round((each.retryAt ?? 0) / MINUTE),
        ]),
      );
      const isRecent = clock.monotonic() - this.#written.at < DURATIONS.statusHeartbeat;
      if (content === this.#written.content && isRecent) return;
      await this.kubernetes.writeStatus(
        store.owner.cluster,
        formatPublished(conditions, clock.now()),
      );
      this.#written = { content, at: clock.monotonic() };
      await clock.sleep(DURATIONS.statusInterval);
    }
  }

  async #recordEvents(): Promise<void> {
    const { nodeOf, store } = this.fleet.state;
    let sent = 0;
    for (const [key, condition] of this.#unsent) {
      if (sent++ === EVENTS_PER_ROUND || !this.isActive()) return;
      this.#unsent.delete(key);
      const server = store.named(condition.server ?? '')?.server;
      await this.kubernetes.recordCondition(store.owner.cluster, server && nodeOf(server)?.name, {
        id: createHash('sha256').update(key).digest('hex').slice(0, 16),
        type: condition.severity === 'info' ? 'Normal' : 'Warning',
        reason: condition.reason,
        message: withRetry(condition),
      });
    }
  }
}

function withRetry(condition: Condition): string {
  const { retryAt } = condition;
  const retry = retryAt === undefined ? '' : ` (next try at ${new Date(retryAt).toISOString()})`;
  return lineOf(condition).slice(0, LONGEST_MESSAGE - retry.length) + retry;
}
