// What `types` lists.
import { Catalog } from '../hetzner/catalog.ts';
import type { HetznerClient } from '../hetzner/client.ts';
import { MONTH, serverPrice } from '../hetzner/prices.ts';
import { hardwareOf, isSoldIn, resolvePool } from '../hetzner/resolve-pool.ts';
import type { Hardware } from '../pools/capacity.ts';
import { offeringsOf } from '../pools/offerings.ts';
import type { Pool } from '../pools/pool.ts';
import { PUBLISHED_TYPES } from '../pools/published-types.ts';
import { systemClock } from '../time/clock.ts';
import { findPublishedMismatch } from './check/published-names.ts';

/** One server type in one location. Stock and prices are absent without a token. */
export interface TypeRow extends Omit<Hardware, 'name'> {
  readonly pool?: string;
  readonly serverType: string;
  readonly location: string;
  /** Net. With the IPv4 address, except in a pool without `publicIPv4`. */
  readonly hourlyPrice?: number;
  readonly monthlyPrice?: number;
  /** What Hetzner announces. */
  readonly inStock?: boolean;
}

export interface TypeListing {
  readonly source: 'hetzner' | 'built-in';
  readonly currency?: string;
  readonly types: readonly TypeRow[];
  /** For each pool that can buy nothing, the cause. */
  readonly errors: readonly string[];
}

function createRow(type: Hardware, location: string, pool?: Pool): TypeRow {
  const { name, architecture, cpuType, cores, memoryGb, diskGb } = type;
  const size = { architecture, cpuType, cores, memoryGb, diskGb };
  return { pool: pool?.name, serverType: name, location, ...size };
}

/** From the built-in table. With `pools`, only what they may buy. */
export function listBuiltInTypes(pools?: readonly Pool[]): TypeListing {
  const types = pools?.flatMap((pool) =>
    offeringsOf(pool).flatMap(({ serverType, location }) => {
      const type = PUBLISHED_TYPES.find(({ name }) => name === serverType);
      return type?.locations.includes(location) && pool.image[type.architecture]
        ? createRow(type, location, pool)
        : [];
    }),
  );
  const errors = pools
    ?.filter(({ name }) => !types?.some(({ pool }) => pool === name))
    .map((pool) => {
      const cause = findPublishedMismatch(pool) ?? 'the built-in table has nothing that it can buy';
      return `pool ${pool.name}: ${cause}`;
    });
  const listAll = (): TypeRow[] =>
    PUBLISHED_TYPES.flatMap((type) => type.locations.map((each) => createRow(type, each)));
  return { source: 'built-in', types: types ?? listAll(), errors: errors ?? [] };
}

/** From Hetzner's catalog. With `pools`, only what they may buy, most preferred first. */
export async function listLiveTypes(
  client: HetznerClient,
  pools?: readonly Pool[],
): Promise<TypeListing> {
  const catalog = new Catalog(client, systemClock);
  await catalog.update(pools ?? []).finally(() => client.close());
  const now = systemClock.now();
  const addPrices = (row: TypeRow, inStock: boolean, ipv4: boolean): TypeRow => ({
    ...row,
    hourlyPrice: roundPrice(serverPrice(catalog, { ...row, ipv4 })),
    monthlyPrice: roundPrice(serverPrice(catalog, { ...row, ipv4 }, MONTH)),
    inStock,
  });

  const errors: string[] = [];
  const listPoolRows = (pool: Pool): TypeRow[] => {
    const { offerings, problems } = resolvePool(pool, catalog, now);
    const rows = offerings.flatMap(({ hardware, location, fault, flagged }) =>
      hardware && !fault
        ? addPrices(createRow(hardware, location, pool), !flagged, pool.publicIPv4)
        : [],
    );
    if (rows.length === 0) errors.push(...problems.map((each) => `pool ${pool.name}: ${each}`));
    return rows;
  };
  const types =
    pools?.flatMap(listPoolRows) ??
    (catalog.serverTypes.value ?? []).flatMap((type) =>
      type.locations
        .filter(({ name }) => isSoldIn(type, name, now))
        .map(({ name, available }) =>
          addPrices(createRow(hardwareOf(type), name), available, true),
        ),
    );
  return { source: 'hetzner', currency: catalog.pricing.value?.currency, types, errors };
}

/** Removes the floating-point error of adding the IPv4's price. */
function roundPrice(price: number | undefined): number | undefined {
  return price === undefined ? undefined : Number(price.toFixed(4));
}
