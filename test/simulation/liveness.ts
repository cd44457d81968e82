// What must hold some time after the last fault.
import { HOUR, MINUTE } from '../../src/time/clock.ts';
import { freeAddresses } from './launch-steps.ts';
import {
  getRebuildStep,
  idOf,
  isMarked,
  isUndeletable,
  poolOf,
  findCandidate,
  wasSentDelete,
} from './servers.ts';

/**
 * The longest chain: a server is given up after 20 minutes, its pool waits 30 for a probe, and
 * the autoscaler backs off for 5. The rest is for boots, at a scan interval of 2 minutes.
 */
export const SETTLING_TIME = 70 * MINUTE;

/** A replacement that has been given up three times is next tried after two hours. */
export const ROLLING_TIME = 5 * HOUR;

/** What is still wrong in a project that has been left in peace, if anything. */
export function unsettled(rig, referee) {
  if (!rig.fleet.isReady) return 'the provider is not ready';
  const report = rig.fleet.report();
  const reported = [
    ...report.pools.flatMap(({ name }) => rig.instancesIn(name).map(({ id }) => id)),
    ...report.strayServers.map(idOf),
  ];
  // The autoscaler is not shown a replacement or a rebuilt server that has no Node.
  const hidden = rig
    .ours()
    .filter((server) => findCandidate(server, rig) ?? getRebuildStep(server))
    .filter((server) => !reported.includes(idOf(server)));
  const known = report.pools.flatMap(({ servers }) => servers.map(idOf));
  reported.push(...hidden.map(idOf).filter((id) => known.includes(id)));
  const billed = rig.ours().map(idOf);
  if (reported.sort().join() !== billed.sort().join()) {
    return `reported ${reported.join()}, and billed for ${billed.join()}`;
  }
  const nodes = new Set(rig.nodes().map(({ name }) => name));
  const empty = rig.simulator.project.placementGroups.find(({ servers }) => servers.size === 0);
  return [
    ...report.pools.map((pool) => unsettledPool(rig, pool, nodes)),
    ...rig.ours().map((server) => unfinishedDelete(rig, referee, server, nodes)),
    ...(rig.kubernetes ? report.pools.flatMap((pool) => unsyncedNodes(rig, pool, nodes)) : []),
    empty && `placement group ${empty.name} is empty`,
  ].find(Boolean);
}

function unsettledPool(rig, { name, min, max, servers: reports }, nodes) {
  const servers = rig.ours(name);
  const working = servers.filter((server) => nodes.has(server.name) && !isMarked(server));
  const useless = servers.filter((server) => !working.includes(server));
  for (const server of useless) {
    if (!server.protected && !isUndeletable(server)) return `${server.name} is billed for nothing`;
    if (!reports.find(({ id }) => id === server.id)?.problem) return `${server.name} is unreported`;
  }
  const demand = rig.demand[name] ?? 0;
  const fewest = Math.min(max - useless.length, Math.max(min, demand));
  // The model moves no pod onto a protected node to free another.
  const needed = working.filter(
    (server) => server.protected || rig.pods?.listMovablePods(server.name)[0],
  );
  const most = Math.max(min, demand, needed.length);
  // A server without a Node that a person has protected counts as one of the pool's.
  const kept = useless.filter((server) => server.protected).length;
  const replacements = working.filter((server) => findCandidate(server, rig)).length;
  const hasEnough = working.length + kept >= fewest || freeAddresses(rig, name) === 0;
  const isSettled = hasEnough && working.length - replacements <= most;
  return isSettled ? undefined : `${name} has ${working.length} servers for ${fewest} to ${most}`;
}

function unfinishedDelete(rig, referee, server, nodes) {
  const accepted = referee.deletes.get(server.name);
  if (!accepted || server.protected || (isUndeletable(server) && isMarked(server)))
    return undefined;
  // The delete was for the earlier server of that name.
  if (referee.excused.has(server.name) && !accepted.hasNode) return undefined;
  if (nodes.has(server.name) && (!accepted.hasNode || !isMarked(server))) return undefined;
  // Hetzner had the delete, which is all that an OK promises, and failed it when nobody was looking.
  const hasChangedHands = accepted.provider !== rig.provider || accepted.wasInterrupted;
  if (wasSentDelete(server) && !isMarked(server) && hasChangedHands) return undefined;
  return `the delete of ${server.name} in ${poolOf(server)} was accepted, and is not finished`;
}

function unsyncedNodes(rig, { name: pool, servers }, nodes) {
  return servers
    .filter(({ name }) => nodes.has(name))
    .map(({ name, outdated }) => {
      const { labels = {}, annotations = {} } = rig.kubernetes.get(name)?.metadata ?? {};
      const isSynced =
        annotations['hcloud-pools/checked'] && labels['hcloud-pools/outdated'] === outdated;
      return isSynced ? undefined : `Node ${name} of ${pool} is not in sync`;
    });
}
