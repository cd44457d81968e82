/** Apart from hetzner-access.ts, so that an offline command does not load the client. */
export function hasToken(): boolean {
  return Boolean(process.env.HCLOUD_TOKEN || process.env.HCLOUD_TOKEN_FILE);
}
