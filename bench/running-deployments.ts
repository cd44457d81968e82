// Deployments as a cluster stores them once all their pods are ready.
import { randomUUID } from 'node:crypto';
import { buildPodTemplate, buildSelector } from '../test/support/manifests.ts';

const PODS_PER_NODE = 30;
const REQUESTS = { cpuMillis: 250, memoryMiB: 400 };
const TEMPLATE_HASH = { 'pod-template-hash': '5d8f7c6b94' };
/** These bring a pod to about 4 KB. */
const ENVIRONMENT = Array.from({ length: 40 }, (_, index) => ({
  name: `SERVICE_${index}_URL`,
  value: `https://service-${index}.internal.example.com/api/v1`,
}));

function buildObject(apiVersion: string, kind: string, metadata, owner?) {
  const creationTimestamp = new Date().toISOString();
  const ownerReferences = owner && [
    {
      apiVersion: owner.apiVersion,
      kind: owner.kind,
      name: owner.metadata.name,
      uid: owner.metadata.uid,
      controller: true,
    },
  ];
  const identity = { namespace: 'default', uid: randomUUID(), generation: 1, creationTimestamp };
  return { apiVersion, kind, metadata: { ...identity, ...metadata, ownerReferences } };
}

/** The Deployment, its ReplicaSet, and a pod on each of `nodeNames`. */
export function buildRunningDeployment(name: string, nodeNames: string[], annotations = {}) {
  const replicas = nodeNames.length;
  const { metadata, spec } = buildPodTemplate(name, REQUESTS);
  Object.assign(spec.containers[0], { env: ENVIRONMENT });
  const labels = { ...metadata.labels, ...TEMPLATE_HASH };
  const counts = { replicas, readyReplicas: replicas, availableReplicas: replicas };

  const deployment = {
    ...buildObject('apps/v1', 'Deployment', { name }),
    spec: {
      replicas,
      selector: buildSelector(name),
      template: { metadata: { ...metadata, annotations }, spec },
    },
    status: { ...counts, updatedReplicas: replicas, observedGeneration: 1 },
  };
  const replicaSetName = `${name}-${TEMPLATE_HASH['pod-template-hash']}`;
  const replicaSet = {
    ...buildObject('apps/v1', 'ReplicaSet', { name: replicaSetName, labels }, deployment),
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels, annotations }, spec },
    },
    status: { ...counts, fullyLabeledReplicas: replicas, observedGeneration: 1 },
  };
  const generateName = `${replicaSetName}-`;
  const pods = nodeNames.map((nodeName, index) => ({
    ...buildObject(
      'v1',
      'Pod',
      { name: generateName + index, generateName, labels, annotations },
      replicaSet,
    ),
    spec: { ...spec, nodeName },
    status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
  }));
  return [deployment, replicaSet, ...pods];
}

/** As many Deployments as Nodes, each on consecutive Nodes. */
export function buildSpreadDeployments(nodeNames: string[]) {
  return nodeNames.flatMap((_, index) => {
    const getNodeName = (_, offset: number) => nodeNames[(index + offset) % nodeNames.length];
    return buildRunningDeployment(
      `app-${index}`,
      Array.from({ length: PODS_PER_NODE }, getNodeName),
    );
  });
}
