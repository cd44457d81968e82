import { SECOND } from '../time/clock.ts';
import { proxyFor } from './proxy.ts';

const TUNNEL_TIMEOUT = 10 * SECOND;

/** The part of `fetch` that we use. */
export type Fetch = (
  url: string,
  init: { method: string; headers: Record<string, string>; body?: string; signal: AbortSignal },
) => Promise<{
  status: number;
  headers: { get(name: string): string | null };
  text(): Promise<string>;
}>;

/** The global `fetch`, unless the environment names a proxy for `endpoint`. */
export function fetchFor(endpoint: string): Fetch {
  const proxy = proxyFor(endpoint, process.env);
  if (!proxy) return fetch;
  let proxied: Promise<Fetch> | undefined;
  return async (url, init) => (await (proxied ??= fetchThrough(proxy)))(url, init);
}

/** undici is slow to load, and only a proxy needs it. */
async function fetchThrough(proxy: URL): Promise<Fetch> {
  const undici = await import('undici');
  const dispatcher = new undici.ProxyAgent({
    uri: proxy.href,
    // Proxies often allow tunnels only to port 443, so plain HTTP is forwarded instead.
    proxyTunnel: false,
    // Aborting a request does not end its CONNECT, which would hold a socket for 5 minutes.
    clientFactory: (origin, options) =>
      new undici.Pool(origin, { ...options, headersTimeout: TUNNEL_TIMEOUT }),
  });
  return (url, init) => undici.fetch(url, { ...init, dispatcher });
}
