// npm run bench -- [scenario…] [option…]. docs/reference/benchmarks.md has the method.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { Argument, InvalidArgumentError, Option, program } from 'commander';
import { CONTROL_PLANE_PROGRAMS } from '../test/support/control-plane.ts';
import { hasPrograms } from '../test/support/programs.ts';
import { bestOptions, measureCatalogOptions } from './best-options.ts';
import { drawChart } from './chart.ts';
import { commands } from './commands.ts';
import { CONTENDER_NAMES, compareConsolidation } from './consolidation.ts';
import { measureConsolidationPlanning } from './consolidation-planning.ts';
import { podMixes, threeBatches } from './cost.ts';
import { formatFigures, type Figure } from './figure.ts';
import { footprint } from './footprint.ts';
import { idle } from './idle.ts';
import { measureSoldOutRoll, measureWorkloadRoll } from './image-roll.ts';
import { largeCluster, measureLargeCatalogPool } from './large-cluster.ts';
import { measureLargeRoll } from './large-roll.ts';
import { measurePlan } from './plan.ts';
import { roll } from './roll.ts';
import { rpcs } from './rpcs.ts';
import { burst, onePod, soldOut, tooLarge } from './scale-up.ts';
import { slowHetzner } from './slow-hetzner.ts';
import { spare } from './spare.ts';

/** These mostly wait, and measure nothing that depends on the CPU, so they run together. */
const WAITING = { 'one-pod': onePod, 'sold-out': soldOut, 'too-large': tooLarge, idle };

/** A benchmark that prints a table of its own. */
const script =
  (load: () => Promise<unknown>, ...programs: string[]) =>
  async () => {
    console.log();
    if (hasPrograms(...programs)) await load();
    return [];
  };

const SCENARIOS: Record<string, (options) => Promise<Figure[]>> = {
  burst,
  ...WAITING,
  'three-batches': threeBatches,
  'pod-mixes': podMixes,
  spare,
  roll,
  'roll-workloads': measureWorkloadRoll,
  'roll-sold-out': measureSoldOutRoll,
  'roll-large': measureLargeRoll,
  consolidation: compareConsolidation,
  'consolidation-planning': measureConsolidationPlanning,
  'best-options': bestOptions,
  'catalog-options': measureCatalogOptions,
  'large-cluster': largeCluster,
  'catalog-large': measureLargeCatalogPool,
  'slow-hetzner': slowHetzner,
  footprint,
  rpcs,
  commands,
  plan: measurePlan,
  'node-sync': script(() => import('./node-sync.ts'), ...CONTROL_PLANE_PROGRAMS),
  'paid-hour': script(() => import('./paid-hour.ts')),
};
const CHARTED = ['burst', ...Object.keys(WAITING)];
const RESULTS = new URL('../.tools/bench/', import.meta.url);
const resultsOf = (name: string) => new URL(`${name}.json`, RESULTS);

async function run(name: string): Promise<void> {
  const figures = await SCENARIOS[name](program.opts());
  if (figures.length === 0) return;
  console.log(`\n${formatFigures(figures)}`);
  mkdirSync(RESULTS, { recursive: true });
  writeFileSync(resultsOf(name), JSON.stringify(figures));
}

function writeChart(): void {
  const figures = CHARTED.flatMap((name) => JSON.parse(readFileSync(resultsOf(name), 'utf8')));
  if (figures.some(({ inTree }) => inTree === undefined)) {
    throw new Error(`The chart needs both providers' figures for ${CHARTED.join(', ')}.`);
  }
  writeFileSync(new URL('../docs/reference/benchmarks.svg', import.meta.url), drawChart(figures));
}

function parseCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a positive integer.');
  return Number(text);
}

const buildListOption = (flags: string, description: string, choices: string[]) =>
  new Option(flags, description).choices(choices).default(choices, 'each in turn');

program
  .addArgument(new Argument('[scenario...]', 'default: all').choices(Object.keys(SCENARIOS)))
  .option('--chart', "redraw docs/reference/benchmarks.svg from each scenario's latest run")
  .option('--nodes <count>', 'roll-* and plan: the number of Nodes', parseCount)
  .optionsGroup('Options of consolidation:')
  .addOption(buildListOption('--contender <name...>', 'what manages the nodes', CONTENDER_NAMES))
  .addOption(buildListOption('--types <set...>', 'the allowed server types', ['shared', 'all']))
  .addOption(buildListOption('--cx <stock...>', 'the stock of cx types', ['in-stock', 'sold-out']))
  .option('--workloads <source>', "a seed, or an environment of GOV.UK's workloads", '1')
  .option('--waves <count>', 'the number of batches in which they arrive', parseCount, 22)
  .option('--consolidate-after <seconds>', 'for every contender', parseCount, 15)
  .parse();
const names = program.args.length > 0 ? program.args : Object.keys(SCENARIOS);

const gigabytes = Math.round(totalmem() / 2 ** 30);
console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}, ${gigabytes} GB`);
for (const name of names.filter((name) => !(name in WAITING))) await run(name);
await Promise.all(names.filter((name) => name in WAITING).map(run));
if (program.opts().chart) writeChart();
