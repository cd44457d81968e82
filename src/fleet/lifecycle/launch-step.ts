import type { CreateServer } from '../../hetzner/client.ts';
import type { Machine } from '../state/machine.ts';
import type { PoolState } from '../state/pool.ts';

/** Something that a server needs, held until its create has ended. */
export interface Reservation {
  /** What it changes in the create request. */
  readonly request: Partial<CreateServer>;
  /** Asked just before the create is sent. False withdraws the machine. */
  isValid?(): boolean;
  /** Gets the create's error, if any. True has the create repeated, with another reservation. */
  release?(error?: unknown): boolean;
}

export interface LaunchStep {
  /** For what `admit` counts, which must be taken before it is asked again. */
  onRequest?(machine: Machine, pool: PoolState): void;
  /** `request` is the create so far. Undefined when the pool does not use this step. */
  acquire(
    machine: Machine,
    pool: PoolState,
    request: CreateServer,
  ): Reservation | Promise<Reservation | undefined>;
}
