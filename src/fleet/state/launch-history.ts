// Which settings a pool's servers were launched with before its last edit, so that an undo can be told.
import { hashLaunch } from '../stored-labels.ts';
import type { ServerMachine } from './machine.ts';
import type { PoolState } from './pool.ts';
import type { MachineStore } from './store.ts';

export function hashServerLaunch({ stored, server }: ServerMachine): string {
  return hashLaunch(stored, server.image?.id);
}

/** A process that has seen no edit goes by the pool's newest server. */
export function findPreviousLaunch(pool: PoolState, store: MachineStore): string | undefined {
  const [remembered] = pool.launchHistory.at(-1) ?? [];
  if (remembered) return remembered;
  const newest = [...store.ofPool(pool.name)].findLast((each) => each.server !== undefined);
  if (!newest) return undefined;
  const hash = hashServerLaunch(newest);
  if (!pool.launchHashes.has(hash)) return hash;
  const { replacedLaunch } = newest.stored;
  return replacedLaunch && pool.launchHashes.has(replacedLaunch) ? undefined : replacedLaunch;
}
