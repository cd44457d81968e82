export const TAINT_EFFECTS = ['NoSchedule', 'PreferNoSchedule', 'NoExecute'] as const;

export interface Taint {
  readonly key: string;
  /** Empty for a taint without a value. */
  readonly value: string;
  readonly effect: (typeof TAINT_EFFECTS)[number];
}

/**
 * Keeps pods off a Node until it has the labels that its kubelet may not set. The autoscaler reads
 * this prefix as "still starting", and leaves the taint out of its simulation.
 */
export const STARTUP_TAINT: Taint = {
  key: 'startup-taint.cluster-autoscaler.kubernetes.io/hcloud-pools',
  value: '',
  effect: 'NoSchedule',
};

/**
 * Taints that people register Nodes with, and that an add-on lifts once it runs there: Cilium,
 * Istio's CNI and the S3 CSI driver. The autoscaler needs each as a `--startup-taint`.
 */
export const KNOWN_STARTUP_TAINT_KEYS: readonly string[] = [
  'node.cilium.io/agent-not-ready',
  'cni.istio.io/not-ready',
  's3.csi.aws.com/agent-not-ready',
];

/** The autoscaler's prefixes for startup taints, and the taints that Kubernetes itself lifts. */
const STARTUP_TAINT_KEY =
  /^((startup|ignore)-taint\.cluster-autoscaler\.kubernetes\.io\/|node\.cloudprovider\.kubernetes\.io\/uninitialized$|node\.kubernetes\.io\/(not-ready|network-unavailable)$)/;

/** The part of `Config` that `isStartupTaint` reads. */
export interface StartupTaintConfig {
  /** The taint keys in `autoscaler.extraStartupTaints`. */
  readonly extraStartupTaints: readonly string[];
}

/** Whether a Node has the taint only while it starts. Put back later, it might never be lifted. */
export function isStartupTaint({ key }: Pick<Taint, 'key'>, config: StartupTaintConfig): boolean {
  return (
    STARTUP_TAINT_KEY.test(key) ||
    KNOWN_STARTUP_TAINT_KEYS.includes(key) ||
    config.extraStartupTaints.includes(key)
  );
}

/** The form that the kubelet and kubectl take. */
export function formatTaint({
  key,
  value,
  effect,
}: {
  key: string;
  value?: string;
  effect: string;
}): string {
  return `${key}${value ? `=${value}` : ''}:${effect}`;
}

/** A Node holds one taint for each key and effect, whatever its value. */
export function taintIdentity(taint: { readonly key: string; readonly effect: string }): string {
  return `${taint.key}:${taint.effect}`;
}
