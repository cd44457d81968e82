import { providerIdOf, serverIdIn } from '../fleet/provider-id.ts';
import type { Machine } from '../fleet/state/machine.ts';
import type { MachineStore } from '../fleet/state/store.ts';

/** A machine without a server has a placeholder, which names its group and so outlives a restart. */
export function instanceIdOf({ server, name }: Machine, groupId: string): string {
  return server ? providerIdOf(server.id) : `hcloud-pools://${groupId}/${name}`;
}

export function placeholderIn(id: string): { groupId: string; name: string } | undefined {
  const [, groupId, name] = /^hcloud-pools:\/\/(.+)\/([^/]+)$/.exec(id) ?? [];
  return groupId && name ? { groupId, name } : undefined;
}

/** A placeholder goes on standing for its machine, since the autoscaler caches instances. */
export function machineFor(instanceId: string, store: MachineStore): Machine | undefined {
  const placeholder = placeholderIn(instanceId);
  return placeholder ? store.named(placeholder.name) : store.withId(serverIdIn(instanceId));
}
