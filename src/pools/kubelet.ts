import { labelPairs, pickLabels, type Labels } from './labels.ts';
import type { Bootstrap, KubeletSettings, Quantities } from './pool.ts';
import type { ResourcePolicy } from './resource-policy.ts';

/** What the user's own user-data is seen to set. */
export interface OwnSettings extends KubeletSettings {
  readonly policy?: ResourcePolicy;
}

export type EffectiveSettings = Required<KubeletSettings> & Pick<OwnSettings, 'policy'>;

const UPSTREAM: Required<KubeletSettings> = {
  maxPods: 110,
  kubeReserved: {},
  systemReserved: {},
  evictionHard: {
    'memory.available': '100Mi',
    'nodefs.available': '10%',
    'nodefs.inodesFree': '5%',
    'imagefs.available': '15%',
    'imagefs.inodesFree': '5%',
  },
};
const RANCHER = {
  ...UPSTREAM,
  evictionHard: { 'nodefs.available': '5%', 'imagefs.available': '5%' },
};

const DISTRIBUTION_DEFAULTS: Record<Bootstrap, Required<KubeletSettings>> = {
  kubeadm: UPSTREAM,
  custom: UPSTREAM,
  k3s: RANCHER,
  rke2: RANCHER,
  talos: {
    ...UPSTREAM,
    systemReserved: { cpu: '50m', memory: '384Mi', 'ephemeral-storage': '256Mi', pid: '100' },
  },
};

export const NO_SETTINGS: KubeletSettings = {
  kubeReserved: {},
  systemReserved: {},
  evictionHard: {},
};

/** The settings that are maps, each with its kubelet flag. */
export const MAP_FLAGS = [
  ['kubeReserved', 'kube-reserved'],
  ['systemReserved', 'system-reserved'],
  ['evictionHard', 'eviction-hard'],
] as const;
export type MapName = (typeof MAP_FLAGS)[number][0];

export function mapSettings(
  maxPods: number | undefined,
  map: (name: MapName, flag: string) => Quantities,
): KubeletSettings {
  const maps = MAP_FLAGS.map(([name, flag]) => [name, map(name, flag)]);
  return { maxPods, ...(Object.fromEntries(maps) as Record<MapName, Quantities>) };
}

const isSet = (map: Quantities): boolean => Object.keys(map).length > 0;

function getDefaults(bootstrap: Bootstrap, policy?: ResourcePolicy): Required<KubeletSettings> {
  const defaults = DISTRIBUTION_DEFAULTS[bootstrap];
  if (!policy?.memory) return defaults;
  // A memory reservation in the kubelet's settings would override the policy, or conflict with it.
  const systemReserved = pickLabels(defaults.systemReserved, (key) => key !== 'memory');
  return { ...defaults, systemReserved };
}

/** What a kubelet runs with, given what the pool declares and what the user's `own` user-data sets. */
export function effectiveSettings(
  bootstrap: Bootstrap,
  declared: KubeletSettings,
  own: OwnSettings = NO_SETTINGS,
): EffectiveSettings {
  const { policy } = own;
  const defaults = getDefaults(bootstrap, policy);
  const maps = mapSettings(undefined, (name) =>
    // The user's map replaces the default one, unless the pool's is merged with both.
    isSet(own[name]) && !isSet(declared[name])
      ? own[name]
      : { ...defaults[name], ...own[name], ...declared[name] },
  );
  const memory = policy?.memory?.systemReserved;
  return {
    ...maps,
    systemReserved: { ...(memory && { memory }), ...maps.systemReserved },
    maxPods: declared.maxPods ?? own.maxPods ?? defaults.maxPods,
    ...(policy && { policy }),
  };
}

/**
 * What to hand the kubelet. One key replaces the kubelet's whole map, so a map that the pool
 * touches is completed with the defaults, and any other is left empty.
 */
export function settingsToPass(
  bootstrap: Bootstrap,
  declared: KubeletSettings,
  policy?: ResourcePolicy,
): KubeletSettings {
  const defaults = getDefaults(bootstrap, policy);
  return mapSettings(declared.maxPods, (name) =>
    isSet(declared[name]) ? { ...defaults[name], ...declared[name] } : {},
  );
}

/** The settings as `name=value` kubelet flags, without the leading dashes. */
export function settingsAsFlags(settings: KubeletSettings): string[] {
  const flags = {
    'max-pods': String(settings.maxPods ?? ''),
    'kube-reserved': labelPairs(settings.kubeReserved).join(','),
    'system-reserved': labelPairs(settings.systemReserved).join(','),
    'eviction-hard': labelPairs(settings.evictionHard).join(',').replaceAll('=', '<'),
  };
  return Object.entries(flags).flatMap(([name, value]) => (value ? [`${name}=${value}`] : []));
}

/** Each value under a name for people, such as `kubeReserved memory`. */
export function settingsByName(settings: KubeletSettings): Labels {
  const { maxPods } = settings;
  return Object.fromEntries([
    ...(maxPods === undefined ? [] : [['maxPods', String(maxPods)] as const]),
    ...MAP_FLAGS.flatMap(([name]) =>
      Object.entries(settings[name]).map(([key, amount]) => [`${name} ${key}`, amount] as const),
    ),
  ]);
}
