import { unassignedIn } from '../../hetzner/primary-ips.ts';
import type { PrimaryIp } from '../../hetzner/schemas.ts';
import type { Machine } from './machine.ts';
import type { PoolState } from './pool.ts';
import type { MachineStore } from './store.ts';

/**
 * Which machine has which primary IP, from its request on, so that pools whose selectors overlap
 * never count or send one twice. A claim ends with its machine, and needs no release.
 */
export class AddressClaims {
  /** By the address's id. */
  readonly #claimants = new Map<number, Machine>();
  private readonly store: MachineStore;

  constructor(store: MachineStore) {
    this.store = store;
  }

  /** Undefined for a pool without `primaryIPs`. */
  free({ resolved: { addresses } }: PoolState, location: string): PrimaryIp[] | undefined {
    return addresses && unassignedIn(location, addresses).filter(({ id }) => !this.#isClaimed(id));
  }

  /** The address that the machine has claimed, while its pool can still use that one. */
  of(machine: Machine, { resolved: { addresses } }: PoolState): PrimaryIp | undefined {
    const unassigned = addresses && unassignedIn(machine.spec.location, addresses);
    return unassigned?.find(({ id }) => this.#claimants.get(id) === machine);
  }

  /** Keeps the machine's address if it can, or else takes a free one, if there is one. */
  claim(machine: Machine, pool: PoolState): PrimaryIp | undefined {
    const kept = this.of(machine, pool);
    if (kept) return kept;
    for (const [id, claimant] of this.#claimants) {
      if (claimant === machine) this.#claimants.delete(id);
    }
    const [address] = this.free(pool, machine.spec.location) ?? [];
    if (address) this.#claimants.set(address.id, machine);
    return address;
  }

  #isClaimed(id: number): boolean {
    const machine = this.#claimants.get(id);
    if (!machine || !this.store.has(machine)) return false;
    // A person can take the address off a server that is stopped.
    return machine.server
      ? Boolean(machine.server.public_net.ipv4)
      : machine.phase.name !== 'failed';
  }
}
