import type { CreateServer } from '../../hetzner/client.ts';
import { HetznerError, isKind } from '../../hetzner/errors.ts';
import type { Action, Server } from '../../hetzner/schemas.ts';
import { POOL_LABEL } from '../../pools/labels.ts';
import type { Context } from '../context.ts';
import { BACKOFFS, DURATIONS } from '../durations.ts';
import { ownershipOf } from '../stored-labels.ts';

const ATTEMPTS = 5;

interface Created {
  readonly server: Server;
  readonly actions: readonly Action[];
}

/**
 * Creates at most one server, whatever is lost on the way: every attempt has the same name, and an
 * unclear one is looked up. When it throws, no server was made.
 */
export async function createServerOnce(
  request: CreateServer,
  beforeSend: () => void,
  context: Context,
): Promise<Created> {
  const { client, clock, tasks } = context;
  /** Present once an attempt may have made the server: until when it could still appear. */
  let inDoubtUntil: number | undefined;

  const attempt = async (): Promise<Created> => {
    const earlier = inDoubtUntil !== undefined && (await lookUp(request, context));
    if (earlier) return earlier;
    return client.createServer(request, { beforeSend }).catch((error: unknown) => {
      const doubt = doubtAfter(error);
      if (doubt !== undefined)
        inDoubtUntil = Math.max(inDoubtUntil ?? 0, clock.monotonic() + doubt);
      throw error;
    });
  };

  try {
    return await tasks.retry(attempt, BACKOFFS.request, isWorthRepeating);
  } catch (error) {
    if (inDoubtUntil === undefined) throw error;
    await tasks.sleep(inDoubtUntil - clock.monotonic());
    const late = await lookUp(request, context);
    if (!late) throw error;
    return late;
  }
}

/** For how long a server can still come of a failed create. Undefined when none can have. */
function doubtAfter(error: unknown): number | undefined {
  if (isKind(error, 'nameTaken')) return 0;
  if (!(error instanceof HetznerError) || !error.unclear) return undefined;
  const isHetznersOwnReply = error.status === 500 || error.status === 503;
  return isHetznersOwnReply ? 0 : DURATIONS.lateEffect;
}

function isWorthRepeating(error: unknown, failures: number): boolean {
  if (!isKind(error, 'transient') && !isKind(error, 'nameTaken')) return false;
  // The rate limit is waited out, however long it lasts.
  return failures < ATTEMPTS || error.status === 429;
}

/** Does not give up, since not knowing would either leak a server or buy a second. */
async function lookUp(
  { name, labels }: CreateServer,
  { client, store, tasks }: Context,
): Promise<Created | undefined> {
  const server = await tasks.retry(
    () => client.getServerNamed(name),
    BACKOFFS.request,
    (error) => error instanceof HetznerError,
  );
  const isOurs =
    server &&
    ownershipOf(server.labels, store.owner) === 'ours' &&
    server.labels[POOL_LABEL] === labels[POOL_LABEL];
  return isOurs ? { server, actions: [] } : undefined;
}
