import { z } from 'zod';
import type { NodeDescription } from '../pools/description.ts';
import { MAP_FLAGS, settingsAsFlags } from '../pools/kubelet.ts';
import { labelPairs, pickLabels } from '../pools/labels.ts';
import type { KubeletSettings, Quantities } from '../pools/pool.ts';
import { formatTaint, taintIdentity } from '../pools/taints.ts';
import type { Patch } from './yaml-patch.ts';

const flag = z.union([z.string(), z.number(), z.array(z.string())]).nullish();
const quantities = z.record(z.string(), z.unknown()).nullish();

/** The user's kubelet flags, as far as they are read here. Talos takes a list for a repeated flag. */
export const argsSchema = z.object({
  'node-labels': flag,
  'register-with-taints': flag,
  'max-pods': flag,
  'kube-reserved': flag,
  'system-reserved': flag,
  'eviction-hard': flag,
});

export function flagValues(args: Record<string, z.infer<typeof flag>>, name: string): string[] {
  return [args[name] ?? []].flat().map(String);
}

/** The user's KubeletConfiguration, as far as it is read here. */
export const configSchema = z.object({
  registerWithTaints: z.array(z.looseObject({ key: z.string(), effect: z.string() })).nullish(),
  kubeReserved: quantities,
  systemReserved: quantities,
  evictionHard: quantities,
});

/**
 * What to change in the kubelet's flags and config. A flag replaces the config's value, so each
 * setting goes where the user has theirs, and otherwise in the config.
 */
export function kubeletPatch(
  { registration }: NodeDescription,
  theirArgs: z.infer<typeof argsSchema>,
  theirConfig: z.infer<typeof configSchema>,
): { args: Patch; config: Patch | undefined } {
  const { labels, taints, settings, declared } = registration;
  const theirs = (name: string): string[] => flagValues(theirArgs, name);
  const args: Record<string, string> = {
    'node-labels': mergeLists([...theirs('node-labels'), ...labelPairs(labels)]),
  };
  const config: Record<string, unknown> = {};

  const theirTaintFlag = theirs('register-with-taints').at(-1);
  if (taints.length > 0 && theirTaintFlag !== undefined) {
    args['register-with-taints'] = mergeLists([theirTaintFlag, ...taints.map(formatTaint)]);
  } else if (taints.length > 0) {
    const all = [...(theirConfig.registerWithTaints ?? []), ...taints];
    config.registerWithTaints = [...new Map(all.map((t) => [taintIdentity(t), t])).values()];
  }

  if (settings.maxPods !== undefined) {
    if (theirs('max-pods').length > 0) args['max-pods'] = String(settings.maxPods);
    else config.maxPods = settings.maxPods;
  }

  for (const [field, name] of MAP_FLAGS) {
    if (Object.keys(settings[field]).length === 0) continue;
    if (theirs(name).length > 0) {
      args[name] = mergeLists([
        flagValue(settings, name),
        ...theirs(name),
        flagValue(declared, name),
      ]);
    } else {
      config[field] = { ...unsetIn(theirConfig[field] ?? {}, settings[field]), ...declared[field] };
    }
  }
  return { args, config: Object.keys(config).length > 0 ? config : undefined };
}

function unsetIn(theirs: object, quantities: Quantities): Quantities {
  return pickLabels(quantities, (key) => !Object.hasOwn(theirs, key));
}

function flagValue(settings: KubeletSettings, name: string): string {
  const flag = settingsAsFlags(settings).find((text) => text.startsWith(`${name}=`));
  return flag?.slice(name.length + 1) ?? '';
}

/** Joins comma-separated lists. The last item wins for each key, or a taint's key and effect. */
function mergeLists(lists: readonly string[]): string {
  const items = lists.flatMap((list) => list.split(',')).map((item) => item.trim());
  const byIdentity = new Map(items.map((item) => [item.replace(/[=<][^:]*/, ''), item]));
  byIdentity.delete('');
  return [...byIdentity.values()].join(',');
}
