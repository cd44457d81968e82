import { readStored } from '../../fleet/stored-labels.ts';
import { findNamed } from '../../hetzner/references.ts';
import type { Named, Network, PlacementGroup, Server } from '../../hetzner/schemas.ts';
import { CLUSTER_LABEL } from '../../pools/labels.ts';
import {
  AUTO_PLACEMENT,
  SERVERS_PER_PLACEMENT_GROUP,
  replacesUnasked,
  surgeOf,
  type Pool,
} from '../../pools/pool.ts';

const SERVERS_PER_NETWORK = 100;
const GROUPS_PER_PROJECT = 50;

interface Usage {
  readonly cluster: string;
  readonly networks: readonly Network[];
  /** All of the project's. */
  readonly groups: readonly PlacementGroup[];
  /** The cluster's. */
  readonly servers: readonly Server[];
}

const peakOf = (pool: Pool): number => pool.max + (replacesUnasked(pool) ? surgeOf(pool) : 0);
const beside = (others: number): string => (others > 0 ? `, beside ${others} that it has` : '');

/** The limits of Hetzner's that the pools would pass at their `max`, beside what is there now. */
export function limitWarnings(pools: readonly Pool[], usage: Usage): string[] {
  const poolOf = new Map(usage.servers.map(({ id, labels }) => [id, readStored(labels).pool]));
  const overfull = (
    kind: string,
    all: readonly (Named & { servers: number[] })[],
    key: 'network' | 'placementGroup',
    limit: number,
  ): string[] =>
    all.flatMap((resource) => {
      const users = pools.filter((pool) => pool[key] && findNamed(all, pool[key]) === resource);
      const wanted = users.reduce((sum, pool) => sum + peakOf(pool), 0);
      const others = resource.servers.filter(
        (id) => !users.some(({ name }) => name === poolOf.get(id)),
      ).length;
      if (wanted === 0 || wanted + others <= limit) return [];
      return `${kind} "${resource.name}" holds ${limit} servers, but its pools can grow to ${wanted}${users.some(replacesUnasked) ? ' with surge' : ''}${beside(others)}`;
    });

  const named = usage.groups.filter(({ name }) => name !== AUTO_PLACEMENT);
  return [
    ...overfull('network', usage.networks, 'network', SERVERS_PER_NETWORK),
    ...overfull('placement group', named, 'placementGroup', SERVERS_PER_PLACEMENT_GROUP),
    ...tooManyGroups(pools, usage),
  ];
}

function tooManyGroups(pools: readonly Pool[], { cluster, groups }: Usage): string[] {
  const wanted = pools
    .filter(({ placementGroup }) => placementGroup === AUTO_PLACEMENT)
    .reduce((sum, pool) => sum + Math.ceil(peakOf(pool) / SERVERS_PER_PLACEMENT_GROUP), 0);
  const others = groups.filter(({ labels }) => labels[CLUSTER_LABEL] !== cluster).length;
  if (wanted === 0 || wanted + others <= GROUPS_PER_PROJECT) return [];
  return [
    `a project holds ${GROUPS_PER_PROJECT} placement groups, but "placementGroup: ${AUTO_PLACEMENT}" can need ${wanted}${beside(others)}`,
  ];
}
