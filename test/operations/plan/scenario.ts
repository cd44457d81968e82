// Runs `plan` on the fleet rig, and observes what `serve` then does with the same config.
import { HetznerClient } from '../../../src/hetzner/client.ts';
import { computeChanges } from '../../../src/operations/plan/compute-changes.ts';
import { readLiveState } from '../../../src/operations/plan/read-live-state.ts';
import { TOKEN } from '../../support/fleet-rig.ts';
import { aPlan } from '../../support/pools.ts';

export const NEW_IMAGE = { amd64: 'debian-13' };

/** `methods` collects the HTTP method of each request to Hetzner. */
export async function runPlan(rig, pools, { hasKubernetes = true, methods = [], ...config } = {}) {
  const { clock, simulator } = rig;
  const client = new HetznerClient({
    endpoint: simulator.endpoint,
    token: () => TOKEN,
    clock,
    fetch(url, init) {
      methods.push(init.method ?? 'GET');
      return simulator.fetch(url, init);
    },
  });
  // Any other call would throw.
  const { clusterUid, listNodes, listObjects } = rig.kubernetes;
  const kubernetes = hasKubernetes
    ? Promise.resolve({ clusterUid, listNodes, listObjects })
    : undefined;
  const live = await clock.run(readLiveState(aPlan(pools, config), { client, kubernetes, clock }));
  return computeChanges(live);
}

export const listChanges = ({ pools }) => pools.flatMap(({ changes }) => changes);

/** `action (keys)` → how many servers. */
export function countChanges(plan) {
  const counts = {};
  for (const { action, keys, servers, newServers } of listChanges(plan)) {
    const title = `${action} (${keys.join(', ')})`;
    counts[title] = (counts[title] ?? 0) + (servers.length || newServers.length);
  }
  return counts;
}

export const listServerNames = (plan, ...actions) =>
  listChanges(plan)
    .filter(({ action }) => actions.includes(action))
    .flatMap(({ servers }) => servers.flatMap(({ name }) => name ?? []))
    .sort();
