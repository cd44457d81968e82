import { createServer } from 'node:http';
import { prometheusContentType } from 'prom-client';
import { listenOn, parseAddress } from '../grpc/address.ts';

interface HttpServerOptions {
  readonly listen: string;
  readonly scrape: () => Promise<string>;
  readonly isReady: () => boolean;
}

interface HttpServer {
  readonly address: string;
  close(): Promise<void>;
}

type Reply = [status: number, body: string, contentType?: string];

/** Serves /metrics, /healthz and /readyz. */
export async function startHttpServer({
  listen,
  scrape,
  isReady,
}: HttpServerOptions): Promise<HttpServer> {
  async function replyTo(url = ''): Promise<Reply> {
    switch (url.split('?')[0]) {
      case '/metrics':
        return [200, await scrape(), prometheusContentType];
      case '/healthz':
        return [200, 'ok\n'];
      case '/readyz':
        return isReady() ? [200, 'ok\n'] : [503, 'not ready\n'];
      default:
        return [404, 'try /metrics, /healthz or /readyz\n'];
    }
  }

  const server = createServer((request, response) => {
    void replyTo(request.url)
      .catch((error: unknown): Reply => [500, `${String(error)}\n`])
      .then(([status, body, contentType = 'text/plain']) => {
        response.writeHead(status, { 'content-type': contentType }).end(body);
      });
  });

  return {
    address: await listenOn(server, parseAddress('--metrics-listen', listen)),
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
