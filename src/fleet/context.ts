import type { EventEmitter } from 'node:events';
import type { Logger } from 'pino';
import type { Catalog } from '../hetzner/catalog.ts';
import type { HetznerClient } from '../hetzner/client.ts';
import type { RequestOptions } from '../hetzner/transport.ts';
import type { Clock } from '../time/clock.ts';
import type { Backoffs } from './capacity/backoffs.ts';
import type { FailureCause } from './capacity/failure.ts';
import { OperationCancelledError } from './errors.ts';
import type { AddressClaims } from './state/address-claims.ts';
import type { Requester } from './state/machine.ts';
import type { Pools } from './state/pools.ts';
import type { ReplacementProgress } from './state/replacement.ts';
import type { MachineStore } from './state/store.ts';
import type { Condition } from './status/condition.ts';
import type { NodeLookup } from './sync/node-index.ts';
import type { Tasks } from './tasks.ts';

export interface FleetEvents {
  /** A pool's machines, declaration or backoffs have changed. Without a name, any pool's may have. */
  changed: [pool?: string];
  /** Servers have been listed, or the pools declared anew. */
  synced: [];
  /** From the request until the server was seen running. */
  started: [{ pool: string; seconds: number }];
  failure: [{ pool: string; cause: FailureCause }];
  /** The conditions have been worked out anew. `due` have just begun, or are to be recalled. */
  conditions: [{ all: readonly Condition[]; due: readonly Condition[] }];
  /** A machine's replacement has made a step, or is called off. */
  replacement: [{ pool: string; progress?: ReplacementProgress }];
  /** Consolidation has searched a pool, and found this much to save a month. */
  savingFound: [{ pool: string; monthlySaving: number }];
  /** A command has ended that lowers its pool's cost by this much a month. */
  savingMade: [{ pool: string; monthlySaving: number }];
}

/** All that the fleet knows. Each part is changed through its own methods alone. */
export interface FleetState {
  readonly store: MachineStore;
  readonly pools: Pools;
  readonly backoffs: Backoffs;
  readonly addresses: AddressClaims;
  readonly catalog: Catalog;
  readonly clock: Clock;
  /** The date by Hetzner's clock, since this machine's may be far off the cluster's. */
  readonly getRemoteDate: () => number;
  readonly nodeOf: NodeLookup;
  /** Whether so many of the cluster's Nodes are not Ready that new servers would not help. */
  readonly isNodeOutage: () => boolean;
  /** The features that any of the cluster's Nodes declares, or undefined if no Node is known. */
  readonly listDeclaredFeatures: () => readonly string[] | undefined;
}

/** The state, and what the lifecycle steps act with. */
export interface Context extends FleetState {
  readonly client: HetznerClient;
  readonly log: Logger;
  readonly events: EventEmitter<FleetEvents>;
  readonly tasks: Tasks;
  /** A new name for a server or a placement group of this pool. */
  readonly nameFor: (pool: string) => string;
  /** Whether Hetzner may be changed: as the leader's provider, or for a requester who still waits. */
  readonly mayAct: (requester?: Requester) => boolean;
}

/** For a request that changes something at Hetzner: its turn can come after leadership has ended. */
export function whileLeading({ mayAct }: Context, requester?: Requester): RequestOptions {
  return {
    beforeSend() {
      if (!mayAct(requester)) throw new OperationCancelledError();
    },
  };
}
