import type { Server } from '../../hetzner/schemas.ts';
import type { Context } from '../context.ts';
import { DURATIONS } from '../durations.ts';
import { unadoptedSelector } from '../stored-labels.ts';

const POOLS_PER_SELECTOR = 100;
const SERVERS_PER_PAGE = 50;

/** The in-tree provider's servers that match a pool. They are billed, so they are reported. */
export class UnadoptedServers {
  #found: readonly Server[] = [];
  #dueAt = -Infinity;
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
  }

  all(): Server[] {
    return this.#found.filter(({ id }) => !this.context.store.withId(id));
  }

  async listIfDue(): Promise<void> {
    const { client, clock, pools } = this.context;
    if (clock.monotonic() < this.#dueAt) return;
    const names = [...pools.byName.keys()];
    const found = [];
    for (let start = 0; start < names.length; start += POOLS_PER_SELECTOR) {
      const selector = unadoptedSelector(names.slice(start, start + POOLS_PER_SELECTOR));
      found.push(...(await client.listServers(selector)).items);
    }
    this.#found = found;
    // Another cluster's in-tree servers can match for ever, so many pages are read less often.
    const pages = Math.max(1, found.length / SERVERS_PER_PAGE);
    this.#dueAt = clock.monotonic() + DURATIONS.unadoptedListing * pages;
  }
}
