// The set-up that the rebuild tests share.
import { HOUR } from '../../src/time/clock.ts';
import { setStock, startFullPool } from './scenario.ts';

export const WITH_FALLBACK = { serverTypes: ['cx23', 'cpx22'] };
export const REBUILD_LABEL = 'hcloud-pools/rebuild';

export function addRebuildHelpers(scenario) {
  const { originals } = scenario;
  const isRebuilt = ({ rebuildCount, labels }) => rebuildCount > 0 && !labels[REBUILD_LABEL];
  const listOutdated = () =>
    scenario.fleet.report().pools[0].servers.filter(({ outdated }) => outdated);
  return Object.assign(scenario, {
    listOutdated,
    /** For each original server, how many rebuild requests Hetzner has accepted. */
    listRequestCounts: () =>
      originals.map(
        ({ actions }) => actions.filter(({ command }) => command === 'rebuild_server').length,
      ),
    /** Until only up-to-date original servers are left, and no rebuild goes on. */
    finishRebuilds: (timeoutMs = HOUR) =>
      scenario.runUntil(
        () =>
          scenario.ours().length === originals.length &&
          originals.some(isRebuilt) &&
          originals.every(({ labels }) => !labels[REBUILD_LABEL]) &&
          listOutdated().length === 0,
        timeoutMs,
      ),
  });
}

/** A pool of cx23, which has sold out since. Hetzner does not announce that until its catalog is read. */
export async function startSoldOutPool(size, poolKeys, start = startFullPool) {
  const scenario = await start(size, { ...WITH_FALLBACK, ...poolKeys });
  setStock(scenario.simulator, 'cx23', 'fsn1', 0);
  return addRebuildHelpers(scenario);
}
