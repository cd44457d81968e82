import { dirname, resolve } from 'node:path';
import {
  AUTO_PLACEMENT,
  SERVERS_PER_PLACEMENT_GROUP,
  type Config,
  type Pool,
} from '../pools/pool.ts';
import { isChartValue } from './chart-keys.ts';
import { Document, MAX_VALUES, isMapping } from './document.ts';
import { readText } from './files.ts';
import { checkShape } from './issues.ts';
import { Layer, Layers } from './layers.ts';
import { readPool } from './pool.ts';
import { Problems, formatPools, type Report } from './problems.ts';
import { EXTENSION_KEY, MAX_POOLS, configSchema } from './schema.ts';
import { redactSecrets } from './secrets.ts';
import { UserDataReader } from './user-data.ts';
import { LABEL_VALUE } from './values.ts';

interface LoadOptions {
  /** Whether to read user-data files. */
  readonly userData?: boolean;
  /**
   * Called for each pool whose user-data is at hand, even while the file has other problems.
   * Returns what is wrong with it, if anything.
   */
  readonly checkUserData?: (config: Omit<Config, 'pools'>, pool: Pool) => string | undefined;
  /**
   * Leaves out the pools that have problems, and returns them as `refusedPools`. A problem of the
   * whole file, or in every pool, still throws.
   */
  readonly skipInvalidPools?: boolean;
}

interface LoadedConfig {
  readonly config: Config;
  /** The config and the user-data files that it names. */
  readonly files: string[];
  /** Each with its lines of the error that would otherwise be thrown. */
  readonly refusedPools: { readonly name: string; readonly messages: readonly string[] }[];
}

interface Declared {
  readonly pool: Pool;
  readonly layers: Layers;
}

/** Throws one error that lists every problem. */
export function loadConfig(
  file: string,
  { userData = true, checkUserData, skipInvalidPools = false }: LoadOptions = {},
): LoadedConfig {
  const problems = new Problems(file);
  const document = Document.parse(readText(file), problems);
  const reportFor =
    (pool?: string): Report =>
    (path, message) =>
      problems.add(document.lineOf(path), path, message, pool);

  const root = document.value;
  if (!isMapping(root)) throw new Error(`${file}:1: Write a map with the keys cluster and pools.`);
  const names = document.keysOf(root.pools);
  if (names.length > MAX_POOLS) {
    reportFor()(['pools'], `${names.length} pools are over the limit of ${MAX_POOLS}.`);
    problems.throwIfAny();
  }
  if (document.sizeOf(root.pools) + names.length * document.sizeOf(root.defaults) > MAX_VALUES) {
    const counted = `counting the defaults once for each of the ${names.length} pools`;
    reportFor()(['defaults'], `Over the limit of ${MAX_VALUES} values, ${counted}.`);
    problems.throwIfAny();
  }
  const keys = Object.entries(root).filter(
    ([key, value]) => !EXTENSION_KEY.test(key) && !isChartValue(key, value),
  );
  checkShape(configSchema, Object.fromEntries(keys), reportFor());

  const { shape } = configSchema;
  const shared = {
    cluster: shape.cluster.safeParse(root.cluster).data ?? '',
    importServerLabels: [
      shape.importServerLabels.safeParse(root.importServerLabels).data ?? [],
    ].flat(),
    extraStartupTaints: shape.autoscaler.safeParse(root.autoscaler).data?.extraStartupTaints ?? [],
  };
  const defaults = new Layer(root.defaults, ['defaults']);
  const reader = new UserDataReader(dirname(file), userData);
  const declared: Declared[] = [];
  for (const name of names) {
    const own = new Layer((root.pools as Record<string, unknown>)[name], ['pools', name]);
    const layers = new Layers(defaults, own);
    const report = reportFor(name);
    const { path, bytes } = reader.read(layers, report);
    const pool = readPool(layers, { ...shared, name, userData: bytes ?? Buffer.alloc(0) }, report);
    const problem = bytes && layers.get('bootstrap') && checkUserData?.(shared, pool);
    if (problem) report(path, problem);
    declared.push({ pool, layers });
  }
  checkPlacementGroups(declared, reportFor);

  const refused = skipInvalidPools ? problems.byPool() : undefined;
  const pools = declared.map(({ pool }) => pool).filter(({ name }) => !refused?.has(name));
  if (!refused || pools.length === 0) problems.throwIfAny();
  return {
    config: { ...shared, pools },
    files: [resolve(file), ...reader.files],
    refusedPools: [...(refused ?? [])].map(([name, messages]) => ({
      // A valid name identifies the pool's servers. Any other may be a pasted secret.
      name: LABEL_VALUE.test(name) ? name : redactSecrets(name),
      messages,
    })),
  };
}

function checkPlacementGroups(
  declared: readonly Declared[],
  reportFor: (pool: string) => Report,
): void {
  for (const { pool, layers } of declared) {
    const group = pool.placementGroup;
    if (group === undefined || group === AUTO_PLACEMENT) continue;
    const members = declared.map((other) => other.pool).filter((p) => p.placementGroup === group);
    const total = members.reduce((sum, { max }) => sum + max, 0);
    if (total <= SERVERS_PER_PLACEMENT_GROUP) continue;
    reportFor(pool.name)(
      layers.pathOf('placementGroup'),
      `A placement group holds ${SERVERS_PER_PLACEMENT_GROUP} servers, but ` +
        `${formatPools(members.map(({ name }) => name))} may put ${total} in this one. ` +
        `Lower max, or write "placementGroup: ${AUTO_PLACEMENT}".`,
    );
  }
}
