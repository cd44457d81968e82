import type { HetznerClient } from '../../hetzner/client.ts';
import type { Server } from '../../hetzner/schemas.ts';
import { CLUSTER_LABEL, POOL_LABEL } from '../../pools/labels.ts';
import type { FleetState } from '../context.ts';
import { keyOf, type Condition } from './condition.ts';
import { poolConditions } from './pool-conditions.ts';
import { serverConditions } from './server-conditions.ts';

const MOST_NAMES = 10;

/** Works the conditions out from the state. */
export function* conditionsOf(
  state: FleetState,
  unadopted: readonly Server[],
): Generator<Condition> {
  const { pools, store } = state;
  for (const pool of pools.all()) {
    yield* poolConditions(pool, state);
    for (const machine of store.ofPool(pool.name)) {
      if (machine.server) yield* serverConditions(machine, state);
    }
  }
  for (const [name, problem] of pools.plan.refused) {
    const message = `its config is invalid, so a provider that starts with it manages neither the pool nor its servers:\n${problem}`;
    yield { reason: 'PoolInvalid', severity: 'error', pool: name, message };
  }
  const { stray, foreign } = uncountedServers(state);
  yield* aboutServers(
    'StrayServers',
    stray.filter(({ labels }) => !pools.plan.refused.has(labels[POOL_LABEL] ?? '')),
    'Stray servers, whose pool is not in the config, are billed and not deleted',
    'Restore the pool, or run "hcloud-pools purge POOL"',
  );
  yield* aboutServers(
    'ForeignServers',
    foreign,
    `Servers of another Kubernetes cluster that is also named "${store.owner.cluster}" are left alone`,
    'Give each cluster its own name',
  );
  yield* aboutServers(
    'UnadoptedServers',
    unadopted,
    'Servers of the in-tree provider match a pool, and are neither counted nor deleted',
    'See "hcloud-pools adopt"',
  );
}

export function* listDisownedConditions(
  disowned: readonly Server[],
  { store }: FleetState,
): Generator<Condition> {
  for (const [name = '', servers] of Map.groupBy(disowned, ({ labels }) => labels[CLUSTER_LABEL])) {
    yield* aboutServers(
      'DisownedServers',
      servers,
      `Nodes of this cluster have servers with the cluster name "${name}" and not "${store.owner.cluster}", which are billed and not managed`,
      `Set cluster: ${name} and restart, or drain those Nodes and run "hcloud-pools purge" with that name`,
    );
  }
}

export function* hetznerConditions(
  listingFailure: string | undefined,
  client: HetznerClient,
): Generator<Condition> {
  if (listingFailure) {
    yield {
      reason: 'ListingFailed',
      severity: 'error',
      message: `Servers cannot be listed, so the last good listing is served: ${listingFailure}`,
      action:
        "Check the token, the network and Hetzner's status page. It is tried again in each loop",
    };
  }
  if (client.hasSpareRequests) return;
  yield {
    reason: 'RateLimitLow',
    severity: 'info',
    message:
      "Much of the project's rate limit is used, so in-place updates are postponed, and scale-ups may be slow",
    action:
      "Check which other clients use the project's API. The limit refills by one request a second",
  };
}

/** Of two that say the same, the later counts. */
export function distinct(conditions: Iterable<Condition>): Condition[] {
  return [...new Map(Array.from(conditions, (each) => [keyOf(each), each])).values()];
}

function* aboutServers(
  reason: string,
  servers: readonly Server[],
  what: string,
  action: string,
): Generator<Condition> {
  if (servers.length === 0) return;
  const names = servers
    .slice(0, MOST_NAMES)
    .map(({ name, labels }) => `${name} (${labels[POOL_LABEL] ?? ''})`);
  const more = servers.length - names.length;
  const message = `${what}: ${names.join(', ')}${more > 0 ? ` and ${more} more` : ''}`;
  yield { reason, severity: 'warning', message, action };
}

/** Servers with our cluster's name that are billed, and that no pool counts. */
export function uncountedServers({
  store,
  pools,
}: FleetState): Record<'stray' | 'foreign', Server[]> {
  const [stray, foreign]: [Server[], Server[]] = [[], []];
  for (const machine of store.servers()) {
    if (!store.has(machine)) foreign.push(machine.server);
    else if (!pools.get(machine.pool)) stray.push(machine.server);
  }
  return { stray, foreign };
}
