import type { Machine } from '../../fleet/state/machine.ts';
import type { Exchange } from './exchange.ts';

/** What has lasted for a pool's `consolidateAfter`. The methods check it against the cluster again. */
export interface DueWork {
  readonly emptyMachines: readonly Machine[];
  readonly exchanges: readonly Exchange[];
}

/** By pool name. A pool with no due work is absent. */
export type ConsolidationMemory = ReadonlyMap<string, DueWork>;
