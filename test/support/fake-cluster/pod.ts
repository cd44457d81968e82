// The fake cluster's record of a pod, and the API object that it stands for.
import { SECOND } from '../../../src/time/clock.ts';

export const NAMESPACE = 'default';
export const POOL_LABEL = 'hcloud/node-group';
export const TEMPLATE_HASH = 'pod-template-hash';
export const DETACHED = 'hcloud-pools/detached';
export const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';

/**
 * `cpu` is in millicores and `memory` in MiB. `metadata` and `spec` are merged into the API object.
 * By default a pod fills a server of two cores. `shutdownMs` is how much of its grace period it uses.
 */
const DEFAULTS = { cpu: 1500, memory: 0, startupMs: 0, shutdownMs: 3 * SECOND, isReady: false };

/** Each assignment to a field of the result calls `onChange`. */
export function createPod(fields, onChange) {
  return new Proxy(
    { ...DEFAULTS, ...fields },
    {
      set(target, key, value) {
        if (target[key] === value) return true;
        target[key] = value;
        onChange(target.uid);
        return true;
      },
    },
  );
}

const NO_LABELS = {};
export const getLabels = (pod) => pod.metadata?.labels ?? NO_LABELS;
export const getPriority = (pod) => pod.spec?.priority ?? 0;
export const isTerminating = (pod) => pod.endsAt !== undefined;
export const isServing = (pod) => pod.isReady && !isTerminating(pod);
export const isPlaceholder = (pod) => 'hcloud-pools/spare' in getLabels(pod);
export const isNodeBound = (pod) => pod.controller === 'DaemonSet' || pod.isPreset === true;

export function setLabels(pod, changes) {
  const labels = Object.entries({ ...getLabels(pod), ...changes });
  pod.metadata = {
    ...pod.metadata,
    labels: Object.fromEntries(labels.filter(([, value]) => value !== undefined)),
  };
}

export const getGracePeriodMs = (pod) => (pod.spec?.terminationGracePeriodSeconds ?? 30) * SECOND;

export const buildOwnerReference = (kind, { name, uid }, controller = true) => ({
  apiVersion: 'apps/v1',
  kind,
  name,
  uid,
  controller,
});

export function buildRawPod(pod) {
  const { name, uid, node, pool, cpu, memory, hostPort, controller, owner, extraOwner } = pod;
  const presetFields = { 'f:spec': pod.isPreset ? { 'f:nodeName': {} } : {} };
  return {
    metadata: {
      name,
      uid,
      namespace: NAMESPACE,
      generateName: owner && `${owner.name}-`,
      creationTimestamp: new Date(pod.createdAt),
      deletionTimestamp: isTerminating(pod) ? new Date(pod.deletionDeadline) : undefined,
      ownerReferences: [
        ...(controller ? [buildOwnerReference(controller, owner)] : []),
        ...(extraOwner ? [buildOwnerReference('Deployment', extraOwner, false)] : []),
      ],
      managedFields: [{ manager: 'creator', operation: 'Update', fieldsV1: presetFields }],
      ...pod.metadata,
    },
    spec: {
      nodeName: node,
      nodeSelector: pool ? { [POOL_LABEL]: pool } : undefined,
      restartPolicy: 'Always',
      schedulerName: 'default-scheduler',
      terminationGracePeriodSeconds: 30,
      containers: [
        {
          name: 'main',
          ports: hostPort ? [{ containerPort: 80, hostPort, protocol: 'TCP' }] : undefined,
          resources: { requests: { cpu: `${cpu}m`, ...(memory && { memory: `${memory}Mi` }) } },
        },
      ],
      ...pod.spec,
    },
    status: {
      phase: node ? 'Running' : 'Pending',
      conditions: [{ type: 'Ready', status: pod.isReady ? 'True' : 'False' }],
    },
  };
}
