import type { Labels } from './labels.ts';
import type { StartupTaintConfig, Taint } from './taints.ts';
import type { Window } from './window.ts';

export const BOOTSTRAPS = ['kubeadm', 'k3s', 'rke2', 'talos', 'custom'] as const;
export type Bootstrap = (typeof BOOTSTRAPS)[number];

export const PICKS = ['first', 'cheapest'] as const;

export const SPREADS = ['location'] as const;

export const ARCHITECTURES = ['amd64', 'arm64'] as const;
export type Architecture = (typeof ARCHITECTURES)[number];

export const CPU_TYPES = ['shared', 'dedicated'] as const;
export type CpuType = (typeof CPU_TYPES)[number];

/** The server types that a pool may buy. Memory and disk are in advertised gigabytes. */
export interface ServerTypeRequirements {
  readonly architecture: readonly Architecture[];
  readonly cpuType?: CpuType;
  readonly minCores?: number;
  readonly maxCores?: number;
  readonly minMemory?: number;
  readonly maxMemory?: number;
  readonly minDisk?: number;
  /** Lower case. */
  readonly exclude: readonly string[];
}

/** Resource or eviction signal → Kubernetes quantity (or, for a signal, a percentage). */
export type Quantities = Readonly<Record<string, string>>;

export interface KubeletSettings {
  readonly maxPods?: number;
  readonly kubeReserved: Quantities;
  readonly systemReserved: Quantities;
  readonly evictionHard: Quantities;
}

/** The autoscaler's per-group options. Durations are in milliseconds. */
export interface AutoscalingOptions {
  readonly scaleDownUtilizationThreshold?: number;
  readonly scaleDownGpuUtilizationThreshold?: number;
  readonly scaleDownUnneededTime?: number;
  readonly scaleDownUnreadyTime?: number;
  readonly maxNodeProvisionTime?: number;
  readonly zeroOrMaxNodeScaling?: boolean;
  readonly ignoreDaemonSetsUtilization?: boolean;
}

export const REPLACE_TRIGGERS = ['outdated', 'unhealthy', 'fallback', 'underutilized'] as const;

/** Which nodes are replaced unasked, and how. Durations are in milliseconds. */
export interface ReplacePolicy {
  readonly when: readonly (typeof REPLACE_TRIGGERS)[number][];
  readonly maxAge?: number;
  /** How many are replaced at once. */
  readonly surge: number;
  /** How long a drain may be unable to move any pod. */
  readonly drainTimeout: number;
  /** How long a saving must last before it is taken. */
  readonly consolidateAfter: number;
  readonly window?: Window;
}

/** A pool as declared, with the defaults merged in. Hetzner resources are names or ids, as text. */
export interface Pool {
  readonly name: string;
  readonly min: number;
  readonly max: number;
  /** Net, with IPv4 addresses, in the account's currency. */
  readonly maxMonthlyCost?: number;
  /** Lower case, most preferred first. Empty exactly when the pool has `requirements`. */
  readonly serverTypes: readonly string[];
  readonly requirements?: ServerTypeRequirements;
  /** Lower case, most preferred first, never empty. */
  readonly locations: readonly string[];
  readonly spread?: (typeof SPREADS)[number];
  /** Which of its offerings the pool buys, among those that fit. */
  readonly pick: (typeof PICKS)[number];
  /** Among pools that fit, the highest wins. */
  readonly priority: number;
  /** A name, an id or a label selector for each architecture. */
  readonly image: Readonly<Partial<Record<Architecture, string>>>;
  readonly bootstrap: Bootstrap;
  /** The user's own bytes. Empty when the config was loaded without user-data. */
  readonly userData: Buffer;
  readonly network?: string;
  readonly subnet?: string;
  readonly publicIPv4: boolean;
  readonly publicIPv6: boolean;
  /** A label selector for the reserved IPv4 addresses that its servers take. */
  readonly primaryIPs?: string;
  readonly sshKeys: readonly string[];
  readonly firewalls: readonly string[];
  /** `auto`, a name or an id. */
  readonly placementGroup?: string;
  readonly labels: Labels;
  readonly serverLabels: Labels;
  readonly nodeLabels: Labels;
  readonly nodeAnnotations: Labels;
  readonly taints: readonly Taint[];
  readonly kubelet: KubeletSettings;
  readonly autoscaling: AutoscalingOptions;
  readonly keepPaidHour: boolean;
  readonly replace: ReplacePolicy;
  /** Whether the cloud controller gives Nodes a zone label, and so templates too. */
  readonly zoneLabel: boolean;
}

export interface Config extends StartupTaintConfig {
  readonly cluster: string;
  readonly pools: readonly Pool[];
  /** Key prefixes of the server labels that are copied to Nodes. */
  readonly importServerLabels: readonly string[];
}

export const AUTO_PLACEMENT = 'auto';
export const SERVERS_PER_PLACEMENT_GROUP = 10;

export function replacesUnasked({ replace }: Pool): boolean {
  return replace.when.length > 0 || replace.maxAge !== undefined;
}

/** How many servers it may have beyond its `max`. With `max: 0`, nothing at all is bought. */
export function surgeOf({ max, replace }: Pool): number {
  return Math.min(max, replace.surge);
}
