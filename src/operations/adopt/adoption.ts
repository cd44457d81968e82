import { adoptedLabels, readStored } from '../../fleet/stored-labels.ts';
import type { HetznerClient } from '../../hetzner/client.ts';
import type { Server } from '../../hetzner/schemas.ts';
import { CLUSTER_LABEL, POOL_LABEL } from '../../pools/labels.ts';
import type { Clock } from '../../time/clock.ts';
import { listAllServers } from '../list-all-servers.ts';
import { nodeOf, verdictOn, type AdoptionScope, type Verdict } from './verdict.ts';

export interface Candidate {
  readonly server: Server;
  /** The pool on its label. */
  readonly from: string;
  readonly verdict: Exclude<Verdict, { kind: 'managed' }>;
}

export interface AdoptionPlan {
  /** Oldest first. */
  readonly candidates: readonly Candidate[];
  readonly toTake: readonly Server[];
  readonly warnings: readonly string[];
  /** Why nothing may be adopted. */
  readonly refusal?: string;
}

const NO_SERVER = 'the project has no such server';

/** Takes over servers that none of our pools has, by their labels alone. */
export class Adoption {
  readonly #client: HetznerClient;
  readonly #clock: Clock;
  readonly #scope: AdoptionScope;

  constructor(client: HetznerClient, clock: Clock, scope: AdoptionScope) {
    this.#client = client;
    this.#clock = clock;
    this.#scope = scope;
    for (const [from, pool] of scope.renames) {
      if (scope.pools.includes(pool)) continue;
      const pools = scope.pools.join(', ') || 'none';
      throw new Error(`--from ${from}=${pool}: the config has no pool ${pool}. It has ${pools}.`);
    }
  }

  /** Only reads. Throws when one of the named servers cannot be taken. */
  async plan(): Promise<AdoptionPlan> {
    const scope = this.#scope;
    const servers = await listAllServers(this.#client, this.#clock, POOL_LABEL);
    await this.#checkNamed(servers);

    const candidates = servers.flatMap((server) => {
      const verdict = verdictOn(server, scope);
      const cluster = server.labels[CLUSTER_LABEL] ?? scope.owner.cluster;
      const isUnrelated = cluster !== scope.owner.cluster && !nodeOf(server, scope);
      if (verdict.kind === 'managed' || isUnrelated) return [];
      return { server, from: readStored(server.labels).pool, verdict };
    });
    const serversTo = (kind: Verdict['kind']): Server[] =>
      candidates.filter(({ verdict }) => verdict.kind === kind).map(({ server }) => server);
    const leftNodes = serversTo('leave').filter((server) => nodeOf(server, scope));
    const warnings = [...scope.renames.keys()]
      .filter((pool) => !candidates.some(({ from }) => from === pool))
      .map((pool) => `--from ${pool}: no server of that pool is left to adopt.`);
    if (leftNodes.length > 0) {
      const names = leftNodes.map(({ name }) => name).join(', ');
      warnings.push(
        `These Nodes' servers are left out, so they stay billed and unmanaged: ${names}.`,
      );
    }
    const refusal =
      scope.nodes || scope.named.length > 0
        ? undefined
        : "Set KUBECONFIG to take this cluster's Nodes, or name servers with --server.";
    return { candidates, toTake: serversTo('take'), warnings, refusal };
  }

  /** Returns why each server that was not adopted was not. */
  async adopt(servers: readonly Server[]): Promise<string[]> {
    const failures: string[] = [];
    for (const { id, name } of servers) {
      await this.#relabel(id).catch((error: unknown) => {
        failures.push(`${name} was not adopted: ${(error as Error).message}.`);
      });
    }
    return failures;
  }

  /** Hetzner replaces all labels at once, so they are read again just before. */
  async #relabel(id: number): Promise<void> {
    const server = await this.#client.getServer(id);
    if (!server) throw new Error(NO_SERVER);
    const verdict = verdictOn(server, this.#scope);
    if (verdict.kind === 'leave') throw new Error(verdict.reason);
    if (verdict.kind === 'managed') return;
    const labels = adoptedLabels(this.#scope.owner, verdict.pool, server.labels);
    await this.#client.setServerLabels(id, labels);
  }

  async #checkNamed(listed: readonly Server[]): Promise<void> {
    const problems: string[] = [];
    for (const id of this.#scope.named) {
      const server = listed.find((each) => each.id === id) ?? (await this.#client.getServer(id));
      const verdict = server && verdictOn(server, this.#scope);
      if (verdict && verdict.kind !== 'leave') continue;
      problems.push(`Server ${id} cannot be adopted: ${verdict?.reason ?? NO_SERVER}.`);
    }
    if (problems.length > 0) throw new Error([...problems, 'Nothing was changed.'].join('\n'));
  }
}
