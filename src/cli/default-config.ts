import { existsSync } from 'node:fs';

/** The chart sets it in the provider's container. */
export const CONFIG_VARIABLE = 'HCLOUD_POOLS_CONFIG';
export const DEFAULT_CONFIG = './pools.yaml';

/** The config of a command that has no `--config`. */
export function getDefaultConfig(): string {
  const path = process.env[CONFIG_VARIABLE];
  if (path) return path;
  if (existsSync(DEFAULT_CONFIG)) return DEFAULT_CONFIG;
  throw new Error(`Give --config FILE, or set ${CONFIG_VARIABLE}. There is no ${DEFAULT_CONFIG}.`);
}
