import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { credentials, makeClientConstructor } from '@grpc/grpc-js';
import protobuf from 'protobufjs';
import { expander } from '../../src/grpc/schema.ts';

/** A message of [field number, text or bytes] pairs, written without our own .proto files. */
const message = (...fields) =>
  fields
    .reduce(
      (writer, [id, value]) => writer.uint32((id << 3) | 2).bytes(Buffer.from(value)),
      protobuf.Writer.create(),
    )
    .finish();
const entries = (id, map, wrap = (value) => value) =>
  Object.entries(map).map(([key, value]) => [id, message([1, key], [2, wrap(value)])]);
const numbered = (count, prefix) =>
  Object.fromEntries(Array.from({ length: count }, (_, i) => [`${prefix}${i}`, 'v'.repeat(20)]));

/** A v1.Pod of about 4 KB, with labels, managed fields, variables and a sidecar. */
export function podBytes(uid, requests) {
  const container = (own) =>
    message(...entries(7, numbered(12, 'VARIABLE_')), [
      8,
      message(...entries(2, own, (amount) => message([1, amount]))),
    ]);
  const labels = entries(11, numbered(8, 'app.kubernetes.io/label-'));
  return message(
    [
      1,
      message([1, `pod-${uid}`], [5, uid], ...labels, [
        17,
        message([7, message([1, 'm'.repeat(2500)])]),
      ]),
    ],
    [2, message([2, container(requests)], [2, container({ cpu: '10m' })])],
  );
}

/** Calls the expander as the autoscaler does: over TLS, with no certificate of its own. */
export function connectExpander(address, certFile) {
  const Client = makeClientConstructor(expander, 'grpcplugin.Expander');
  const tls = credentials.createSsl(readFileSync(certFile));
  const client = new Client(address.replace('127.0.0.1', 'localhost'), tls, {
    'grpc.enable_http_proxy': 0,
  });
  return {
    async bestOptions(options) {
      const reply = await promisify(client.BestOptions).call(client, { options });
      return reply.options.map(({ nodeGroupId }) => nodeGroupId);
    },
    close: () => client.close(),
  };
}
