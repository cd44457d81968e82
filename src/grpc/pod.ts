import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import { FleetError } from '../fleet/errors.ts';
import { mapResources, type Resources } from '../pools/capacity.ts';
import type { Quantities } from '../pools/pool.ts';
import { readPodInfo } from '../scheduling/pod-info.ts';
import type { Decoded } from './messages.ts';
import { kubernetesMessage, podIdentityType } from './schema.ts';

const podType = kubernetesMessage('Pod');

/** Skips the rest of the pod. Empty for a pod without a UID. */
export function decodePodUid(bytes: Buffer): string {
  return wrapDecodeError(() => podIdentityType.deserialize(bytes).metadata?.uid ?? '');
}

export function decodePodRequests(message: Buffer | Decoded<'Pod'> | null): Resources {
  return wrapDecodeError(() => {
    const pod = Buffer.isBuffer(message) ? podType.deserialize(message) : message;
    if (!pod?.spec) throw new Error('it has no spec');
    const { requests } = readPodInfo({ spec: toPodSpec(pod.spec) });
    return mapResources((name) => requests.get(name) ?? 0);
  });
}

function wrapDecodeError<T>(decode: () => T): T {
  try {
    return decode();
  } catch (error) {
    throw new FleetError('invalid', `cannot read the pod: ${(error as Error).message}`);
  }
}

/** The wire form differs from the JSON one in that a quantity is a message. */
function toPodSpec(spec: Decoded<'PodSpec'>): V1PodSpec {
  return {
    resources: toResources(spec),
    containers: spec.containers.map(toContainer),
    initContainers: spec.initContainers.map(toContainer),
    overhead: toQuantities(spec.overhead),
  };
}

function toContainer(container: Decoded<'Container'>): V1Container {
  return { name: '', resources: toResources(container), restartPolicy: container.restartPolicy };
}

function toResources({ resources }: Decoded<'Container' | 'PodSpec'>): { requests: Quantities } {
  return { requests: toQuantities(resources?.requests ?? {}) };
}

function toQuantities(decoded: Decoded<'ResourceRequirements'>['requests']): Quantities {
  return Object.fromEntries(Object.entries(decoded).map(([name, { string }]) => [name, string]));
}
