import { loadPlan } from '../../operations/load-plan.ts';
import { listBuiltInTypes, listLiveTypes } from '../../operations/server-types.ts';
import type { Pool } from '../../pools/pool.ts';
import { getDefaultConfig } from '../default-config.ts';
import { findPool } from '../find-pool.ts';
import { clientFromEnvironment } from '../hetzner-access.ts';
import { hasToken } from '../has-token.ts';
import { formatTypes } from '../output/types-table.ts';

interface Options {
  readonly config?: string;
  readonly json?: boolean;
}

export async function run(poolName: string | undefined, options: Options): Promise<void> {
  const { json, config = poolName === undefined ? undefined : getDefaultConfig() } = options;
  const pools = config === undefined ? undefined : loadPools(config, poolName);
  const listing = hasToken()
    ? await listLiveTypes(clientFromEnvironment(), pools)
    : listBuiltInTypes(pools);
  if (json) console.log(JSON.stringify(listing, null, 2));
  else if (listing.types.length > 0) console.log(formatTypes(listing));
  if (listing.errors.length > 0) throw new Error(listing.errors.join('\n'));
}

function loadPools(config: string, poolName: string | undefined): readonly Pool[] {
  const plan = loadPlan(config, { userData: false });
  return poolName === undefined ? plan.config.pools : [findPool(plan, poolName).pool];
}
