import { isDeepStrictEqual } from 'node:util';
import type { RequestOptions } from '../../hetzner/transport.ts';
import type { Labels } from '../../pools/labels.ts';
import type { Context } from '../context.ts';
import { OperationCancelledError } from '../errors.ts';
import type { ServerMachine } from '../state/machine.ts';

/**
 * Reads one server again, as must be done before it is changed: a listing can be minutes old, and
 * a person may have relabelled the server since. False when it is gone, or no longer ours.
 */
export async function rereadServer(
  machine: ServerMachine,
  { client, store }: Context,
  options?: RequestOptions,
): Promise<boolean> {
  const askedAt = store.tick();
  const server = await client.getServer(machine.server.id, options);
  if (server) store.observe(server, askedAt);
  else store.remove(machine);
  return store.has(machine);
}

const beingLabelled = new WeakSet<ServerMachine>();

/**
 * Hetzner replaces all labels at once, so `labels` must come from a server just read. Rejects with
 * OperationCancelledError rather than undo another write of ours.
 */
export async function writeLabels(
  machine: ServerMachine,
  labels: Labels,
  { client, store }: Context,
  options?: RequestOptions,
): Promise<void> {
  const base = machine.server.labels;
  let isOwnTurn = false;
  const beforeSend = (): void => {
    options?.beforeSend?.();
    if (isOwnTurn) return;
    if (beingLabelled.has(machine) || !isDeepStrictEqual(machine.server.labels, base))
      throw new OperationCancelledError();
    beingLabelled.add(machine);
    isOwnTurn = true;
  };
  try {
    const server = await client.setServerLabels(machine.server.id, labels, {
      ...options,
      beforeSend,
    });
    // A listing that began before the reply may not show the change, and must not undo it. The rest
    // of a slow reply may be out of date, as when the server has been deleted since.
    if (store.has(machine))
      store.observe({ ...machine.server, labels: server.labels }, store.tick());
  } finally {
    if (isOwnTurn as boolean) beingLabelled.delete(machine);
  }
}
