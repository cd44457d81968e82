import { redactSecrets } from '../../config/secrets.ts';
import { loadSparePods } from '../../config/spare.ts';
import { adviceOn, collectMessages } from '../../operations/check/advice.ts';
import {
  findPublishedMismatch,
  listUnpublishedNames,
} from '../../operations/check/published-names.ts';
import type { LiveCheck } from '../../operations/check/live.ts';
import type { Plan } from '../../pools/plan.ts';
import { loadPlan } from '../../operations/load-plan.ts';
import { formatCosts } from '../output/cost-table.ts';
import { formatCount } from '../output/units.ts';

interface Options {
  readonly config: string;
  readonly json?: boolean;
  readonly live?: boolean;
  readonly userData: boolean;
}

interface CheckResult extends LiveCheck {
  /** These three are absent when the check could not be completed. */
  readonly cluster?: string;
  readonly poolCount?: number;
  readonly maxServerCount?: number;
}

const NO_FINDINGS: LiveCheck = { errors: [], warnings: [], notes: [], costs: [], currency: '' };

export async function run(options: Options): Promise<void> {
  const printResult = options.json ? printJson : printText;
  const result = await checkConfig(options).catch((error: unknown) => {
    if (options.json)
      printJson({ ...NO_FINDINGS, errors: [redactSecrets((error as Error).message)] });
    throw error;
  });
  printResult(result, options);
  if (result.errors.length > 0) {
    throw new Error(result.errors.map((error) => `error: ${error}`).join('\n'));
  }
}

async function checkConfig({ config, live, userData }: Options): Promise<CheckResult> {
  const plan = loadPlan(config, { userData });
  const advice = adviceOn(plan);
  const found = live ? await checkAtHetzner(plan, config) : checkOffline(plan);
  const { cluster, pools } = plan.config;
  return {
    cluster,
    poolCount: pools.length,
    maxServerCount: pools.reduce((sum, { max }) => sum + max, 0),
    ...found,
    warnings: [...advice.warnings, ...found.warnings],
    notes: [...advice.notes, ...found.notes],
  };
}

function printJson(result: CheckResult): void {
  console.log(JSON.stringify({ isValid: result.errors.length === 0, ...result }, undefined, 2));
}

function printText(result: CheckResult, { config, live, userData }: Options): void {
  const { cluster = '', poolCount = 0, maxServerCount = 0, costs, currency } = result;
  for (const note of result.notes) console.log(`note: ${note}`);
  for (const warning of result.warnings) console.log(`warning: ${warning}`);
  if (result.errors.length > 0) return;
  if (costs.length > 0) console.log(formatCosts(costs, currency));
  console.log(
    `${config} is valid: cluster ${cluster}, ${formatCount(poolCount, 'pool')}, at most ${formatCount(maxServerCount, 'server')}.`,
  );
  if (!userData) console.log('User-data files were not read.');
  if (!live) console.log('Names were not looked up at Hetzner; --live does that.');
}

function checkOffline({ pools }: Plan): LiveCheck {
  return {
    ...NO_FINDINGS,
    errors: collectMessages(pools, ({ pool }) => [findPublishedMismatch(pool) ?? []].flat()),
    warnings: collectMessages(pools, ({ pool }) => listUnpublishedNames(pool)),
  };
}

/** Its modules are loaded only here, so that the offline check starts quickly. */
async function checkAtHetzner(plan: Plan, config: string): Promise<LiveCheck> {
  const { checkLive } = await import('../../operations/check/live.ts');
  const { clientFromEnvironment } = await import('../hetzner-access.ts');
  const sparePods = loadSparePods(config);
  return checkLive(plan, clientFromEnvironment(), sparePods);
}
