import type { FleetReport, ServerReport } from '../fleet/status/report.ts';
import { HOUR } from '../time/clock.ts';

/** Adds up what Hetzner bills for the servers, from one scrape to the next. */
export class SpendMeter {
  readonly #totals = new Map<string, number>();
  #previous?: { readonly at: number; readonly serverIds: ReadonlySet<number> };

  /** Returns the total of each pool. Time as a standby adds nothing, since the leader counts it. */
  record(report: FleetReport | undefined, now: number): ReadonlyMap<string, number> {
    const previous = this.#previous;
    const { pools = [], strayServers = [], active = false } = report ?? {};
    const servers = [...pools.flatMap((pool) => pool.servers), ...strayServers];
    this.#previous = active
      ? { at: now, serverIds: new Set(servers.map(({ id }) => id)) }
      : undefined;
    for (const { name } of pools) this.#totals.getOrInsert(name, 0);
    if (!active || !previous) return this.#totals;
    for (const server of servers) {
      // A new server can appear after its first hour has begun. An adopted one is far older.
      const isNew = !previous.serverIds.has(server.id) && now - server.createdAt < HOUR;
      const charge = getCharge(server, isNew ? server.createdAt : previous.at, now);
      this.#totals.set(server.pool, (this.#totals.get(server.pool) ?? 0) + Math.max(0, charge));
    }
    return this.#totals;
  }
}

/** Hetzner bills each started hour, up to the monthly price in each calendar month. */
function getCharge(server: ServerReport, from: number, to: number): number {
  const { createdAt, hourlyCost = 0, monthlyCost = 0 } = server;
  const date = new Date(to);
  const monthStart = Date.UTC(date.getUTCFullYear(), date.getUTCMonth());
  const getMonthToDate = (time: number): number => {
    const hourCount = Math.ceil((time - Math.max(createdAt, monthStart)) / HOUR);
    return Math.min(Math.max(0, hourCount) * hourlyCost, monthlyCost);
  };
  return getMonthToDate(to) - getMonthToDate(from);
}
