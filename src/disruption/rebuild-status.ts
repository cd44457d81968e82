// Pure: how far a pool's rebuilds have got, read from the servers' labels and their new Nodes.
import type { FleetState } from '../fleet/context.ts';
import { DURATIONS } from '../fleet/durations.ts';
import type { ServerMachine } from '../fleet/state/machine.ts';
import { outdatedReason } from '../fleet/state/outdated.ts';
import type { StoredRebuild } from '../fleet/stored-rebuild.ts';
import { hasPassedProbation, isLaunchProven } from './budget.ts';
import type { PoolSnapshot } from './pool-snapshot.ts';
import { isSchedulable } from './simulated-nodes.ts';
import type { PoolNode } from './types.ts';

export interface ActiveRebuild {
  readonly machine: ServerMachine;
  readonly stored: StoredRebuild;
  /**
   * `running` counts toward `surge`, and `failed` pauses the roll. `joined` only awaits the end of
   * its probation. `superseded` has failed with older settings, and is a candidate by its Node.
   */
  readonly status: 'running' | 'joined' | 'failed' | 'superseded';
}

type PoolNodes = Pick<PoolSnapshot, 'pool' | 'nodes'>;

export function listRebuilds(snapshot: PoolNodes, state: FleetState): ActiveRebuild[] {
  const { store } = state;
  return [...store.ofPool(snapshot.pool.name)].flatMap((machine) => {
    const stored = machine.server && machine.stored.rebuild;
    if (!machine.server || !stored || machine.phase.name === 'deleting') return [];
    if (store.ownership(machine) !== 'ours') return [];
    return { machine, stored, status: getStatus(machine, stored, snapshot, state) };
  });
}

function getStatus(
  machine: ServerMachine,
  { step, since }: StoredRebuild,
  snapshot: PoolNodes,
  state: FleetState,
): ActiveRebuild['status'] {
  const { pool, nodes } = snapshot;
  const poolNode = nodes.get(machine);
  if (poolNode && hasJoined(poolNode, state)) {
    const isProven = hasPassedProbation(poolNode, state) || isLaunchProven(snapshot, state);
    return isProven ? 'joined' : 'running';
  }
  const timeout =
    step === 'booting' ? state.pools.timer(pool, 'maxNodeProvisionTime') : DURATIONS.longestBuild;
  const isDead = poolNode !== undefined && machine.dead !== undefined;
  if (step !== 'failed' && !isDead && state.getRemoteDate() - since <= timeout) return 'running';
  return poolNode && outdatedReason(machine, pool) ? 'superseded' : 'failed';
}

/** A cordon is no fault of the rebuild. */
export function hasJoined({ node }: PoolNode, state: FleetState): boolean {
  return isSchedulable({ ...node, cordoned: false }, state);
}
