import { isImageSelector } from '../hetzner/references.ts';
import type { BootstrapTokens } from '../kubernetes/contract.ts';
import { AUTO_PLACEMENT, type Pool } from '../pools/pool.ts';
import { serveSimulator } from '../simulator/http.ts';
import { LOCATIONS } from '../simulator/catalog.ts';
import { compileSelector, labelsMatching } from '../simulator/labels.ts';
import { lookUp, type Project, type Resource } from '../simulator/project.ts';
import { Simulator } from '../simulator/simulator.ts';

/** In each location, or the pool's `max` if that is less. */
const MOST_ADDRESSES = 100;

export interface Simulation {
  readonly endpoint: string;
  /** They go nowhere, since no simulated server joins a cluster, and a real token would be a risk. */
  readonly bootstrapTokens: BootstrapTokens;
  /** Makes up what the pools name, so that any real config can be tried. */
  furnish(pools: readonly Pool[]): void;
  close(): Promise<void>;
}

export async function startSimulation(): Promise<Simulation> {
  const simulator = new Simulator();
  return {
    ...(await serveSimulator(simulator)),
    bootstrapTokens: {
      createBootstrapToken: () => Promise.resolve(true),
      deleteBootstrapToken: () => Promise.resolve(),
    },
    furnish(pools) {
      for (const pool of pools) furnish(simulator.project, pool);
    },
  };
}

function furnish(project: Project, pool: Pool): void {
  const isMissing = (all: Resource[]) => (name: string) => !lookUp(all, name);
  for (const name of pool.sshKeys.filter(isMissing(project.sshKeys))) project.addSshKey(name);
  for (const name of pool.firewalls.filter(isMissing(project.firewalls))) project.addFirewall(name);
  const group = pool.placementGroup;
  if (group && group !== AUTO_PLACEMENT && !lookUp(project.placementGroups, group)) {
    project.addPlacementGroup(group);
  }

  if (pool.network !== undefined) {
    const { subnets } = lookUp(project.networks, pool.network) ?? project.addNetwork(pool.network);
    const range = pool.subnet ?? '10.0.255.0/24';
    for (const { location } of project.serverTypes.flatMap((type) => type.offerings)) {
      const zone = location.network_zone;
      const isThere = subnets.some((s) => s.zone === zone && (!pool.subnet || s.range === range));
      if (pool.locations.includes(location.name) && !isThere) subnets.unshift({ range, zone });
    }
  }

  if (pool.primaryIPs !== undefined) {
    const [matches, labels] = [compileSelector(pool.primaryIPs), labelsMatching(pool.primaryIPs)];
    for (const location of LOCATIONS.filter(({ name }) => pool.locations.includes(name))) {
      const there = project.primaryIps.filter(
        (ip) => ip.location === location && matches(ip.labels),
      );
      for (let count = there.length; count < Math.min(pool.max, MOST_ADDRESSES); count++) {
        project.addPrimaryIp(`address-${project.primaryIps.length + 1}`, location.name, { labels });
      }
    }
  }

  for (const [name, reference] of Object.entries(pool.image)) {
    const architecture = name === 'arm64' ? 'arm' : 'x86';
    if (isImageSelector(reference)) {
      const matches = compileSelector(reference);
      const isThere = project.images.some(
        (i) => i.architecture === architecture && matches(i.labels),
      );
      if (!isThere) project.addSnapshot({ architecture, labels: labelsMatching(reference) });
    } else if (!lookUp(project.images, reference)) {
      if (/^\d+$/.test(reference)) project.addSnapshot({ architecture, id: Number(reference) });
      else project.addSystemImage(reference);
    }
  }
}
