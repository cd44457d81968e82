import type { KubeletSettings, Pool, Quantities } from '../pools/pool.ts';
import { readAnnotations } from './annotations.ts';
import { readLabels } from './labels.ts';
import type { Key, Layers } from './layers.ts';
import type { Report } from './problems.ts';
import { readReplace } from './replace.ts';
import { readRequirements } from './server-type.ts';
import { readTaints } from './taints.ts';
import { LABEL_VALUE, LABEL_VALUE_RULE } from './values.ts';

export const MAX_FIREWALLS = 5;

const REQUIRED = {
  max: '10',
  serverType: 'cx23',
  location: 'fsn1',
  image: 'ubuntu-24.04',
  bootstrap: 'k3s',
} satisfies Partial<Record<Key, string>>;

/** What `readPool` needs beside the pool's own keys. */
interface Context {
  readonly name: string;
  readonly importServerLabels: readonly string[];
  readonly userData: Buffer;
}

/** A key that is missing or wrong gets a stand-in, so that the rest can still be checked. */
export function readPool(layers: Layers, context: Context, report: Report): Pool {
  const { name, userData } = context;
  const max = layers.get('max') ?? 0;
  const zoneLabel = layers.get('zoneLabel') ?? true;
  const image = layers.get('image') ?? {};
  const serverType = layers.get('serverType') ?? [];
  const requirements = Array.isArray(serverType)
    ? undefined
    : readRequirements(serverType, (key, message) =>
        report([...layers.pathOf('serverType'), key], message),
      );
  const pool: Pool = {
    name,
    min: max === 0 ? 0 : (layers.get('min') ?? 0),
    max,
    maxMonthlyCost: layers.get('maxMonthlyCost'),
    serverTypes: Array.isArray(serverType) ? serverType : [],
    requirements,
    locations: layers.get('location') ?? [],
    spread: layers.get('spread'),
    pick: layers.get('pick') ?? (requirements ? 'cheapest' : 'first'),
    priority: layers.get('priority') ?? 0,
    image: typeof image === 'string' ? { amd64: image, arm64: image } : withoutNulls(image),
    bootstrap: layers.get('bootstrap') ?? 'custom',
    userData,
    network: layers.get('network'),
    subnet: layers.get('subnet'),
    publicIPv4: layers.get('publicIPv4') ?? true,
    publicIPv6: layers.get('publicIPv6') ?? true,
    primaryIPs: layers.get('primaryIPs'),
    sshKeys: readReferences(layers, 'sshKeys'),
    firewalls: readReferences(layers, 'firewalls'),
    placementGroup: layers.get('placementGroup'),
    ...readLabels(layers, { ...context, zoneLabel }, report),
    nodeAnnotations: readAnnotations(layers, report),
    taints: readTaints(layers, report),
    kubelet: readKubelet(layers),
    autoscaling: withoutNulls(layers.get('autoscaling') ?? {}),
    keepPaidHour: layers.get('keepPaidHour') ?? false,
    replace: readReplace(layers, report),
    zoneLabel,
  };
  checkPool(pool, layers, report);
  return pool;
}

function checkPool(pool: Pool, layers: Layers, report: Report): void {
  const refuse = (key: Key, message: string): void => report(layers.pathOf(key), message);
  if (!pool.name || !LABEL_VALUE.test(pool.name)) {
    report(layers.own.path, `As a pool's name, write ${LABEL_VALUE_RULE}.`);
  }
  for (const [key, example] of Object.entries(REQUIRED) as [Key, string][]) {
    if (layers.sets(key)) continue;
    refuse(key, `Missing. Write, say, "${key}: ${example}" in the pool or in defaults.`);
  }
  if (layers.get('image') && Object.keys(pool.image).length === 0) {
    refuse('image', 'Name an image for amd64, arm64 or both.');
  }
  for (const architecture of pool.requirements?.architecture ?? []) {
    if (Object.keys(pool.image).length === 0 || architecture in pool.image) continue;
    refuse('image', `serverType.architecture has ${architecture}. Name an image for it.`);
  }
  if (pool.min > pool.max) {
    refuse('min', `${pool.min} is above max, which is ${pool.max}. Lower min, or raise max.`);
  }
  if (pool.autoscaling.zeroOrMaxNodeScaling && pool.replace.when.includes('underutilized')) {
    refuse(
      'replace',
      'underutilized removes single nodes, which zeroOrMaxNodeScaling forbids. Remove one of them.',
    );
  }
  if (!layers.sets('network')) {
    if (pool.subnet) refuse('subnet', 'A subnet is part of a network. Also set network.');
    if (!pool.publicIPv4 && !pool.publicIPv6) {
      refuse('publicIPv4', 'A server needs an address. Set network, or allow a public IP.');
    }
  }
  if (pool.primaryIPs !== undefined && !pool.publicIPv4) {
    refuse(
      'primaryIPs',
      'These are public IPv4 addresses, and publicIPv4 is false. Drop one of the two.',
    );
  }
  if (pool.firewalls.length > MAX_FIREWALLS) {
    const count = `${pool.firewalls.length} firewalls, counting the defaults`;
    refuse('firewalls', `That makes ${count}. Hetzner allows ${MAX_FIREWALLS} on a server.`);
  }
}

type WithoutNulls<T> = { [K in keyof T]?: NonNullable<T[K]> };

function withoutNulls<T extends object>(map: T): WithoutNulls<T> {
  const kept = Object.entries(map).filter(([, value]) => value !== null && value !== undefined);
  return Object.fromEntries(kept) as WithoutNulls<T>;
}

function readReferences(layers: Layers, key: 'sshKeys' | 'firewalls'): string[] {
  const items = layers.all(key).flatMap(({ value }) => [value].flat());
  const wanted = new Map(
    items.flatMap((item) => Object.entries(typeof item === 'string' ? { [item]: true } : item)),
  );
  return [...wanted.keys()].filter((name) => wanted.get(name));
}

function readKubelet(layers: Layers): KubeletSettings {
  const written = layers.all('kubelet').map(({ value }) => value);
  const merge = (name: Exclude<keyof KubeletSettings, 'maxPods'>): Quantities => {
    const merged = new Map<string, string>();
    for (const { [name]: map } of written) {
      if (map === null) merged.clear();
      for (const [key, amount] of Object.entries<string | null | undefined>(map ?? {})) {
        if (amount === null) merged.delete(key);
        else if (amount) merged.set(key, amount);
      }
    }
    return Object.fromEntries(merged);
  };
  return {
    maxPods: written.findLast(({ maxPods }) => maxPods !== undefined)?.maxPods ?? undefined,
    kubeReserved: merge('kubeReserved'),
    systemReserved: merge('systemReserved'),
    evictionHard: merge('evictionHard'),
  };
}
