// A server keeps the price at which it was ordered. The API reports only the list price for a new
// order, so the server's `created` time is the only evidence of a different one.
import { HOUR } from '../time/clock.ts';
import type { Server } from './schemas.ts';

interface PriceChange {
  /** The first day on which new orders had the new price. */
  readonly date: string;
  readonly direction: 'increase' | 'decrease';
  readonly serverTypes: RegExp;
  /** Default: all locations. */
  readonly locations?: readonly string[];
  readonly source: string;
}

const PRICE_RECORDS = 'github.com/mixxor/eu-cloud-prices and github.com/robhunter/agentdeals';

/** The changes that applied to new orders and rescales only. */
const PRICE_CHANGES: readonly PriceChange[] = [
  // cx and cax by 30 to 38%, cpx and ccx by 113 to 175%.
  {
    date: '2026-06-15',
    direction: 'increase',
    serverTypes: /^(cx|cax|cpx|ccx)\d/,
    source: PRICE_RECORDS,
  },
  // By about 15%, which leaves these prices above those before 2026-06-15.
  {
    date: '2026-11-10',
    direction: 'decrease',
    serverTypes: /^(cpx|ccx)\d/,
    locations: ['hel1'],
    source: PRICE_RECORDS,
  },
];

/** Follows a count of servers. */
export const LOWER_PRICE_NOTE =
  'may be billed less than the list price, having been ordered before a price increase. ' +
  'Deleting a server ends its old price, so a roll rebuilds it where it can';

/**
 * Whether the server may be billed less than the list price of its type and location.
 * It may not be: a rescale ends the old price, and does not change `created`.
 */
export function mayHaveLowerPrice(
  server: Pick<Server, 'created' | 'location'> & { server_type: { name: string } },
): boolean {
  return PRICE_CHANGES.some(
    ({ date, direction, serverTypes, locations }) =>
      direction === 'increase' &&
      // The time of day is unknown, so an order on the day itself may have the old price.
      server.created < Date.parse(date) + 24 * HOUR &&
      serverTypes.test(server.server_type.name) &&
      (locations?.includes(server.location.name) ?? true),
  );
}
