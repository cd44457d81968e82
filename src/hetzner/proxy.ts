// Reads HTTPS_PROXY, HTTP_PROXY and NO_PROXY as Go does, so that the in-tree provider's settings
// carry over. undici's EnvHttpProxyAgent differs on loopback, address ranges and leading dots.
import { BlockList, isIP } from 'node:net';

const LOOPBACK = ['127.0.0.0/8', '::1'];
const PROXY_PROTOCOLS = ['http:', 'https:', 'socks5:'];

/** The proxy through which `endpoint` is reached, if any. */
export function proxyFor(endpoint: string, env: NodeJS.ProcessEnv): URL | undefined {
  const read = (name: string): string => (env[name] || env[name.toLowerCase()] || '').trim();
  const url = new URL(endpoint);
  const isSecure = url.protocol === 'https:';
  const variable = isSecure ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const setting = read(variable);
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const port = url.port || (isSecure ? '443' : '80');
  const exceptions = [...LOOPBACK, ...read('NO_PROXY').toLowerCase().split(',')];
  if (!setting || host === 'localhost') return undefined;
  if (exceptions.some((entry) => covers(entry.trim(), host, port))) return undefined;

  const address = setting.includes('://') ? setting : `http://${setting}`;
  const proxy = URL.parse(address.replace(/^socks5h:/, 'socks5:'));
  if (proxy && PROXY_PROTOCOLS.includes(proxy.protocol)) return proxy;
  // The value may hold a password.
  throw new Error(`${variable} must be a URL such as http://proxy.example.com:3128.`);
}

/** Whether one entry of NO_PROXY exempts the host. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, name = entry, onlyPort = port] =
    /^\[(.+)\]:(\d+)$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (name === '' || onlyPort !== port) return false;
  if (isIP(host)) return isInRange(host, name);
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function isInRange(address: string, range: string): boolean {
  const [family, width] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const [, base = '', bits = width] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  if (isIP(base) !== isIP(address) || Number(bits) > width) return false;
  const list = new BlockList();
  list.addSubnet(base, Number(bits), family);
  return list.check(address, family);
}
