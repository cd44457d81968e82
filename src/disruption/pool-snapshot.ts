// A pool's nodes and its running commands, read from the servers' labels and the Nodes' marks.
import type { FleetState } from '../fleet/context.ts';
import { providerIdOf } from '../fleet/provider-id.ts';
import { isAwaitingRebuild, type Machine } from '../fleet/state/machine.ts';
import type { PoolState } from '../fleet/state/pool.ts';
import { listReplacements } from '../fleet/state/replacements.ts';
import type { ClusterNode } from '../kubernetes/node.ts';
import { readMarks, type CommandMark } from '../nodes/marks.ts';
import { listRebuilds, type ActiveRebuild } from './rebuild-status.ts';
import type { PoolNode } from './types.ts';

/** A command that has been persisted and has not ended. */
export interface ActiveCommand {
  readonly mark: CommandMark;
  /** Those whose server is not yet being deleted. */
  readonly candidates: readonly PoolNode[];
  /** Fewer than `mark.replacements` once one has been lost. */
  readonly replacements: readonly Machine[];
  /** False when a candidate lacks the mark, as after a crash between two patches. */
  readonly isComplete: boolean;
}

export interface PoolSnapshot {
  readonly pool: PoolState;
  /** Without those whose server is being deleted or rebuilt. */
  readonly nodes: ReadonlyMap<Machine, PoolNode>;
  readonly commands: readonly ActiveCommand[];
  /** Replacements that belong to no command, since theirs was rolled back. */
  readonly unassigned: readonly Machine[];
  /** Servers whose command has ended in a rebuild that is not over. */
  readonly rebuilds: readonly ActiveRebuild[];
}

export interface ClusterSource {
  readonly state: FleetState;
  /** The name on our marks. Those with another name are left alone. */
  readonly owner: string;
  readonly getNode: (name: string) => ClusterNode | undefined;
}

export function readPoolSnapshot(pool: PoolState, source: ClusterSource): PoolSnapshot {
  const { store } = source.state;
  const nodes = new Map<Machine, PoolNode>();
  const marked = new Map<string, { mark: CommandMark; members: PoolNode[] }>();
  for (const machine of store.ofPool(pool.name)) {
    const poolNode = findPoolNode(machine, pool, source);
    if (!poolNode) continue;
    nodes.set(machine, poolNode);
    const mark = poolNode.marks.command;
    if (mark?.owner !== source.owner) continue;
    marked.getOrInsert(getCommandKey(mark), { mark, members: [] }).members.push(poolNode);
  }

  const unassigned = new Set(
    listReplacements(pool.name, store)
      .filter((machine) => nodes.get(machine)?.marks.command?.owner !== source.owner)
      .filter((machine) => store.withId(machine.replaces)?.phase.name !== 'deleting')
      .sort(compareByServerId),
  );
  const commands = Array.from(marked.values(), ({ mark, members }): ActiveCommand => {
    const replacements = mark.replacements.flatMap((name) => store.named(name) ?? []);
    for (const machine of replacements) unassigned.delete(machine);
    const remaining = mark.candidates
      .map((id) => store.withId(id))
      .filter((each) => each && !isDeleting(each));
    const candidates = remaining.flatMap((each) => members.filter((m) => m.machine === each));
    const isComplete =
      candidates.length === remaining.length && candidates.length === members.length;
    return { mark, candidates: isComplete ? candidates : members, replacements, isComplete };
  }).sort((a, b) => a.mark.startedAt - b.mark.startedAt);
  return {
    pool,
    nodes,
    commands,
    unassigned: [...unassigned].filter((each) => !isDeleting(each)),
    rebuilds: listRebuilds({ pool, nodes }, source.state),
  };
}

export function getCommandKey({ candidates, startedAt }: CommandMark): string {
  return `${candidates.join()}@${startedAt}`;
}

/** Undefined unless the machine is ours for certain, is not being deleted, and has a Node by its id. */
function findPoolNode(
  machine: Machine,
  pool: PoolState,
  { state, getNode }: ClusterSource,
): PoolNode | undefined {
  if (!machine.server || isDeleting(machine) || isAwaitingRebuild(machine)) return undefined;
  const node = getNode(state.nodeOf(machine.server)?.name ?? '');
  if (node?.providerID !== providerIdOf(machine.server.id)) return undefined;
  if (!state.store.has(machine) || state.store.ownership(machine) !== 'ours') return undefined;
  return { machine, node, marks: readMarks(node.annotations), pool };
}

const isDeleting = ({ phase }: Machine): boolean => phase.name === 'deleting';

const compareByServerId = (a: Machine, b: Machine): number =>
  (a.server?.id ?? Number.MAX_SAFE_INTEGER) - (b.server?.id ?? Number.MAX_SAFE_INTEGER);
