import type { HetznerClient } from '../hetzner/client.ts';
import type { Server } from '../hetzner/schemas.ts';
import { SECOND, type Clock } from '../time/clock.ts';
import { retry } from '../time/retry.ts';

const MAX_LISTINGS = 5;

class UnsteadyListing extends Error {}

/** Oldest first. A listing that shifted between pages may have skipped a server, and is repeated. */
export function listAllServers(
  client: HetznerClient,
  clock: Clock,
  selector: string,
): Promise<Server[]> {
  return retry(
    async () => {
      const { items, steady } = await client.listServers(selector);
      if (steady) return items.reverse();
      throw new UnsteadyListing(
        'The list of servers changed during every attempt to read it. Stop the autoscaler, and try again.',
      );
    },
    {
      clock,
      backoff: { first: SECOND, longest: SECOND },
      shouldRetry: (error, failures) => error instanceof UnsteadyListing && failures < MAX_LISTINGS,
    },
  );
}
