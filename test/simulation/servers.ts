// What the referee can tell of a simulated server.
export const poolOf = (server) => server.labels['hcloud/node-group'];
export const idOf = (server) => `hcloud://${server.id}`;
export const isMarked = (server) => 'hcloud-pools/deleting' in server.labels;
export const wasSentDelete = (server) => server.actions.some((a) => a.command === 'delete_server');

export const getRebuildStep = (server) => server.labels['hcloud-pools/rebuild'];

const LATER_COMMANDS = ['delete_server', 'rebuild_server'];

/** Its build has failed or will, or never ends. */
export const hasFailed = (server) =>
  server.actions.some(({ failure, command }) => failure && !LATER_COMMANDS.includes(command));

/** No request can delete it, now or later. */
export const isUndeletable = (server) =>
  server.locked || server.actions.some(({ due }) => due === Infinity);

/** The server that this one was bought to replace, while that is still in its pool. */
export function findCandidate(server, rig) {
  const candidateIds = server.labels['hcloud-pools/replaces']?.match(/\d+/g);
  return (
    candidateIds && rig.ours(poolOf(server)).find(({ id }) => candidateIds.includes(String(id)))
  );
}
