import { nearMiss } from '../../config/issues.ts';
import { MAX_FIREWALLS } from '../../config/pool.ts';
import { formatPools } from '../../config/problems.ts';
import type { SparePods } from '../../config/spare.ts';
import { Catalog } from '../../hetzner/catalog.ts';
import type { HetznerClient } from '../../hetzner/client.ts';
import { matchesSelector } from '../../hetzner/label-selector.ts';
import { unassignedIn } from '../../hetzner/primary-ips.ts';
import { findNamed, isImageSelector } from '../../hetzner/references.ts';
import { listStockWarnings, resolvePool, type ResolvedPool } from '../../hetzner/resolve-pool.ts';
import type { Firewall, LoadBalancer, Location, Network } from '../../hetzner/schemas.ts';
import { clusterSelector, launchLabels, revisionOf } from '../../fleet/stored-labels.ts';
import type { Labels } from '../../pools/labels.ts';
import type { Plan } from '../../pools/plan.ts';
import type { Pool } from '../../pools/pool.ts';
import { systemClock } from '../../time/clock.ts';
import { describeUnknownNames } from './published-names.ts';
import { limitWarnings } from './limits.ts';
import { estimateMonthlyCost, findUnaffordableMinimum, type PoolCost } from './monthly-cost.ts';

interface Findings {
  errors: string[];
  warnings: string[];
  notes: string[];
}

export interface LiveCheck extends Findings {
  readonly costs: readonly PoolCost[];
  readonly currency: string;
}

interface Project {
  readonly catalog: Catalog;
  readonly locations: readonly Location[];
  readonly firewalls: readonly Firewall[];
  readonly loadBalancers: readonly LoadBalancer[];
  /** The names of Hetzner's own images. */
  readonly imageNames: readonly string[];
}

/** Resolves every name in the plan at Hetzner. It only reads. */
export async function checkLive(
  { config, pools }: Plan,
  client: HetznerClient,
  sparePods: ReadonlyMap<string, SparePods>,
): Promise<LiveCheck> {
  try {
    const project = await readProject(client, config.pools);
    const found = pools.map((plan) => {
      const labels = launchLabels(config, plan, revisionOf(plan.pool));
      const resolved = resolvePool(plan.pool, project.catalog, systemClock.now());
      const cost = estimateMonthlyCost(plan, resolved, sparePods.get(plan.pool.name));
      return { pool: plan.pool.name, cost, ...checkPool(plan.pool, resolved, labels, project) };
    });
    const limits = limitWarnings(config.pools, {
      networks: project.catalog.networks.value ?? [],
      groups: await client.placementGroups(),
      servers: (await client.listServers(clusterSelector(config.cluster))).items,
      cluster: config.cluster,
    });
    return {
      errors: merge(found, 'errors'),
      warnings: [...merge(found, 'warnings'), ...limits],
      notes: merge(found, 'notes'),
      costs: found.flatMap(({ cost }) => cost ?? []),
      currency: project.catalog.pricing.value?.currency ?? '',
    };
  } finally {
    client.close();
  }
}

async function readProject(client: HetznerClient, pools: readonly Pool[]): Promise<Project> {
  // Alone at first, so that a bad token costs one request.
  const locations = await client.locations();
  const catalog = new Catalog(client, systemClock);
  const [firewalls, loadBalancers, images] = await Promise.all([
    client.firewalls(),
    client.loadBalancers(),
    client.images({ type: 'system' }),
    catalog.update(pools),
  ]);
  const imageNames = images.flatMap(({ name }) => name ?? []);
  return { catalog, locations, firewalls, loadBalancers, imageNames };
}

function checkPool(pool: Pool, resolved: ResolvedPool, labels: Labels, project: Project): Findings {
  // serve goes on without a misspelt entry in a list, but it is a mistake all the same.
  const mistakes = resolved.offerings.flatMap(({ fault }) =>
    fault && fault.kind !== 'not-sold' ? fault.message : [],
  );
  const network = pool.network
    ? findNamed(project.catalog.networks.value ?? [], pool.network)
    : undefined;
  const refusedAddresses = resolved.addresses?.refused.map(({ reason }) => reason) ?? [];
  const errors = [...resolved.problems, ...mistakes, ...refusedAddresses];
  const unaffordable = pool.max > 0 && findUnaffordableMinimum(pool, resolved);
  if (unaffordable) errors.push(unaffordable);
  const typeNames = project.catalog.serverTypes.value?.map(({ name }) => name) ?? [];

  const firewalls = project.firewalls.flatMap((firewall) =>
    selecting(firewall, firewall.applied_to, labels),
  );
  const balancers = project.loadBalancers.flatMap((balancer) =>
    selecting(balancer, balancer.targets, labels),
  );
  const firewallCount = new Set([...resolved.firewalls, ...firewalls.map(({ id }) => id)]).size;

  return {
    errors: [
      ...errors.map((error) => withImageHint(error, pool, project)),
      ...(network ? zoneErrors(pool, network, project.locations) : []),
    ],
    warnings: [
      ...resolved.warnings.filter((warning) => !errors.includes(warning)),
      ...describeUnknownNames(
        'serverType.exclude',
        pool.requirements?.exclude ?? [],
        typeNames,
        "Hetzner's catalog",
      ),
      ...listStockWarnings(pool, resolved),
      ...(firewallCount > MAX_FIREWALLS
        ? [`${firewallCount} firewalls would apply, and a server takes ${MAX_FIREWALLS}`]
        : []),
    ],
    notes: [
      ...imageNotes(pool, resolved),
      ...addressNotes(pool, resolved),
      ...balancers.map(({ text }) => `servers would be targets of load balancer ${text}`),
      ...firewalls.map(({ text }) => `servers would be behind firewall ${text}`),
    ],
  };
}

function selecting(
  { id, name }: { id: number; name: string },
  selectors: readonly string[],
  labels: Labels,
): { id: number; text: string }[] {
  return selectors
    .filter((selector) => matchesSelector(selector, labels))
    .map((selector) => ({ id, text: `"${name}", by its selector ${selector}` }));
}

function withImageHint(error: string, pool: Pool, { imageNames }: Project): string {
  const typed = Object.values(pool.image).find((image) => error.endsWith(`matches "${image}"`));
  const meant = typed && !isImageSelector(typed) && nearMiss(typed, imageNames);
  return meant && meant !== typed ? `${error}. Did you mean "${meant}"?` : error;
}

function zoneErrors(pool: Pool, network: Network, locations: readonly Location[]): string[] {
  const chosen = network.subnets.filter(({ ip_range }) => ip_range === pool.subnet);
  if (pool.subnet && chosen.length === 0) return [];
  const zones = (pool.subnet ? chosen : network.subnets).map(({ network_zone }) => network_zone);
  const lack = pool.subnet
    ? `subnet ${pool.subnet} is not`
    : `network "${network.name}" has no subnet`;
  return locations
    .filter(
      ({ name, network_zone }) => pool.locations.includes(name) && !zones.includes(network_zone),
    )
    .map(({ name, network_zone }) => `${name} is in network zone ${network_zone}, where ${lack}`);
}

function addressNotes({ locations }: Pool, { addresses }: ResolvedPool): string[] {
  if (!addresses) return [];
  return locations.map((location) => {
    const all = addresses.usable.filter((address) => address.location.name === location).length;
    const free = unassignedIn(location, addresses).length;
    return `primary IPs that match "${addresses.selector}" in ${location}: ${free} free of ${all}`;
  });
}

/** Snapshots have no name, so the config alone does not tell which one is used. */
function imageNotes(pool: Pool, { offerings }: ResolvedPool): string[] {
  return offerings.flatMap(({ image }) => {
    if (!image || image.name) return [];
    const { id, architecture, description, created } = image;
    const day = new Date(created).toISOString().slice(0, 10);
    return `image ${pool.image[architecture] ?? ''} picks snapshot ${id} for ${architecture} ("${description}", ${day})`;
  });
}

/** A mistake in `defaults` is told once, with the pools that it concerns. */
function merge(found: readonly (Findings & { pool: string })[], kind: keyof Findings): string[] {
  const poolsWith = new Map<string, Set<string>>();
  for (const findings of found) {
    for (const text of findings[kind]) {
      poolsWith.getOrInsertComputed(text, () => new Set()).add(findings.pool);
    }
  }
  return [...poolsWith].map(([text, names]) => `${formatPools([...names])}: ${text}`);
}
