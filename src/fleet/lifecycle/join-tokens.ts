import { createHash, randomInt } from 'node:crypto';
import pLimit from 'p-limit';
import type { CreateServer } from '../../hetzner/client.ts';
import type { BootstrapTokens } from '../../kubernetes/contract.ts';
import type { KubernetesError } from '../../kubernetes/errors.ts';
import { SECOND } from '../../time/clock.ts';
import { JOIN_TOKEN } from '../../userdata/join-token.ts';
import type { Context } from '../context.ts';
import { BACKOFFS, DURATIONS } from '../durations.ts';
import { LaunchError, OperationCancelledError } from '../errors.ts';
import { isAwaitingRebuild, type Machine } from '../state/machine.ts';
import type { PoolState } from '../state/pool.ts';
import { ownerLabels, withJoinToken } from '../stored-labels.ts';
import type { LaunchStep, Reservation } from './launch-step.ts';

const ATTEMPTS = 3;
const MAX_REVOCATIONS = 10;
const [ID_LENGTH, SECRET_LENGTH, RADIX] = [6, 16, 36];
const PERMISSION =
  'Set the chart value joinTokens.enabled to true, or allow the provider to create and delete bootstrap token Secrets';

/** Times here are dates by Hetzner's clock, since this machine's may be far off the API server's. */
interface Issued {
  readonly machine: Machine;
  readonly expiresAt: number;
  /** Known only to the process that made it. */
  readonly secret?: string;
  isRevoked?: boolean;
}

/** From the name alone, so that any process can revoke a token without reading Secrets. */
export function tokenIdOf(serverName: string): string {
  const hash = createHash('sha256').update(serverName).digest().readUIntBE(0, 6);
  return (hash % RADIX ** ID_LENGTH).toString(RADIX).padStart(ID_LENGTH, '0');
}

/** The launch step for the join token in user-data: it makes one for each server, and revokes it. */
export class JoinTokens implements LaunchStep {
  /** By id, until they expire. */
  readonly #issued = new Map<string, Issued>();
  readonly #revocations = pLimit(MAX_REVOCATIONS);
  private readonly context: Context;
  private readonly api: BootstrapTokens | undefined;

  constructor(context: Context, api: BootstrapTokens | undefined) {
    this.context = context;
    this.api = api;
    // A server may go before this process has led.
    context.events.on('synced', () => this.#noteStored());
  }

  async acquire(
    machine: Machine,
    pool: PoolState,
    { labels }: Pick<CreateServer, 'labels'>,
  ): Promise<Reservation | undefined> {
    const { userDataWith } = pool.plan;
    if (!userDataWith) return undefined;
    const id = tokenIdOf(machine.name);
    const issued = this.#issued.get(id) ?? (await this.#issue(id, machine, pool));
    const { secret, expiresAt } = issued;
    if (issued.machine !== machine || !secret) throw new OperationCancelledError();
    return {
      request: {
        user_data: userDataWith(`${id}.${secret}`),
        labels: withJoinToken(labels, expiresAt),
      },
      isValid: () => expiresAt - this.context.client.date >= this.#timeToJoin(pool),
    };
  }

  /** A server's tokens all have one id, so the one before must go before `acquire` can issue another. */
  async revokeUnlessUsable(machine: Machine, pool: PoolState): Promise<void> {
    const { client, mayAct } = this.context;
    const id = tokenIdOf(machine.name);
    const { secret, isRevoked, expiresAt = 0 } = this.#issued.get(id) ?? {};
    const isUsable = secret && !isRevoked && expiresAt - client.date >= this.#timeToJoin(pool);
    if (isUsable || !pool.plan.userDataWith) return;
    if (!mayAct()) throw new OperationCancelledError();
    await this.api?.deleteBootstrapToken(id).catch((error: unknown) => {
      throw new LaunchError('join_token', explain(error as KubernetesError));
    });
    this.#issued.delete(id);
  }

  /** Revokes the tokens that have done their job, or never will. */
  async collectGarbage(): Promise<void> {
    const { api, context } = this;
    if (!api) return;
    this.#noteStored();
    for (const [id, { expiresAt }] of this.#issued) {
      if (expiresAt <= context.client.date) this.#issued.delete(id);
    }
    const failures: KubernetesError[] = [];
    const spent = [...this.#issued].filter(([, each]) => !each.isRevoked && this.#isSpent(each));
    await this.#revocations.map(spent, async ([id, issued]) => {
      if (!context.mayAct()) return;
      await api.deleteBootstrapToken(id).then(
        () => (issued.isRevoked = true),
        (error: unknown) => failures.push(error as KubernetesError),
      );
    });
    if (failures[0]) throw new LaunchError('join_token', explain(failures[0]));
  }

  #isSpent({ machine }: Issued): boolean {
    const { nodeOf, store } = this.context;
    if (!store.has(machine) || ['deleting', 'failed'].includes(machine.phase.name)) return true;
    // The phase of a server that is being rebuilt may still be that of its old Node.
    if (isAwaitingRebuild(machine)) return false;
    if (machine.phase.name === 'ready' && !(machine.server && machine.stored.rebuild)) return true;
    // A Node that lacks its providerID never makes its machine `ready`.
    return machine.server !== undefined && nodeOf(machine.server)?.status?.ready === true;
  }

  /** Takes over the tokens that an earlier process, or another replica, has made. */
  #noteStored(): void {
    const { client, store } = this.context;
    for (const machine of store.servers()) {
      const { joinTokenExpiry: expiresAt = 0 } = machine.stored;
      if (expiresAt <= client.date || store.ownership(machine) !== 'ours') continue;
      const id = tokenIdOf(machine.name);
      if (expiresAt > (this.#issued.get(id)?.expiresAt ?? 0))
        this.#issued.set(id, { machine, expiresAt });
    }
  }

  /** As long as the registration step can wait: for the build, and then for the Node. */
  #timeToJoin(pool: PoolState): number {
    const provisionTime = this.context.pools.timer(pool, 'maxNodeProvisionTime');
    return Math.max(provisionTime, DURATIONS.longestBuild) + provisionTime;
  }

  async #issue(id: string, machine: Machine, pool: PoolState): Promise<Issued> {
    const { client, log, mayAct, store, tasks } = this.context;
    const { api } = this;
    const noToken = (cause: string): LaunchError =>
      new LaunchError('join_token', `no token can be made for ${JOIN_TOKEN}: ${cause}`);
    if (!api) throw noToken('there is no access to Kubernetes');
    const secret = Array.from({ length: SECRET_LENGTH }, () =>
      randomInt(RADIX).toString(RADIX),
    ).join('');
    const end = client.date + this.#timeToJoin(pool) + DURATIONS.joinTokenSlack;
    const expiresAt = Math.ceil(end / SECOND) * SECOND;
    const token = {
      id,
      secret,
      expiresAt,
      bootstrap: pool.plan.pool.bootstrap,
      description: `Joins the server ${machine.name}`,
      labels: ownerLabels(store.owner, pool.name),
    };
    const isMade = await tasks
      .retry(
        async () => mayAct(machine.requester) && api.createBootstrapToken(token),
        BACKOFFS.request,
        (error, failures) => isPassing(error as KubernetesError) && failures < ATTEMPTS,
      )
      .catch((error: unknown) => {
        throw noToken(explain(error as KubernetesError));
      });
    if (!isMade) {
      // It may be another's, so it is neither used nor deleted. If it is ours, from an attempt whose
      // reply was lost, nobody knows its secret. The autoscaler asks again, and gets another name.
      log.info(
        { server: machine.name },
        'Dropped a create request, since no join token could be issued for it',
      );
      throw new OperationCancelledError();
    }
    const issued = { machine, expiresAt, secret };
    this.#issued.set(id, issued);
    return issued;
  }
}

function isPassing({ status = 500 }: KubernetesError): boolean {
  return status >= 500 || status === 429;
}

function explain({ status, message }: KubernetesError): string {
  return status === 403 ? `${message}. ${PERMISSION}` : message;
}
