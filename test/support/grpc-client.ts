import { promisify } from 'node:util';
import { credentials as channelCredentials, makeClientConstructor } from '@grpc/grpc-js';
import { cloudProvider, SERVICE_NAME } from '../../src/grpc/schema.ts';

const CloudProvider = makeClientConstructor(cloudProvider, SERVICE_NAME);

/**
 * A client with a promise method for each RPC: `client.NodeGroupTargetSize({ id }, { deadline, signal }?)`.
 * Enums are names, 64-bit integers are numbers, and missing fields have their zero values.
 */
export function connect(address, credentials = channelCredentials.createInsecure()) {
  const client = new CloudProvider(address, credentials, {
    // A connection of its own, so that each client makes its own TLS handshake.
    'grpc.use_local_subchannel_pool': 1,
    'grpc.enable_http_proxy': 0,
    'grpc.enable_channelz': 0,
  });
  const promised =
    (name) =>
    (request = {}, { signal = undefined, ...options } = {}) =>
      new Promise((resolve, reject) => {
        const call = client[name](request, options, (error, reply) =>
          error ? reject(error) : resolve(reply),
        );
        signal?.addEventListener('abort', () => call.cancel());
      });
  return {
    ...Object.fromEntries(Object.keys(cloudProvider).map((name) => [name, promised(name)])),
    connected: () => promisify(client.waitForReady).call(client, Infinity),
    close: () => client.close(),
  };
}
