// The pod specs that well-known operators build from their custom resources.
import { isMapping } from '../../config/document.ts';

type Mapping = Readonly<Record<string, unknown>>;

const toMapping = (value: unknown): Mapping => (isMapping(value) ? value : {});

function buildCloudNativePgSpec({
  resources,
  affinity,
  topologySpreadConstraints,
  schedulerName,
}: Mapping): Mapping {
  const {
    nodeSelector,
    tolerations,
    nodeAffinity,
    additionalPodAffinity,
    additionalPodAntiAffinity,
  } = toMapping(affinity);
  return {
    containers: [{ resources }],
    nodeSelector,
    tolerations,
    affinity: {
      nodeAffinity,
      podAffinity: additionalPodAffinity,
      podAntiAffinity: additionalPodAntiAffinity,
    },
    topologySpreadConstraints,
    schedulerName,
  };
}

/** These resources have a pod spec's fields. An entry of `containers` patches the container of that name. */
function buildPrometheusOperatorSpec(
  containerName: string,
  { resources, containers, ...spec }: Mapping,
): Mapping {
  const entries = Array.isArray(containers) ? containers.map(toMapping) : [];
  const patch = entries.find(({ name }) => name === containerName);
  const mergeQuantities = (key: string): Mapping => ({
    ...toMapping(toMapping(resources)[key]),
    ...toMapping(toMapping(patch?.resources)[key]),
  });
  const main = {
    ...patch,
    resources: { requests: mergeQuantities('requests'), limits: mergeQuantities('limits') },
  };
  return { ...spec, containers: [main, ...entries.filter((entry) => entry !== patch)] };
}

/** By API group and kind. Each takes the resource's `spec`. */
const POD_SPEC_BUILDERS = new Map<string, (spec: Mapping) => Mapping>([
  ['postgresql.cnpg.io/Cluster', buildCloudNativePgSpec],
  ['monitoring.coreos.com/Prometheus', (spec) => buildPrometheusOperatorSpec('prometheus', spec)],
  [
    'monitoring.coreos.com/Alertmanager',
    (spec) => buildPrometheusOperatorSpec('alertmanager', spec),
  ],
]);

/** Not yet validated. Undefined for a resource of any other operator. */
export function buildOperatorPodSpec(
  group: string,
  kind: string,
  spec: unknown,
): Mapping | undefined {
  return POD_SPEC_BUILDERS.get(`${group}/${kind}`)?.(toMapping(spec));
}
