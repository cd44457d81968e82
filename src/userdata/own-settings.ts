// The kubelet settings that the user's own user-data makes, as far as they can be read.
import type { ZodType } from 'zod';
import * as values from '../config/values.ts';
import { mapSettings, type MapName } from '../pools/kubelet.ts';
import type { KubeletSettings } from '../pools/pool.ts';

type Entry = readonly [key: string, amount: unknown];

/** The kubelet's flags by name, each with all its values, and fields of its config file. */
interface Written {
  readonly flag: (name: string) => readonly string[];
  readonly maxPods: unknown;
  readonly map: (field: MapName) => readonly Entry[];
}

const RESERVED = new Map<string, ZodType>([
  ['cpu', values.cpu],
  ['memory', values.bytes],
  ['ephemeral-storage', values.bytes],
  ['pid', values.count],
]);

/** As in the kubelet, a flag replaces the config's value. What is no plain amount is left out. */
export function ownSettings({ flag, maxPods, map }: Written): KubeletSettings {
  const pods = Number(flag('max-pods').at(-1) ?? maxPods);
  return mapSettings(Number.isSafeInteger(pods) && pods > 0 ? pods : undefined, (field, name) => {
    const items = flag(name).flatMap((list) => list.split(','));
    const entries = items.length > 0 ? items.map((item) => item.split(/[=<]/)) : map(field);
    return Object.fromEntries(
      entries
        .map(([key = '', amount]) => [key.trim(), String(amount).trim()] as const)
        .filter(([key, amount]) => {
          const schema = field === 'evictionHard' ? values.threshold : RESERVED.get(key);
          return schema?.safeParse(amount).success;
        }),
    );
  });
}

/** Finds them in scripts and config files, wherever they stand. The last value wins. */
export function settingsInText(text: string): KubeletSettings {
  const plain = text.replace(/\\u003c|\\</g, '<').replace(/\\?["']/g, '');
  // `kubeadm join` ignores a KubeletConfiguration, and takes the cluster's. It does apply patches.
  const isIgnored = /kind: *JoinConfiguration/.test(plain) && !plain.includes('patches');
  const config = isIgnored ? '' : plain;
  const all = (source: string, pattern: string): string[] =>
    Array.from(source.matchAll(new RegExp(pattern, 'gm')), (match) => match.at(-1) ?? '');

  return ownSettings({
    flag(name) {
      const spelt = name.replace('-', '[-_]');
      // `--name value`, `name=value`, `name: value`, and kubeadm's `name: name, value: value`.
      const start = String.raw`(?:--${spelt}\s+|\b${spelt}(?:=|: *|,?\s+value: *))`;
      return all(plain, String.raw`${start}([^\s;)}\]]+)`).map((value) => value.replace(/,$/, ''));
    },
    maxPods: all(config, String.raw`\bmaxPods: *([^\s,}]+)`).at(-1),
    map: (field) =>
      [
        ...all(config, String.raw`\b${field}: *\{([^{}]*)\}`),
        ...all(config, String.raw`^( *)${field}: *\n((?:\1 .*\n|\n)*)`),
      ]
        .flatMap((map) => map.split(/[,\n]/))
        .map((entry): Entry => [entry.split(':')[0] ?? '', entry.split(':')[1]]),
  });
}
