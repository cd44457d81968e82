// A replacement is a machine that was bought in place of a server, its candidate, which still exists.
import type { Machine, ServerMachine } from './machine.ts';
import type { MachineStore } from './store.ts';

/** Undefined for a machine that is no replacement. */
export function findCandidate(machine: Machine, store: MachineStore): ServerMachine | undefined {
  const old = store.withId(machine.replaces);
  return old?.pool === machine.pool ? old : undefined;
}

/** Whether disruption brings the machine into service, so that the autoscaler must leave it alone. */
export function isReplacing(machine: Machine, store: MachineStore): boolean {
  return Boolean(findCandidate(machine, store) ?? (machine.server && machine.stored.rebuild));
}

export function listReplacements(pool: string, store: MachineStore): Machine[] {
  return [...store.boughtAsReplacements(pool)].filter((each) => findCandidate(each, store));
}

/** How many of a pool's machines pass the test. A replacement and its candidate count as one. */
export function countOnce(
  pool: string,
  store: MachineStore,
  counts: (machine: Machine) => boolean,
): number {
  let count = 0;
  for (const machine of store.ofPool(pool)) {
    const old = findCandidate(machine, store);
    if (counts(machine) && !(old && counts(old))) count++;
  }
  return count;
}
