import { priorityConfigMap } from '../../config/priorities.ts';
import { userDataNotes, userDataWarnings } from '../../operations/check/user-data-advice.ts';
import { settingsByName } from '../../pools/kubelet.ts';
import type { Labels } from '../../pools/labels.ts';
import { offeringsOf } from '../../pools/offerings.ts';
import { ARCHITECTURES } from '../../pools/pool.ts';
import { formatRequirements } from '../../pools/requirements.ts';
import type { PoolPlan } from '../../pools/plan.ts';
import { formatTaint, type Taint } from '../../pools/taints.ts';
import { platformLabels } from '../../pools/template.ts';
import { findPool } from '../find-pool.ts';
import { reportFailure } from '../output/failure.ts';
import { loadPlan, loadPlanLeniently } from '../../operations/load-plan.ts';
import { formatTable } from '../output/table.ts';

interface Options {
  readonly config: string;
  readonly userData?: boolean;
  readonly priorities?: boolean;
  readonly namespace: string;
}

export function run(name: string | undefined, options: Options): void {
  const { config, userData = false, priorities, namespace } = options;
  if (priorities && (name !== undefined || userData)) {
    throw new Error('--priorities covers all pools. Give it no pool and no --user-data.');
  }
  if (userData) return print(findPool(loadPlan(config), name).userData);
  if (priorities) {
    return print(priorityConfigMap(loadPlan(config, { userData: false }).config.pools, namespace));
  }
  const { plan, userDataErrors } = loadPlanLeniently(config);
  const pool = findPool(plan, name);
  const userDataError = userDataErrors.get(pool.pool.name);
  const caveats = userDataError
    ? [`this leaves out the user-data, which can change the last two columns:\n${userDataError}`]
    : [];
  const remarks = [
    ...userDataNotes(pool).map((note) => `note: ${note}`),
    ...[...userDataWarnings(pool), ...caveats].map((warning) => `warning: ${warning}`),
  ];
  print(`${[summary(pool), sideBySide(pool), ...remarks].join('\n\n')}\n`);
}

/** Adds no line break. A reader that has seen enough, such as `head`, is no failure. */
function print(text: string): void {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') reportFailure(error);
  });
  process.stdout.write(text);
}

function summary({ pool }: PoolPlan): string {
  const { amd64, arm64 } = pool.image;
  const images = Object.entries(pool.image).map(([arch, image]) => `${image} (${arch})`);
  const ips = [pool.publicIPv4 && 'IPv4', pool.publicIPv6 && 'IPv6'].filter(Boolean);
  const { requirements, maxMonthlyCost } = pool;
  const offerings = offeringsOf(pool);
  const typeNames = new Set(offerings.map(({ serverType }) => serverType));
  const costLimit = maxMonthlyCost === undefined ? '' : `, at most ${maxMonthlyCost} a month`;
  const facts = {
    Pool: `${pool.name}, ${pool.min} to ${pool.max} servers${costLimit}`,
    'Server type': requirements ? formatRequirements(requirements) : pool.serverTypes.join(', '),
    ...(requirements && { 'Known matches': [...typeNames].join(', ') }),
    Location: pool.locations.join(', ') + (pool.spread ? ' (spread evenly)' : ''),
    'Node groups': requirements
      ? `${pool.name}/TYPE/LOCATION`
      : offerings.map(({ groupId }) => groupId).join(', '),
    Image: amd64 === arm64 ? amd64 : images.join(', '),
    Bootstrap: pool.bootstrap,
    Network: [pool.network, pool.subnet].filter(Boolean).join(', subnet '),
    'Public IP': ips.join(', '),
    'SSH keys': pool.sshKeys.join(', '),
    Firewalls: pool.firewalls.join(', '),
    'Placement group': pool.placementGroup,
  };
  return formatTable(Object.entries(facts).map(([name, value]) => [name, value || 'none']));
}

function sideBySide(plan: PoolPlan): string {
  const { description: node } = plan;
  const platform = knownPlatformLabels(plan);
  const labels = { ...node.importedLabels, ...node.nodeLabels };
  // What we send is not what the kubelet gets, if nothing on the server reads it.
  const sent = (cells: Labels): Labels =>
    plan.mismatch ? each(Object.keys(cells), '(see the warning)') : cells;
  const sections = [
    section('LABEL', node.serverLabels, labels, {
      ...each(Object.keys(labels), '(by Node sync)'),
      ...sent(node.registration.labels),
    }),
    section('PLATFORM LABEL', {}, platform, each(Object.keys(platform), '(by the platform)')),
    section('TAINT', {}, taintCells(node.taints), {
      ...taintCells(node.unsent.taints, '(by Node sync)'),
      ...sent(taintCells(node.registration.taints)),
    }),
    section('KUBELET SETTING', {}, settingsByName(node.effectiveKubelet), {
      ...each(Object.keys(settingsByName(node.effectiveKubelet)), '(its default)'),
      ...sent(settingsByName(node.registration.settings)),
      ...each(Object.keys(settingsByName(node.ownKubelet)), '(by your user-data)'),
      ...sent(settingsByName(node.registration.declared)),
    }),
  ];
  return formatTable(sections.flat().slice(1));
}

/** A blank row, a heading, and a row for each key that any of the columns has. */
function section(title: string, ...columns: Labels[]): string[][] {
  const cell = (column: Labels, key: string): string =>
    Object.hasOwn(column, key) ? column[key] || '""' : '-';
  const rows = [...new Set(columns.flatMap((column) => Object.keys(column)))]
    .sort()
    .map((key) => [key, ...columns.map((column) => cell(column, key))]);
  return rows.length > 0 ? [[], [title, 'SERVER', 'TEMPLATE', 'KUBELET'], ...rows] : [];
}

const each = (keys: string[], cell: string): Labels =>
  Object.fromEntries(keys.map((key) => [key, cell]));

const taintCells = (taints: readonly Taint[], cell = 'yes'): Labels =>
  each(taints.map(formatTaint), cell);

/** Each label's values over the pool's offerings. Only Hetzner knows a type's architecture. */
function knownPlatformLabels({ pool }: PoolPlan): Labels {
  const values = new Map<string, Set<string>>();
  for (const { serverType: name, location } of offeringsOf(pool)) {
    for (const architecture of pool.requirements?.architecture ?? ARCHITECTURES) {
      const labels = platformLabels('(its name)', { name, architecture }, location, pool.zoneLabel);
      for (const [key, value] of Object.entries(labels)) {
        values.getOrInsertComputed(key, () => new Set()).add(value);
      }
    }
  }
  return Object.fromEntries([...values].map(([key, set]) => [key, [...set].join(' or ')]));
}
