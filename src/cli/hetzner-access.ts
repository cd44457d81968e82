import { readText } from '../config/files.ts';
import { HetznerClient } from '../hetzner/client.ts';
import { SECOND } from '../time/clock.ts';

const PUBLIC_ENDPOINT = 'https://api.hetzner.cloud/v1';
/** How long a command waits for Hetzner. `serve` has no such limit. */
const COMMAND_TIMEOUT = 7 * SECOND;

function readTokenFile(file: string): string {
  try {
    // The path may be the token itself.
    return readText(file, 'HCLOUD_TOKEN_FILE');
  } catch (error) {
    const cause = (error as Error).message;
    throw new Error(`${cause} It takes the path of a file. The token itself goes in HCLOUD_TOKEN.`);
  }
}

export function readToken(): string {
  const { HCLOUD_TOKEN, HCLOUD_TOKEN_FILE } = process.env;
  if (HCLOUD_TOKEN && HCLOUD_TOKEN_FILE) {
    throw new Error('Both HCLOUD_TOKEN and HCLOUD_TOKEN_FILE are set. Set only one.');
  }
  const token = (HCLOUD_TOKEN_FILE ? readTokenFile(HCLOUD_TOKEN_FILE) : HCLOUD_TOKEN)?.trim();
  if (!token) {
    throw new Error(
      HCLOUD_TOKEN_FILE
        ? `HCLOUD_TOKEN_FILE names ${HCLOUD_TOKEN_FILE}, which is empty.`
        : 'No Hetzner token. Set HCLOUD_TOKEN or HCLOUD_TOKEN_FILE.',
    );
  }
  if (!/^[!-~]+$/.test(token)) {
    throw new Error('The Hetzner token holds a space, a line break or a character outside ASCII.');
  }
  return token;
}

export function readEndpoint(): string {
  const endpoint = process.env.HCLOUD_ENDPOINT?.trim() || PUBLIC_ENDPOINT;
  if (!/^https?:\/\//.test(endpoint) || !URL.canParse(endpoint)) {
    throw new Error(`HCLOUD_ENDPOINT must be a URL such as ${PUBLIC_ENDPOINT}.`);
  }
  if (endpoint.includes('@')) {
    throw new Error(
      'HCLOUD_ENDPOINT must hold no user name or password. For a proxy, set HTTPS_PROXY.',
    );
  }
  return endpoint.replace(/\/+$/, '');
}

export function clientFromEnvironment(token = readToken()): HetznerClient {
  return new HetznerClient({
    endpoint: readEndpoint(),
    token: () => token,
    timeout: COMMAND_TIMEOUT,
  });
}
