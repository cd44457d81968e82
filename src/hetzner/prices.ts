import { GIBIBYTE, type Resources } from '../pools/capacity.ts';
import { HOUR, SECOND } from '../time/clock.ts';
import type { Catalog } from './catalog.ts';
import type { Server, ServerType } from './schemas.ts';

const HOURS_PER_MONTH = 730;
export const MONTH = HOURS_PER_MONTH * HOUR;

type Price = ServerType['prices'][number];

export interface Purchase {
  readonly serverType: string;
  readonly location: string;
  readonly ipv4: boolean;
}

export function purchaseOf({ server_type, location, public_net }: Server): Purchase {
  return { serverType: server_type.name, location: location.name, ipv4: Boolean(public_net.ipv4) };
}

/** Every started hour is billed, up to the monthly price. */
function billed(price: Price, duration: number): number {
  const hours = Math.ceil((Math.round(duration / SECOND) * SECOND) / HOUR);
  const lastMonth = Math.min((hours % HOURS_PER_MONTH) * price.price_hourly, price.price_monthly);
  return Math.floor(hours / HOURS_PER_MONTH) * price.price_monthly + lastMonth;
}

/** Net, in the project's currency. Undefined when Hetzner gives no price. */
export function serverPrice(
  catalog: Catalog,
  { serverType, location, ipv4 }: Purchase,
  duration = HOUR,
): number | undefined {
  const here = (prices: Price[] | undefined): Price | undefined =>
    prices?.find((price) => price.location === location);
  const server = here(catalog.serverType(serverType)?.prices);
  const address = here(catalog.pricing.value?.primary_ips.find((ip) => ip.type === 'ipv4')?.prices);
  return server && billed(server, duration) + (ipv4 && address ? billed(address, duration) : 0);
}

/**
 * Hetzner sells no cores or memory alone. A pod pays the lowest rate of any type, with half of a
 * type's price put on each, so it never costs more than a server that it fits on.
 */
export function podPrice(catalog: Catalog, requests: Resources, duration: number): number {
  const lowestRate = (units: (type: ServerType) => number): number => {
    const rates = (catalog.serverTypes.value ?? []).flatMap((type) =>
      type.prices.map((price) => billed(price, duration) / 2 / units(type)),
    );
    return rates.length > 0 ? Math.min(...rates) : 0;
  };
  return (
    (requests.cpu / 1000) * lowestRate((type) => type.cores) +
    (requests.memory / GIBIBYTE) * lowestRate((type) => type.memory)
  );
}
