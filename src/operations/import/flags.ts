// The in-tree autoscaler's flags, as the chart's autoscaler.extraArgs.
import { duration } from '../../config/values.ts';
import { MINUTE } from '../../time/clock.ts';
import { LIST_FLAGS, PORTABLE_FLAGS } from './portable-flags.ts';
import type { Note, Source } from './source.ts';

/** A flag's name → its values, in order. */
type Flags = Map<string, string[]>;

const PROVISION_FLAG = 'max-node-provision-time';
const DEFAULT_JOIN_MINUTES = 15;
const DEFAULT_CREATION_MINUTES = 5;

/** Why a flag that is not portable is left out. The first match counts. */
const REASONS: readonly (readonly [RegExp, string])[] = [
  [
    /^(cloud-provider|cloud-config|node-group-auto-discovery)$/,
    'the autoscaler now gets its groups through --cloud-provider=externalgrpc.',
  ],
  [
    /^(address|namespace|leader-elect(-resource-(lock|namespace))?|node-info-cache-expire-time)$/,
    'the chart decides that.',
  ],
  [
    /^(kubeconfig|kubernetes)$/,
    "the chart's autoscaler scales the cluster that it runs in. Install it in the cluster that " +
      'this flag pointed to, which then needs the token Secret too.',
  ],
  [
    /^((also)?logtostderr|log-(dir|file|file-max-size))$/,
    "the chart's autoscaler logs to stderr, and can write no file.",
  ],
  [
    /^(scheduler-config-file|grpc-expander-.*)$/,
    'that needs a file in the pod. To keep it, add autoscaler.extraVolumeMounts too.',
  ],
  [
    /^(capacity-(buffer|quotas)-|check-capacity-|(enable-)?provisioning-request)/,
    'that feature needs its CRD and more permissions, and without them the autoscaler buys ' +
      'nothing. To keep it, add autoscaler.extraRules too.',
  ],
];
const NOT_EVERYWHERE =
  'not every autoscaler version that the chart may run supports that, and an unknown flag stops it. ' +
  "If your cluster's version takes it, add it to autoscaler.extraArgs.";

/** Each flag that is left out or changed gets a note. `hasPriorities`: the pools now hold them. */
export function extraArgsOf(
  source: Source,
  hasPriorities: boolean,
  note: Note,
): Record<string, string | string[]> {
  const flags = portableFlagsOf(source, note);
  addOurExpander(flags, hasPriorities, note);
  addCreationTime(flags, source.variable('HCLOUD_SERVER_CREATION_TIMEOUT').trim(), note);
  return Object.fromEntries(
    [...flags].map(([name, values]) => [name, values.length > 1 ? values : values.join()]),
  );
}

function portableFlagsOf({ flags, deployment }: Source, note: Note): Flags {
  const kept: Flags = new Map();
  const leftOut = new Map<string, Set<string>>();
  for (const flag of flags) {
    const [, written = '', value = 'true'] = /^-+([^=]*)(?:=(.*))?$/s.exec(flag) ?? [];
    const name = written.replaceAll('_', '-');
    if (PORTABLE_FLAGS.has(name)) {
      const earlier = LIST_FLAGS.has(name) ? kept.get(name) : undefined;
      kept.set(name, [...(earlier ?? []), deployment?.expand(value) ?? value]);
    } else {
      const reason = REASONS.find(([names]) => names.test(name))?.[1] ?? NOT_EVERYWHERE;
      leftOut.getOrInsertComputed(reason, () => new Set()).add(`--${name}`);
    }
  }
  // Without their values, since one may be a URL with a password.
  for (const [reason, names] of leftOut) note(`Left out ${[...names].join(', ')}: ${reason}`);
  return kept;
}

function addOurExpander(flags: Flags, hasPriorities: boolean, note: Note): void {
  const old = flags.get('expander')?.at(-1);
  if (old === undefined) return;
  const names = old.split(',');
  // A ConfigMap that could not be carried over is still in the cluster, and goes on deciding first.
  const first = names.includes('priority') && !hasPriorities ? ['priority', 'grpc'] : ['grpc'];
  const others = names.filter((name) => !['', 'priority', 'grpc'].includes(name));
  const expander = [...first, ...others].join(',');
  flags.set('expander', [expander]);
  if (expander === old) return;
  note(
    `--expander=${old} became ${expander}. grpc is the provider's expander, which ranks by ` +
      "priority, a pool's lists and price.",
  );
}

/** In-tree, the time to join starts once the server is made. Here one limit covers both. */
function addCreationTime(flags: Flags, timeout: string, note: Note): void {
  const isMinutes = /^0*[1-9]\d{0,5}$/.test(timeout);
  if (timeout && !isMinutes) {
    note('Left out HCLOUD_SERVER_CREATION_TIMEOUT, which is not a number of minutes above zero.');
  }
  const given = duration.safeParse(flags.get(PROVISION_FLAG)?.at(-1)).data;
  if (!isMinutes && !given) return;
  const toCreate = isMinutes ? Number(timeout) : DEFAULT_CREATION_MINUTES;
  const toJoin = given ? Math.ceil(given / MINUTE) : DEFAULT_JOIN_MINUTES;
  flags.set(PROVISION_FLAG, [`${toCreate + toJoin}m`]);
  note(
    `--${PROVISION_FLAG} is now ${toCreate + toJoin}m. It covers the ${toCreate} minutes that a ` +
      `server had to be created (HCLOUD_SERVER_CREATION_TIMEOUT), and the ${toJoin} to join.`,
  );
}
