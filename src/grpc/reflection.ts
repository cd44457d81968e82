import { readFileSync } from 'node:fs';
import type { Server } from '@grpc/grpc-js';
import { ReflectionService } from '@grpc/reflection';
import protobuf from 'protobufjs';

/** Written by `npm run build`. The path holds from both src/ and dist/. */
const DESCRIPTORS = new URL('../../dist/grpc/descriptors.binpb', import.meta.url);

/** A FileDescriptorSet, with each file left encoded. */
const FILE_SET = new protobuf.Type('FileSet').add(
  new protobuf.Field('fileDescriptorProtos', 1, 'bytes', 'repeated'),
);

/** proto-loader's own descriptors lack imports and misname map entries, so grpcurl refuses them. */
export function addReflection(server: Server): void {
  const files = FILE_SET.decode(readFileSync(DESCRIPTORS));
  new ReflectionService({ files }).addToServer(server);
}
