// What Hetzner sells, in the shape of its replies.
import { HOUR } from '../time/clock.ts';
import { getHourlyPrice } from './billing.ts';
import { LOCATIONS, type Location, type ServerType } from './catalog.ts';
import type { Image } from './project.ts';

const VAT = 19;
const IPV4_MONTHLY = 0.5;
const RETIREMENT_NOTICE = 90 * 24 * HOUR;
export const INCLUDED_TRAFFIC = 20 * 2 ** 40;

export const timestamp = (ms: number): string => `${new Date(ms).toISOString().slice(0, 19)}Z`;

const money = (net: number): object => ({
  net: net.toFixed(10),
  gross: (net * (1 + VAT / 100)).toFixed(10),
});

// Formatting prices would otherwise be most of the cost of listing servers.
const prices = new Map<string, object>();

export function priceAt(location: Location, monthly: number): object {
  const key = `${location.name} ${monthly}`;
  const price = prices.get(key) ?? {
    location: location.name,
    price_hourly: money(getHourlyPrice(monthly)),
    price_monthly: money(monthly),
    included_traffic: INCLUDED_TRAFFIC,
    price_per_tb_traffic: money(1),
  };
  prices.set(key, price);
  return price;
}

const pricesOf = (type: ServerType): object[] =>
  type.offerings.map(({ location, monthlyPrice }) => priceAt(location, monthlyPrice));

export function wireServerType(type: ServerType): object {
  const { id, name, architecture, cores, memory, disk } = type;
  return {
    id,
    name,
    description: name.toUpperCase(),
    architecture,
    cores,
    memory,
    disk,
    storage_type: 'local',
    cpu_type: type.isDedicated ? 'dedicated' : 'shared',
    deprecation: null,
    prices: pricesOf(type),
    locations: type.offerings.map(({ location, announced, retiresAt }) => ({
      id: location.id,
      name: location.name,
      available: announced,
      recommended: announced && retiresAt === undefined,
      deprecation:
        retiresAt === undefined
          ? null
          : {
              announced: timestamp(retiresAt - RETIREMENT_NOTICE),
              unavailable_after: timestamp(retiresAt),
            },
    })),
  };
}

export const imageType = (image: Image): string => (image.name === null ? 'snapshot' : 'system');

export function wireImage(image: Image): object {
  const { id, name, description, status, architecture, labels } = image;
  const [, flavor = 'unknown', version = null] = /^(ubuntu|debian)-(.*)/.exec(name ?? '') ?? [];
  return {
    id,
    name,
    description,
    status,
    architecture,
    labels,
    type: imageType(image),
    created: timestamp(image.created),
    disk_size: image.diskSize,
    image_size: name === null ? 1.2 : null,
    os_flavor: flavor,
    os_version: version,
    created_from: null,
    bound_to: null,
    deleted: null,
    protection: { delete: false },
  };
}

export function wirePricing(types: readonly ServerType[]): object {
  return {
    currency: 'EUR',
    vat_rate: VAT.toFixed(2),
    primary_ips: [
      { type: 'ipv4', prices: LOCATIONS.map((location) => priceAt(location, IPV4_MONTHLY)) },
    ],
    server_types: types.map((type) => ({ id: type.id, name: type.name, prices: pricesOf(type) })),
    load_balancer_types: [],
    floating_ips: [],
    floating_ip: { price_monthly: money(3) },
    image: { price_per_gb_month: money(0.011) },
    volume: { price_per_gb_month: money(0.044) },
    server_backup: { percentage: '20.00' },
  };
}
