import type { CreateServer } from '../../hetzner/client.ts';
import type { Context } from '../context.ts';
import { OperationCancelledError } from '../errors.ts';
import type { Machine, ServerMachine } from '../state/machine.ts';
import type { PoolState } from '../state/pool.ts';
import type { LaunchStep, Reservation } from './launch-step.ts';

/**
 * The launch step for `primaryIPs`. When Hetzner says that someone else has taken an address, the
 * launcher reads the catalog again, and the machine comes back here for another.
 */
export class PrimaryIps implements LaunchStep {
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
  }

  onRequest(machine: Machine, pool: PoolState): void {
    this.context.addresses.claim(machine, pool);
  }

  acquire(machine: Machine, pool: PoolState, { public_net }: CreateServer): Reservation {
    const { addresses, pools } = this.context;
    const current = (): PoolState => pools.get(pool.name) ?? pool;
    const selector = pool.plan.pool.primaryIPs;
    const id = addresses.claim(machine, current())?.id;
    // Without an id, Hetzner would give the server a new address.
    if (selector !== undefined && id === undefined) throw new OperationCancelledError();
    return {
      request: { public_net: { ...public_net, ipv4: id } },
      isValid: () =>
        current().plan.pool.primaryIPs === selector && addresses.of(machine, current())?.id === id,
    };
  }
}

/** Why deleting this server would lose one of its pool's addresses, if so. */
export function addressAtRisk(machine: ServerMachine, pool?: PoolState): string | undefined {
  return pool?.resolved.addresses?.atRisk.get(machine.server.id);
}
