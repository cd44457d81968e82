import { fileURLToPath } from 'node:url';
import { loadSync, type ServiceDefinition } from '@grpc/proto-loader';
import type { ExpanderDefinition } from './generated/grpcplugin/Expander.ts';
import type { ProtoGrpcType as Lean } from './generated/lean.ts';
import type { KubernetesMessages } from './messages.ts';

export const SERVICE_NAME = 'clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider';

// The `generate` script in package.json must have the same options.
const definitions = loadSync(['externalgrpc.proto', 'lean.proto', 'expander.proto'], {
  includeDirs: [fileURLToPath(new URL('../../proto', import.meta.url))],
  keepCase: true,
  longs: Number,
  enums: String,
  defaults: true,
});

export function kubernetesMessage<Name extends keyof KubernetesMessages>(
  name: Name,
): KubernetesMessages[Name] {
  return definitions[`k8s.io.api.core.v1.${name}`] as KubernetesMessages[Name];
}

export const podIdentityType = definitions['lean.PodIdentity'] as Lean['lean']['PodIdentity'];

export const expander = definitions['grpcplugin.Expander'] as unknown as ExpanderDefinition;

export const cloudProvider: ServiceDefinition = Object.fromEntries(
  Object.entries(definitions[SERVICE_NAME] as ServiceDefinition).map(([name, method]) => {
    const lean = definitions[`lean.${name}Request`];
    const isLean = lean?.format === 'Protocol Buffer 3 DescriptorProto';
    return [name, isLean ? { ...method, requestDeserialize: lean.deserialize } : method];
  }),
);
