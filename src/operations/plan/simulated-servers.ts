// Changes the store as Hetzner's reply to a create, a rebuild or a label write would.
import { isFallbackPurchase } from '../../fleet/capacity/fallback.ts';
import type { FleetState } from '../../fleet/context.ts';
import { buildLaunchLabels } from '../../fleet/lifecycle/rebuild.ts';
import { serverRequest } from '../../fleet/lifecycle/server-request.ts';
import type { Machine, ServerMachine } from '../../fleet/state/machine.ts';
import type { PoolState } from '../../fleet/state/pool.ts';
import type { RebuildOffering } from '../../fleet/state/rebuilds.ts';
import { withCandidate, withFallback } from '../../fleet/stored-labels.ts';
import { withRebuild } from '../../fleet/stored-rebuild.ts';
import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import type { Server } from '../../hetzner/schemas.ts';
import { SECOND } from '../../time/clock.ts';

/** Above Hetzner's ids, so that a simulated server sorts as the newest. */
const FIRST_SIMULATED_ID = 2 ** 50;

export function isSimulated({ server }: Machine): boolean {
  return (server?.id ?? Infinity) >= FIRST_SIMULATED_ID;
}

export function editServer(
  { server }: ServerMachine,
  changes: Partial<Server>,
  { store }: FleetState,
): void {
  store.observe({ ...server, ...changes }, store.tick());
}

/** Without `candidate`, it makes a replacement an ordinary server of its pool. */
export function setCandidate(
  machine: ServerMachine,
  candidate: ServerMachine | undefined,
  state: FleetState,
): void {
  editServer(machine, { labels: withCandidate(machine.server.labels, candidate) }, state);
}

/** `number` tells it from the other simulated servers. */
export function addServer(
  number: number,
  pool: PoolState,
  offering: ResolvedOffering,
  state: FleetState,
): ServerMachine {
  const { store, catalog, getRemoteDate } = state;
  const { serverType, location } = offering;
  const requested = store.add({
    name: `new-${pool.name}-${number}`,
    pool: pool.name,
    spec: { shape: pool.revision.shape, serverType, location },
    purposeLabels: withFallback({}, isFallbackPurchase(offering, pool, state)),
    phase: { name: 'pending' },
  });
  const { name, labels, image, public_net, firewalls } = serverRequest(
    requested,
    pool,
    offering,
    store.owner,
  );
  const type = catalog.serverType(serverType);
  const { network } = pool.resolved;
  const server: Server | undefined = type && {
    id: FIRST_SIMULATED_ID + number,
    name,
    status: 'running',
    created: getRemoteDate(),
    labels,
    server_type: type,
    location: { name: location },
    image: { id: image },
    public_net: {
      ipv4: public_net.enable_ipv4 ? {} : null,
      ipv6: public_net.enable_ipv6 ? {} : null,
      firewalls: firewalls.map(({ firewall }) => ({ id: firewall, status: 'applied' })),
    },
    load_balancers: [],
    volumes: [],
    private_net: network === undefined ? [] : [{ network }],
    protection: { delete: false },
  };
  const machine = server && store.observe(server, store.tick());
  if (!machine) throw new Error(`serverType ${serverType} is not in Hetzner's catalog`);
  return machine;
}

export function rebuildServer(
  machine: ServerMachine,
  pool: PoolState,
  { image }: RebuildOffering,
  state: FleetState,
): void {
  const launchLabels = withCandidate(
    buildLaunchLabels(machine, pool, state.store.owner),
    undefined,
  );
  // Only the date stays of this record. It has whole seconds, and must follow the temporary server's.
  const booting = withRebuild(launchLabels, {
    step: 'booting',
    reason: 'outdated',
    since: state.getRemoteDate() + SECOND,
    previousActionId: 0,
    launchSettings: '',
  });
  editServer(
    machine,
    { status: 'running', image: { id: image.id }, labels: withRebuild(booting, undefined) },
    state,
  );
  state.store.update(machine, { dead: undefined });
}
