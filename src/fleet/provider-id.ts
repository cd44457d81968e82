/** The providerID that Hetzner's cloud controller gives a server's Node. */
export function providerIdOf(serverId: number): string {
  return `hcloud://${serverId}`;
}

/** Undefined for anything but a cloud server, such as `hcloud://bm-1` or `hrobot://1`. */
export function serverIdIn(providerID: string): number | undefined {
  const digits = /^hcloud:\/\/([1-9]\d*)$/.exec(providerID)?.[1];
  return digits === undefined ? undefined : Number(digits);
}
