import type { Socket } from 'node:net';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import { HealthImplementation } from 'grpc-health-check';
import type { Connection } from '../autoscaler/connection.ts';
import { DURATIONS } from '../fleet/durations.ts';
import { isLoopback, parseAddress } from './address.ts';
import { completeTlsFiles, type TlsPaths } from './certificates.ts';
import { listen, type Listener } from './listener.ts';
import { addReflection } from './reflection.ts';
import { cloudProvider, SERVICE_NAME } from './schema.ts';
import { createService, type ServiceOptions } from './service.ts';

/** For DeleteNodes, this is 13 KB for each of 5,000 Nodes. */
const MAX_REQUEST_BYTES = 64 * 1024 ** 2;

interface GrpcServerOptions extends ServiceOptions {
  /** Called for each connection that a client opens. */
  readonly connect: () => Connection;
  readonly listen: string;
  /** All three or none. */
  readonly tls?: TlsPaths;
  readonly allowPlaintext?: boolean;
}

interface GrpcServer extends Listener {
  /** Sets what gRPC health answers, which is NOT_SERVING at first. */
  setServing(serving: boolean): void;
}

export async function startGrpcServer(options: GrpcServerOptions): Promise<GrpcServer> {
  const address = parseAddress('--listen', options.listen);
  const tls = completeTlsFiles(options.tls);
  if (!tls && !isLoopback(address) && !options.allowPlaintext) {
    throw new Error(
      `${address.source} is not loopback, and whoever reaches it can buy and delete servers. ` +
        'Give --tls-cert, --tls-key and --tls-client-ca, ' +
        'or --allow-plaintext if something else guards the port.',
    );
  }

  const grpc = new Server({
    'grpc.enable_channelz': 0,
    'grpc.max_receive_message_length': MAX_REQUEST_BYTES,
    // Leadership lasts as long as the autoscaler's connection, so a dead one must be noticed.
    'grpc.keepalive_time_ms': DURATIONS.keepaliveInterval,
    'grpc.keepalive_timeout_ms': DURATIONS.keepaliveTimeout,
  });
  /** By the client's address, as `getPeer` gives it for a call. */
  const connections = new Map<string, Connection>();
  grpc.addService(
    cloudProvider,
    createService((peer) => connections.get(peer), options),
  );
  addReflection(grpc);
  const health = new HealthImplementation();
  health.addToServer(grpc);
  const setServing = (serving: boolean): void => {
    for (const name of ['', SERVICE_NAME])
      health.setStatus(name, serving ? 'SERVING' : 'NOT_SERVING');
  };
  setServing(false);

  const injector = grpc.createConnectionInjector(ServerCredentials.createInsecure());
  const accept = (socket: Socket): void => {
    const peer = `${socket.remoteAddress ?? ''}:${socket.remotePort ?? ''}`;
    const connection = options.connect();
    connections.set(peer, connection);
    socket.once('close', () => {
      if (connections.get(peer) === connection) connections.delete(peer);
      connection.end();
    });
    injector.injectConnection(socket);
  };
  const shutDown = (): void => grpc.tryShutdown(() => undefined);
  const listener = await listen({ accept, shutDown }, { address, tls, log: options.log });

  return {
    address: listener.address,
    setServing,
    close(grace) {
      setServing(false);
      return listener.close(grace);
    },
  };
}
