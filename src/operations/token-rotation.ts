import type { FleetState } from '../fleet/context.ts';
import type { HetznerClient } from '../hetzner/client.ts';

/**
 * Tells a new token for the same Hetzner project from one for another. With that, every server
 * would seem gone, and the pools' minimums would be bought where nobody looks.
 */
export class ProjectGuard {
  #seen: readonly string[] = [];
  private readonly fleet: FleetState;

  constructor(fleet: FleetState) {
    this.fleet = fleet;
  }

  /** A standby's servers can all be long gone, but the project's oldest resources seldom are. */
  async remember(client: HetznerClient): Promise<void> {
    this.#seen = await resourcesSeenBy(client);
  }

  /** Rejects unless `candidate` works, and sees something that the last token saw. */
  async admit(candidate: HetznerClient): Promise<void> {
    const servers = this.fleet.store.servers().map(({ server }) => `server ${server.id}`);
    const known = new Set([...this.#seen, ...servers]);
    const seen = await resourcesSeenBy(candidate);
    if (known.size > 0 && !seen.some((resource) => known.has(resource))) {
      throw new Error(
        'the new token sees none of the servers, SSH keys and networks that the old token saw, so ' +
          'it is for another project. To move there, restart the provider',
      );
    }
    this.#seen = seen;
  }
}

/** Hetzner does not say which project a token is for, but no two projects share an id. */
async function resourcesSeenBy(client: HetznerClient): Promise<string[]> {
  const [server, key, network] = await Promise.all([
    client.oldestServers(),
    client.sshKeys(),
    client.networks(),
  ]);
  return Object.entries({ server, key, network }).flatMap(([kind, all]) =>
    all.map(({ id }) => `${kind} ${id}`),
  );
}
