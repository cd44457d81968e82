import { once, setMaxListeners } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Simulator } from './simulator.ts';

/** Listens on a free loopback port. */
export async function serveSimulator(
  simulator: Simulator,
): Promise<{ endpoint: string; close(): Promise<void> }> {
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);

  const answer = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const { url = '/', method = 'GET', headers } = request;
    const reply = await simulator.handle(
      url,
      { method, headers, body: await text(request) },
      closing.signal,
    );
    if (reply) response.writeHead(reply.status, reply.headers).end(reply.text);
    else response.destroy();
  };

  // With no idle time-out, a busy client never sends on a connection that is being closed.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    answer(request, response).catch((error: unknown) => response.writeHead(500).end(String(error)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    async close() {
      closing.abort();
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
