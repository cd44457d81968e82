// Builders for the parts of pod specs and volumes that constrain scheduling.
import { NAMESPACE } from './pod.ts';

export const HOSTNAME = 'kubernetes.io/hostname';
export const REGION = 'topology.kubernetes.io/region';

const buildInterPodRule =
  (kind) =>
  (app, topologyKey = HOSTNAME) => {
    const terms = [{ topologyKey, labelSelector: { matchLabels: { app } } }];
    return { affinity: { [kind]: { requiredDuringSchedulingIgnoredDuringExecution: terms } } };
  };
export const buildAffinity = buildInterPodRule('podAffinity');
export const buildAntiAffinity = buildInterPodRule('podAntiAffinity');

export const buildSpread = (app, topologyKey = HOSTNAME) => ({
  topologySpreadConstraints: [
    {
      maxSkew: 1,
      topologyKey,
      whenUnsatisfiable: 'DoNotSchedule',
      labelSelector: { matchLabels: { app } },
    },
  ],
});

export const buildClaimMount = (claimName) => ({
  volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }],
});

/** A bound PersistentVolume that only Nodes with the label `key=value` can reach. */
export const buildVolume = (claimName, key, value) => ({
  metadata: { name: `volume-${claimName}` },
  spec: {
    claimRef: { namespace: NAMESPACE, name: claimName },
    ...(key === HOSTNAME ? { local: { path: '/data' } } : { csi: { driver: 'csi.hetzner.cloud' } }),
    nodeAffinity: {
      required: {
        nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values: [value] }] }],
      },
    },
  },
});
