// Short names for the types that `npm run generate` derives from proto/.
import type { MessageTypeDefinition } from '@grpc/proto-loader';
import type { CloudProviderDefinition } from './generated/clusterautoscaler/cloudprovider/v1/externalgrpc/CloudProvider.ts';
import type { ProtoGrpcType as Full } from './generated/externalgrpc.ts';
import type { ProtoGrpcType as Lean } from './generated/lean.ts';

type Messages = Full['clusterautoscaler']['cloudprovider']['v1']['externalgrpc'] &
  Full['google']['protobuf'] &
  KubernetesMessages;
export type KubernetesMessages = Full['k8s']['io']['api']['core']['v1'];

type DecodedBy<Type> = Type extends { deserialize: (bytes: Buffer) => infer Value } ? Value : never;

/** A message as it is read: a missing scalar has its zero value, and a missing message is null. */
export type Decoded<Name extends keyof Messages> = DecodedBy<Messages[Name]>;
/** A message as it is written: any field may be left out. */
export type Encodable<Name extends keyof Messages> =
  Messages[Name] extends MessageTypeDefinition<infer Value, unknown> ? Value : never;

/** Without the index signature of grpc-js' ServiceDefinition. */
type Rpcs = {
  [
    Name in keyof CloudProviderDefinition as string extends Name ? never : Name
  ]: CloudProviderDefinition[Name];
};
export type RpcName = keyof Rpcs;

/** As schema.ts decodes it: by lean.proto, where that has the request. */
type Requests = {
  [Name in RpcName]: `${Name}Request` extends keyof Lean['lean']
    ? DecodedBy<Lean['lean'][`${Name}Request`]>
    : ReturnType<Rpcs[Name]['requestDeserialize']>;
};
export type RequestOf<Name extends RpcName> = Requests[Name];
export type ReplyOf<Name extends RpcName> = Parameters<Rpcs[Name]['responseSerialize']>[0];
