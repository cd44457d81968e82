// Where and how the in-tree autoscaler's pod runs, as the chart's values.
import { isDeepStrictEqual } from 'node:util';
import { pickLabels } from '../../pools/labels.ts';
import type { Container } from './manifests.ts';
import type { Deployment, Note } from './source.ts';

/** The pod's keys that are carried over, listed one by one, or for which the chart has its own. */
const HANDLED_KEYS = new Set([
  ...['affinity', 'nodeSelector', 'tolerations', 'priorityClassName', 'containers', 'volumes'],
  ...['dnsPolicy', 'serviceAccount', 'serviceAccountName'],
]);

/** What the API server fills in, which is not worth a note. */
const API_DEFAULTS: Readonly<Record<string, unknown>> = {
  restartPolicy: 'Always',
  schedulerName: 'default-scheduler',
  securityContext: {},
  terminationGracePeriodSeconds: 30,
};

/** The chart's own rule, which any `affinity` replaces. */
const KEEP_REPLICAS_APART = {
  preferredDuringSchedulingIgnoredDuringExecution: [
    {
      weight: 50,
      podAffinityTerm: {
        topologyKey: 'kubernetes.io/hostname',
        labelSelector: { matchLabels: { 'app.kubernetes.io/name': 'hcloud-pools' } },
      },
    },
  ],
};

/** `autoscaler` has the values of its container, and `pod` the chart's top-level ones. */
export function podValues(
  { workload, container }: Deployment,
  note: Note,
): { autoscaler: object; pod: object } {
  const { metadata, spec } = workload.spec.template;
  // A Deployment that was scaled to zero for the move says nothing of its replicas.
  const replicas = (workload.spec.replicas ?? 0) > 1 ? workload.spec.replicas : undefined;
  // Anti-affinity selects the old pods by their labels, which the chart's do not have.
  const { podAntiAffinity, ...affinity } = spec.affinity ?? {};
  const annotations = metadata?.annotations ?? {};
  const isForScraping = (key: string): boolean => key.startsWith('prometheus.io/');

  const leftOut = [
    ...Object.keys(spec).filter(
      (key) => !HANDLED_KEYS.has(key) && !isDeepStrictEqual(spec[key], API_DEFAULTS[key]),
    ),
    ...spec.volumes.map(({ name }) => `volume ${name}`),
    ...(podAntiAffinity ? ['podAntiAffinity'] : []),
    ...spec.containers.filter((c) => c !== container).map(({ name }) => `container ${name ?? ''}`),
    ...Object.keys(metadata?.labels ?? {}).map((key) => `label ${key}`),
    ...Object.keys(annotations).flatMap((key) => (isForScraping(key) ? [] : `annotation ${key}`)),
  ];
  if (leftOut.length > 0) note(`Left out of the pod: ${leftOut.join(', ')}.`);
  note(
    "What values.yaml does not set is now the chart's, such as the account, the DNS policy and " +
      "the autoscaler's image, which is upstream's release for the cluster's version.",
  );

  const keepsApart = replicas && Object.keys(affinity).length > 0;
  return {
    autoscaler: { replicas, resources: resourcesOf(container) },
    pod: {
      nodeSelector: spec.nodeSelector,
      affinity: { ...affinity, ...(keepsApart && { podAntiAffinity: KEEP_REPLICAS_APART }) },
      tolerations: spec.tolerations,
      priorityClassName: spec.priorityClassName,
      podAnnotations: pickLabels(annotations, isForScraping),
    },
  };
}

/** Helm merges maps, and a request above the chart's limit is refused. A null removes the chart's. */
function resourcesOf({ resources }: Container): object | undefined {
  const { requests, limits } = resources ?? {};
  if (Object.keys({ ...requests, ...limits }).length === 0) return undefined;
  return {
    requests: { cpu: null, memory: null, ...requests },
    limits: { memory: null, ...limits },
  };
}
