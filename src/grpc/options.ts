import type { AutoscalerVersion } from '../autoscaler/version.ts';
import type { AutoscalingOptions } from '../pools/pool.ts';
import { MINUTE } from '../time/clock.ts';
import type { Duration__Output as Nanoseconds } from './generated/k8s/io/apimachinery/pkg/apis/meta/v1/Duration.ts';
import type { Decoded, Encodable } from './messages.ts';
import { fromSeconds, toSeconds, NANOS_PER_MS, type Seconds } from './time.ts';

type WireOptions = Decoded<'NodeGroupAutoscalingOptions'> | null;

/** An autoscaler sets every duration field that it knows, also when the duration is zero. */
export function detectVersion(defaults: WireOptions): AutoscalerVersion {
  if (defaults?.maxNodeStartupDuration) return '>=1.37';
  return defaults?.scaleDownUnneededTime ? '<=1.34' : '1.35-1.36';
}

export function decodeOptions(wire: WireOptions): AutoscalingOptions {
  if (!wire) return {};
  return {
    scaleDownUtilizationThreshold: wire.scaleDownUtilizationThreshold,
    scaleDownGpuUtilizationThreshold: wire.scaleDownGpuUtilizationThreshold,
    zeroOrMaxNodeScaling: wire.zeroOrMaxNodeScaling,
    ignoreDaemonSetsUtilization: wire.ignoreDaemonSetsUtilization,
    scaleDownUnneededTime: either(wire.scaleDownUnneededDuration, wire.scaleDownUnneededTime),
    scaleDownUnreadyTime: either(wire.scaleDownUnreadyDuration, wire.scaleDownUnreadyTime),
    maxNodeProvisionTime: either(wire.MaxNodeProvisionDuration, wire.MaxNodeProvisionTime),
  };
}

/**
 * A missing duration crashes an old autoscaler, and makes a new one delete nodes at once. So one
 * that neither the request nor the pool gives is sent as the autoscaler's own default.
 */
export function encodeOptions(
  {
    scaleDownUnneededTime = 10 * MINUTE,
    scaleDownUnreadyTime = 20 * MINUTE,
    maxNodeProvisionTime = 15 * MINUTE,
    ...others
  }: AutoscalingOptions,
  defaults: WireOptions,
): Encodable<'NodeGroupAutoscalingOptions'> {
  return {
    ...others,
    scaleDownUnneededTime: toNanoseconds(scaleDownUnneededTime),
    scaleDownUnreadyTime: toNanoseconds(scaleDownUnreadyTime),
    MaxNodeProvisionTime: toNanoseconds(maxNodeProvisionTime),
    scaleDownUnneededDuration: toSeconds(scaleDownUnneededTime),
    scaleDownUnreadyDuration: toSeconds(scaleDownUnreadyTime),
    MaxNodeProvisionDuration: toSeconds(maxNodeProvisionTime),
    // No pool overrides these two, and a reply without them would discard the autoscaler's flags.
    maxNodeStartupDuration: defaults?.maxNodeStartupDuration,
    allowNonAtomicScaleUpToMax: defaults?.allowNonAtomicScaleUpToMax,
  };
}

function either(current: Seconds | null, old: Nanoseconds | null): number | undefined {
  if (current) return fromSeconds(current);
  return old ? old.duration / NANOS_PER_MS : undefined;
}

function toNanoseconds(ms: number): Nanoseconds {
  return { duration: Math.round(ms * NANOS_PER_MS) };
}
