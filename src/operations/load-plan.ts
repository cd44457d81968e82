import { loadConfig } from '../config/load.ts';
import { describeNode } from '../pools/description.ts';
import type { Plan, PoolPlan } from '../pools/plan.ts';
import type { Pool } from '../pools/pool.ts';
import { UserDataError } from '../userdata/error.ts';
import { planPool } from '../userdata/render.ts';

type LoadedPlan = Plan & { files: string[] };

/**
 * Runs every offline check, and throws one error that lists every problem. `files` are the config
 * and the user-data files that were read. With `userData: false` none is read, and the user-data
 * of the pools that name one is empty.
 */
export function loadPlan(
  file: string,
  { userData = true, skipInvalidPools = false } = {},
): LoadedPlan {
  const planned = new Map<Pool, PoolPlan>();
  const { config, files, refusedPools } = loadConfig(file, {
    userData,
    skipInvalidPools,
    checkUserData: (shared, pool) => {
      try {
        planned.set(pool, planPool(shared, pool));
        return undefined;
      } catch (error) {
        if (error instanceof UserDataError) return error.message;
        throw error;
      }
    },
  });
  const pools = config.pools.map(
    (pool) => planned.get(pool) ?? { pool, description: describeNode(config, pool), userData: '' },
  );
  const refused = new Map(refusedPools.map(({ name, messages }) => [name, messages.join('\n')]));
  return { config, pools, files, refused };
}

/**
 * For commands that only look. As at the start of `serve`, a pool with a mistake is left out. One
 * whose user-data alone is at fault stays, without it: those files hold secrets, and may well be
 * absent in a CI or where a config is reviewed. `userDataErrors` has those pools, by name.
 */
export function loadPlanLeniently(file: string): {
  plan: Plan;
  userDataErrors: ReadonlyMap<string, string>;
} {
  const complete = tryLoadPlan(file);
  if (complete.plan?.refused.size === 0) return { plan: complete.plan, userDataErrors: new Map() };
  const bare = loadPlan(file, { userData: false, skipInvalidPools: true });
  const userDataErrors = new Map<string, string>();
  const pools = bare.pools.map((barePool) => {
    const { name } = barePool.pool;
    const error = complete.error ?? complete.plan?.refused.get(name);
    if (error !== undefined) userDataErrors.set(name, error);
    return complete.plan?.pools.find(({ pool }) => pool.name === name) ?? barePool;
  });
  const config = { ...bare.config, pools: pools.map(({ pool }) => pool) };
  return { plan: { ...bare, config, pools }, userDataErrors };
}

function tryLoadPlan(file: string): { plan?: Plan; error?: string } {
  try {
    return { plan: loadPlan(file, { skipInvalidPools: true }) };
  } catch (error) {
    return { error: (error as Error).message };
  }
}
