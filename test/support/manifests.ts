// Kubernetes objects for workloads. A workload's pods have its name as their `app` label.
import type { Requests } from './workloads.ts';

const HOSTNAME = 'kubernetes.io/hostname';

export const buildSelector = (name: string) => ({ matchLabels: { app: name } });

export const buildPodTemplate = (name: string, { cpuMillis, memoryMiB }: Requests, spec = {}) => ({
  metadata: { labels: { app: name } },
  spec: {
    containers: [
      {
        name: 'main',
        image: 'none',
        resources: { requests: { cpu: `${cpuMillis}m`, memory: `${memoryMiB}Mi` } },
      },
    ],
    ...spec,
  },
});

/** A part of a pod spec: no two pods of the workload share a Node. */
export const buildAntiAffinity = (name: string) => ({
  affinity: {
    podAntiAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: [
        { topologyKey: HOSTNAME, labelSelector: buildSelector(name) },
      ],
    },
  },
});

/** A part of a pod spec: the workload's pod counts on any two Nodes differ by at most one. */
export const buildSpread = (name: string) => ({
  topologySpreadConstraints: [
    {
      maxSkew: 1,
      topologyKey: HOSTNAME,
      whenUnsatisfiable: 'DoNotSchedule',
      labelSelector: buildSelector(name),
    },
  ],
});
