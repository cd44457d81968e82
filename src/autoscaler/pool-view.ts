// One pool as the autoscaler is shown it: a pure function of the fleet's state.
import { admit } from '../fleet/capacity/admit.ts';
import { findRedundantOfferings } from '../fleet/capacity/dominance.ts';
import { isOutOfResources } from '../fleet/capacity/failure.ts';
import { balanceOf } from '../fleet/capacity/minimum.ts';
import { countNodesByLocation, getSurplusByLocation } from '../fleet/capacity/spread.ts';
import { openOfferings, stockOf } from '../fleet/capacity/stock.ts';
import type { FleetState } from '../fleet/context.ts';
import { providerIdOf } from '../fleet/provider-id.ts';
import { isBooting, isBuilding, type Machine, type MachineSpec } from '../fleet/state/machine.ts';
import { isReplacing } from '../fleet/state/replacements.ts';
import type { PoolState } from '../fleet/state/pool.ts';
import type { ResolvedOffering } from '../hetzner/resolve-pool.ts';
import { outdatedGroupId } from '../pools/offerings.ts';
import type { Selector } from '../scheduling/node-selector.ts';
import { instanceIdOf } from './instance-id.ts';
import type { ScaleUps } from './scale-ups.ts';
import { groupLimits } from './sizes.ts';

export const HELD = 'no headroom until its booting servers have joined';

export interface NodeGroup {
  readonly id: string;
  readonly minSize: number;
  readonly maxSize: number;
  readonly debug: string;
}

export interface Instance {
  readonly id: string;
  readonly state: 'creating' | 'running' | 'deleting';
  readonly error?: {
    readonly code: string;
    readonly message: string;
    readonly outOfResources: boolean;
  };
}

export interface GroupView {
  readonly pool: PoolState;
  readonly group: NodeGroup;
  /** Absent for the group of older shapes. */
  readonly offering?: ResolvedOffering;
  readonly isOpen: boolean;
  /** Whether a loop that begins now lists it. */
  readonly isListed: boolean;
  readonly machines: readonly Machine[];
  readonly targetSize: number;
}

export interface PoolView {
  readonly pool: PoolState;
  /** Its headroom is withheld, since the autoscaler would buy its booting servers again. */
  readonly isHeld: boolean;
  /** Most preferred first, and the group of older shapes last. */
  readonly groups: ReadonlyMap<string, GroupView>;
}

export function groupIdOf(pool: PoolState, spec: MachineSpec): string {
  return pool.offeringOf(spec)?.groupId ?? outdatedGroupId(pool.name);
}

/**
 * A replacement or a rebuilt server is shown only once it has a Node.
 * Until then autoscalers other than 1.36 would count on it
 * for pending pods (`GetUpcomingNodes`), and all would call a group with many of them unhealthy
 * (`IsNodeGroupHealthy`). Tested in autoscaler-replacement.test.ts.
 */
function isHidden(machine: Machine, { store, nodeOf }: FleetState): boolean {
  if (!isReplacing(machine, store)) return false;
  return !machine.server || nodeOf(machine.server)?.providerID !== providerIdOf(machine.server.id);
}

/** `podSelectors` is as for `findRedundantOfferings`. */
export function viewPool(
  pool: PoolState,
  state: FleetState,
  scaleUps: ScaleUps,
  podSelectors: readonly (readonly Selector[])[],
): PoolView {
  const open = openOfferings(pool, state);
  const backedOff = scaleUps.backedOffGroups();
  const buyable = open.filter(({ groupId }) => !backedOff.includes(groupId));
  const redundant = findRedundantOfferings(pool, buyable, state, podSelectors);
  const groups = [...pool.resolved.offerings, undefined].map((offering) => {
    const admission = offering && admit(pool, offering, state);
    const isOpen = open.some((each) => each === offering);
    const isRedundant = !offering || redundant.has(offering);
    // A group without headroom is in no expander request, so one that is listed only for its servers costs little.
    const room = admission && isOpen && !isRedundant ? Math.max(0, admission.room) : 0;
    const id = offering?.groupId ?? outdatedGroupId(pool.name);
    const { location } = offering ?? {};
    const machines: Machine[] = [];
    return { id, offering, location, admission, isOpen, isRedundant, room, size: 0, machines };
  });

  const byId = new Map(groups.map((group) => [group.id, group]));
  const now = state.clock.monotonic();
  let isHeld = false;
  const occupiedIds = new Set<string>();
  for (const machine of state.store.ofPool(pool.name)) {
    const group = byId.get(groupIdOf(pool, machine.spec));
    // A replacement's group is listed before its Node can appear in the middle of a loop.
    if (group?.offering) occupiedIds.add(group.id);
    if (!group || isHidden(machine, state)) continue;
    group.machines.push(machine);
    if (machine.phase.name !== 'deleting') group.size++;
    const isUncounted = isBooting(machine, now) && !scaleUps.isCounted(machine, group.id);
    isHeld ||= isUncounted && !isReplacing(machine, state.store);
  }

  const limits = groupLimits(groups, balanceOf(pool, state), !isHeld, {
    counts: countNodesByLocation(pool, state),
    surplus: getSurplusByLocation(pool, state),
  });
  const views = groups.map(
    ({ id, offering, admission, isOpen, isRedundant, size, machines }, index) => {
      const isListed = !isRedundant || machines.length > 0 || occupiedIds.has(id);
      const notes = offering
        ? [
            `${offering.serverType} in ${offering.location}: ${stockOf(offering, state)}`,
            ...(admission && admission.room <= 0 ? [admission.reason] : []),
            ...(isRedundant && isOpen
              ? ['another type is at least as large and costs no more']
              : []),
            ...(isHeld ? [HELD] : []),
          ]
        : [`servers of ${pool.name} with an older shape`, 'only shrinks'];
      const group = { id, minSize: 0, maxSize: 0, ...limits[index], debug: notes.join('; ') };
      return [id, { pool, group, offering, isOpen, isListed, machines, targetSize: size }] as const;
    },
  );
  return { pool, isHeld, groups: new Map(views) };
}

export function instancesOf({ group, machines }: GroupView, scaleUps: ScaleUps): Instance[] {
  // Oldest server first, and machines without one last.
  const order = ({ server }: Machine): number => server?.id ?? Number.MAX_SAFE_INTEGER;
  return machines
    .toSorted((a, b) => order(a) - order(b))
    .map((machine) => {
      const id = instanceIdOf(machine, group.id);
      const { phase } = machine;
      if (phase.name === 'deleting') return { id, state: 'deleting' };
      if (machine.server && !isBuilding(machine)) return { id, state: 'running' };
      if (phase.name !== 'failed' || !scaleUps.isReported(machine))
        return { id, state: 'creating' };
      const { code, message } = phase.failure;
      const outOfResources = isOutOfResources(phase.failure);
      return { id, state: 'creating', error: { code, message, outOfResources } };
    });
}
