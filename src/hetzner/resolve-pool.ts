import { nearMiss } from '../config/issues.ts';
import { redactSecrets } from '../config/secrets.ts';
import type { Hardware } from '../pools/capacity.ts';
import { offeringsOf, type Offering } from '../pools/offerings.ts';
import { AUTO_PLACEMENT, CPU_TYPES, type Pool } from '../pools/pool.ts';
import { describeNoMatch, meetsRequirements } from '../pools/requirements.ts';
import type { Catalog } from './catalog.ts';
import { resolveAddresses, type PoolAddresses } from './primary-ips.ts';
import { MONTH, serverPrice } from './prices.ts';
import { quotaUseOf, type QuotaUse } from './quotas.ts';
import { findNamed, newestImage } from './references.ts';
import type { Image, Named, Server, ServerType } from './schemas.ts';

export interface ResolvedOffering extends Offering {
  readonly hardware?: Hardware;
  readonly image?: Image;
  readonly quotaUse?: QuotaUse;
  /** Of one server of the pool: net, with its IPv4 address. */
  readonly monthlyPrice?: number;
  /** Hetzner announces that it is sold out. Only a hint. */
  readonly flagged: boolean;
  /** Why it cannot be bought at all. `not-sold` is normal in a list; the others are mistakes. */
  readonly fault?: { readonly kind: 'unknown' | 'not-sold' | 'image'; readonly message: string };
}

export interface ResolvedPool {
  /** Why the pool cannot grow. Empty when it can. */
  readonly problems: readonly string[];
  /** Retirement dates, and the faults of offerings that the pool can do without. */
  readonly warnings: readonly string[];
  readonly offerings: readonly ResolvedOffering[];
  readonly network?: number;
  readonly firewalls: readonly number[];
  /** False while one of the pool's firewalls cannot be found, and is missing from `firewalls`. */
  readonly hasAllFirewalls: boolean;
  readonly sshKeys: readonly number[];
  /** The id of a named group. */
  readonly placementGroup?: number;
  /** Present when the pool has `primaryIPs`. */
  readonly addresses?: PoolAddresses;
}

export function hardwareOf(type: Server['server_type']): Hardware {
  const { name, architecture, cores, memory, disk } = type;
  const cpuType = CPU_TYPES.find((each) => each === type.cpu_type);
  return { name, architecture, cpuType, cores, memoryGb: memory, diskGb: disk };
}

/** Whether it can be ordered there when it is in stock. */
export function isSoldIn({ locations }: ServerType, location: string, now: number): boolean {
  return locations.some(
    ({ name, deprecation }) =>
      name === location && now < (deprecation?.unavailable_after ?? Infinity),
  );
}

/** Turns a pool's names into ids from what the catalog holds. It sends no request. */
export function resolvePool(pool: Pool, catalog: Catalog, now: number): ResolvedPool {
  const problems: string[] = [];
  const lookUp = <T extends Named>(what: string, all: T[] | undefined, name?: string): T[] => {
    if (name === undefined) return [];
    const found = findNamed(all ?? [], name);
    if (!found)
      problems.push(
        missing(
          what,
          name,
          all?.map((item) => item.name),
        ),
      );
    return found ? [found] : [];
  };
  const idsOf = (what: string, all: Named[] | undefined, names: readonly string[]): number[] => [
    ...new Set(names.flatMap((name) => lookUp(what, all, name)).map(({ id }) => id)),
  ];

  const [network] = lookUp('network', catalog.networks.value, pool.network);
  const subnets = network?.subnets.flatMap((subnet) => subnet.ip_range ?? []) ?? [];
  if (network && pool.subnet && !subnets.includes(pool.subnet)) {
    const has = subnets.join(', ') || 'none';
    problems.push(`network "${network.name}" has no subnet ${pool.subnet}. It has: ${has}`);
  }
  const groupName = pool.placementGroup === AUTO_PLACEMENT ? undefined : pool.placementGroup;
  const [placementGroup] = lookUp('placement group', catalog.placementGroups.value, groupName);
  const firewalls = idsOf('firewall', catalog.firewalls.value, pool.firewalls);
  const sshKeys = idsOf('SSH key', catalog.sshKeys.value, pool.sshKeys);

  const offerings = resolveOfferings(pool, catalog, now);
  const faults = new Set(listFaults(pool, offerings, catalog, now));
  // A pool by requirement moves on to another type without an edit.
  const warnings = pool.requirements
    ? []
    : offerings.flatMap((offering) => retirementWarning(offering, catalog));
  (offerings.every(({ fault }) => fault) ? problems : warnings).push(...faults);

  const addresses = resolveAddresses(pool, catalog);
  if (addresses?.problem) problems.push(addresses.problem);
  warnings.push(...(addresses?.refused.map(({ reason }) => reason) ?? []));

  return {
    problems,
    warnings,
    offerings,
    network: network?.id,
    firewalls,
    hasAllFirewalls: pool.firewalls.every((name) => findNamed(catalog.firewalls.value ?? [], name)),
    sshKeys,
    placementGroup: placementGroup?.id,
    addresses,
  };
}

/**
 * Most preferred first. A pool by requirement also has the offerings that are not sold, so that no
 * change in the catalog outdates a server.
 */
function resolveOfferings(pool: Pool, catalog: Catalog, now: number): ResolvedOffering[] {
  const types = [...(catalog.serverTypes.value ?? []), ...catalog.listDelistedTypes()];
  const offerings = offeringsOf(pool, types.map(hardwareOf)).map((offering) => ({
    ...resolve(offering, pool, catalog, now),
    monthlyPrice: serverPrice(catalog, { ...offering, ipv4: pool.publicIPv4 }, MONTH),
  }));
  if (pool.pick === 'first' && !pool.requirements) return offerings;
  // So that `min`, which asks no expander, is filled with the cheapest too.
  const getPrice = ({ monthlyPrice }: ResolvedOffering): number => monthlyPrice ?? Number.MAX_VALUE;
  const byPrice = offerings.toSorted((a, b) => getPrice(a) - getPrice(b));
  if (pool.pick === 'cheapest') return byPrice;
  // Requirements give the types no order, and `first` still follows the order of the locations.
  const typeNames = byPrice.map(({ serverType }) => serverType);
  return offerings.sort(
    (a, b) => typeNames.indexOf(a.serverType) - typeNames.indexOf(b.serverType),
  );
}

function listFaults(
  { requirements, locations }: Pool,
  offerings: readonly ResolvedOffering[],
  catalog: Catalog,
  now: number,
): string[] {
  const faults = offerings.flatMap(({ fault }) => fault ?? []);
  if (!requirements) return faults.map(({ message }) => message);
  const types = catalog.serverTypes.value;
  if (!types) return ['the server types could not be looked up yet'];
  const mistakes = faults.filter(({ kind }) => kind !== 'not-sold').map(({ message }) => message);
  const knownLocations = listLocationNames(types);
  const unusable = locations.filter(
    (name) => !offerings.some(({ location, fault }) => location === name && !fault),
  );
  return mistakes.concat(
    unusable.flatMap((location) => {
      if (!knownLocations.includes(location)) return missing('location', location, knownLocations);
      const soldTypes = types.filter((type) => isSoldIn(type, location, now)).map(hardwareOf);
      const matching = soldTypes
        .filter((type) => meetsRequirements(type, requirements))
        .map(nameOf);
      if (matching.length === 0) return describeNoMatch(requirements, [location], soldTypes);
      return offerings.flatMap((each) =>
        each.location === location && matching.includes(each.serverType)
          ? (each.fault?.message ?? [])
          : [],
      );
    }),
  );
}

/** A pool by requirement nearly always has types without stock, so it reports only an empty location. */
export function listStockWarnings(
  { requirements, locations }: Pool,
  { offerings }: ResolvedPool,
): string[] {
  const flagged = offerings.filter((each) => each.flagged);
  const isEmpty = (name: string): boolean =>
    flagged.some(({ location }) => location === name) &&
    offerings.every((each) => each.location !== name || each.flagged || each.fault);
  const subjects = requirements
    ? locations.filter(isEmpty).map((location) => `any matching type in ${location}`)
    : flagged.map(({ serverType, location }) => `${serverType} in ${location}`);
  return subjects.map((subject) => `Hetzner announces no stock of ${subject}`);
}

function listLocationNames(types: readonly ServerType[] = []): string[] {
  return [...new Set(types.flatMap(({ locations }) => locations.map(nameOf)))];
}

function resolve(offering: Offering, pool: Pool, catalog: Catalog, now: number): ResolvedOffering {
  const { serverType, location } = offering;
  const types = catalog.serverTypes.value;
  const type = catalog.serverType(serverType);
  const delisted =
    pool.requirements && catalog.listDelistedTypes().find(({ name }) => name === serverType);
  const knownType = type ?? delisted;
  const hardware = knownType && hardwareOf(knownType);
  const reference = hardware && pool.image[hardware.architecture];
  const images = reference === undefined ? [] : catalog.images(reference).value;
  const image = hardware && newestImage(images ?? [], hardware.architecture);
  const failing = (kind: 'unknown' | 'not-sold' | 'image', message: string): ResolvedOffering => ({
    ...offering,
    hardware,
    image,
    flagged: false,
    fault: { kind, message },
  });

  if (delisted) return failing('not-sold', `${serverType} is no longer sold`);
  if (!type) return failing('unknown', missing('server type', serverType, types?.map(nameOf)));
  const sold = type.locations.find(({ name }) => name === location);
  if (!sold) {
    const known = [...new Set(types?.flatMap(({ locations }) => locations.map(nameOf)))];
    return known.includes(location)
      ? failing('not-sold', `${serverType} is not sold in ${location}`)
      : failing('unknown', missing('location', location, known));
  }
  const end = sold.deprecation?.unavailable_after ?? Infinity;
  if (end <= now) {
    return failing('not-sold', `${serverType} was retired in ${location} on ${dayOf(end)}`);
  }
  const { architecture } = type;
  if (reference === undefined) {
    return failing('image', `${serverType} is ${architecture}, for which the pool has no image`);
  }
  if (!images) return failing('image', missing('image', reference, undefined));
  if (!image)
    return failing('image', `no ${architecture} image matches "${redactSecrets(reference)}"`);
  if (image.disk_size > type.disk) {
    const sizes = `${image.disk_size} GB of disk, and ${serverType} has ${type.disk} GB`;
    // Requirements name no type, so one that is too small is no mistake.
    return failing(pool.requirements ? 'not-sold' : 'image', `image "${reference}" needs ${sizes}`);
  }
  return {
    ...offering,
    hardware,
    image,
    quotaUse: quotaUseOf(type, pool),
    flagged: !sold.available,
  };
}

function retirementWarning(offering: ResolvedOffering, catalog: Catalog): string[] {
  const { serverType, location, fault } = offering;
  const sold = catalog.serverType(serverType)?.locations.find(({ name }) => name === location);
  if (fault || !sold?.deprecation) return [];
  const day = dayOf(sold.deprecation.unavailable_after);
  return [`${serverType} will be retired in ${location} on ${day}`];
}

const nameOf = ({ name }: { name: string }): string => name;
const dayOf = (time: number): string => new Date(time).toISOString().slice(0, 10);

function missing(what: string, name: string, known: string[] | undefined): string {
  if (!known) return `${what} "${redactSecrets(name)}" could not be looked up yet`;
  const near = nearMiss(name, known);
  return `${what} "${redactSecrets(name)}" does not exist${near ? `. Did you mean "${near}"?` : ''}`;
}
