import { createServer, type Socket } from 'node:net';
import type { Logger } from 'pino';
import { SECOND } from '../time/clock.ts';
import { listenOn, type Address } from './address.ts';
import type { TlsFiles } from './certificates.ts';
import { createTlsServer } from './tls.ts';

/** The autoscaler's own time-out for a call. */
const SHUTDOWN_GRACE = 5 * SECOND;

export interface Listener {
  readonly address: string;
  /** Lets calls in progress end, and cuts off whatever is left after `grace` milliseconds. */
  close(grace?: number): Promise<void>;
}

interface ListenOptions {
  readonly address: Address;
  readonly tls?: TlsFiles;
  readonly log: Logger;
}

/** The protocol that is spoken on a listener's connections. */
export interface ConnectionHandler {
  readonly accept: (socket: Socket) => void;
  /** Refuses new calls, and closes each connection once its calls have ended. */
  readonly shutDown: () => void;
}

export async function listen(
  { accept, shutDown }: ConnectionHandler,
  { address, tls, log }: ListenOptions,
): Promise<Listener> {
  const listener = tls ? createTlsServer(tls, log, accept) : createServer(accept);
  // We hold the sockets, since without channelz grpc-js cannot force its connections shut.
  const sockets = new Set<Socket>();
  listener.on('connection', (socket: Socket) => {
    sockets.add(socket.once('close', () => sockets.delete(socket)));
  });

  return {
    address: await listenOn(listener, address),
    async close(grace = SHUTDOWN_GRACE) {
      const cutOff = setTimeout(() => sockets.forEach((socket) => socket.destroy()), grace);
      shutDown();
      // A client that has sent nothing has no call in progress, and would not react to GOAWAY.
      for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
      await new Promise((resolve) => listener.close(resolve));
      clearTimeout(cutOff);
    },
  };
}
