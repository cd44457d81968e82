import type { Instance } from '../autoscaler/pool-view.ts';
import { formatResources, type Resources } from '../pools/capacity.ts';
import type { TemplateNode } from '../pools/template.ts';
import type { Encodable, ReplyOf } from './messages.ts';
import { kubernetesMessage } from './schema.ts';

const INSTANCE_STATES = {
  creating: 'instanceCreating',
  running: 'instanceRunning',
  deleting: 'instanceDeleting',
} as const;
const ERROR_CLASS = { outOfResources: 1, other: 99 };

const nodeType = kubernetesMessage('Node');

export function encodeInstance({ id, state, error }: Instance): Encodable<'Instance'> {
  const errorInfo = error && {
    errorCode: error.code,
    errorMessage: error.message,
    instanceErrorClass: error.outOfResources ? ERROR_CLASS.outOfResources : ERROR_CLASS.other,
  };
  return { id, status: { instanceState: INSTANCE_STATES[state], errorInfo } };
}

export function encodeTemplate(template: TemplateNode): ReplyOf<'NodeGroupTemplateNodeInfo'> {
  const node: Encodable<'Node'> = {
    metadata: { name: template.name, labels: template.labels },
    spec: { taints: [...template.taints] },
    status: {
      capacity: encodeResources(template.capacity),
      allocatable: encodeResources(template.allocatable),
      conditions: [{ type: 'Ready', status: 'True' }],
      declaredFeatures: [...template.declaredFeatures],
    },
  };
  return { nodeInfo: node, nodeBytes: nodeType.serialize(node) };
}

function encodeResources(resources: Resources): Encodable<'NodeStatus'>['capacity'] {
  const texts = Object.entries(formatResources(resources));
  return Object.fromEntries(texts.map(([name, string]) => [name, { string }]));
}
