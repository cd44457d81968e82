import { createServer, type Server, type TLSSocket } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { MINUTE, SECOND } from '../time/clock.ts';
import { readCertificates, type TlsFiles } from './certificates.ts';

const HANDSHAKE_TIMEOUT = 10 * SECOND;
const CHECK_INTERVAL = MINUTE;

/** A server that follows its files. With a client CA, it admits only clients that the CA trusts. */
export function createTlsServer(
  files: TlsFiles,
  log: Logger,
  onClient: (socket: TLSSocket) => void,
): Server {
  let current = readCertificates(files);
  let lastProblem: string | undefined;
  const server = createServer(
    {
      ...current,
      requestCert: files.clientCa !== undefined,
      rejectUnauthorized: true,
      ALPNProtocols: ['h2'],
      handshakeTimeout: HANDSHAKE_TIMEOUT,
    },
    onClient,
  );

  function reload(): void {
    try {
      const next = readCertificates(files);
      lastProblem = undefined;
      if (isDeepStrictEqual(next, current)) return;
      server.setSecureContext(next);
      current = next;
      log.info('reloaded the TLS certificates');
    } catch (error) {
      const problem = (error as Error).message;
      if (problem !== lastProblem) log.warn({ problem }, 'keeping the last good TLS certificates');
      lastProblem = problem;
    }
  }

  // Connections are rare, and reading by path follows a symlink swap that a watcher would miss.
  server.prependListener('connection', reload);
  // The autoscaler keeps one connection for weeks, and a bad file should be known before the next.
  server.once('listening', () => {
    const timer = setInterval(reload, CHECK_INTERVAL).unref();
    server.once('close', () => clearInterval(timer));
  });

  server.on('tlsClientError', (error: NodeJS.ErrnoException, socket) => {
    const reason = (socket.authorizationError as Error | null) ?? error.code;
    // A TCP probe connects and hangs up.
    log[reason === 'ECONNRESET' ? 'debug' : 'warn']({ reason }, 'refused a TLS client');
    socket.destroy();
  });
  return server;
}
