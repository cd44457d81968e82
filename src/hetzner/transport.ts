import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import { z } from 'zod';
import { SECOND, systemClock, type Clock } from '../time/clock.ts';
import { retry, type Backoff } from '../time/retry.ts';
import { Budget } from './budget.ts';
import { HetznerError, isKind } from './errors.ts';
import { fetchFor, type Fetch } from './fetch.ts';
import { redact, refusalOf } from './refusal.ts';
import { errorReply } from './schemas.ts';

const MAX_CONCURRENT = 30;
const ATTEMPTS = 3;
const RETRY: Backoff = { first: SECOND / 2, longest: SECOND };
const REQUEST_TIMEOUT = 30 * SECOND;
/** HTTP statuses that concern one resource or one request body, and never indicate an outage. */
const RESOURCE_STATUSES = new Set<number | undefined>([409, 422, 423]);

export interface TransportOptions {
  /** With the version, as in `https://api.hetzner.cloud/v1`. */
  readonly endpoint: string;
  /** Asked for every request, so that a new token takes effect at once. */
  readonly token: () => string;
  /** For commands: the wait for one reply, and for an outage to end, before all requests reject. */
  readonly timeout?: number;
  readonly clock?: Clock;
  readonly fetch?: Fetch;
}

export interface RequestOptions {
  /** Called when the request's turn has come. It withdraws the request by throwing. */
  readonly beforeSend?: () => void;
  /** A caller is waiting, so it waits neither behind other requests nor for the reserve to refill. */
  readonly isUrgent?: boolean;
}

interface Request<T> extends RequestOptions {
  readonly method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  readonly path: string;
  readonly reply: z.ZodType<T>;
  readonly body?: unknown;
}

/** Sends requests within the budget, and turns every failure into a HetznerError. */
export class Transport {
  readonly #options: TransportOptions;
  readonly #clock: Clock;
  readonly #fetch: Fetch;
  readonly #budget: Budget;
  readonly #slots = pLimit(MAX_CONCURRENT);
  readonly #urgentSlots = pLimit(MAX_CONCURRENT);
  readonly #closed = new AbortController();
  #sent = 0;
  /** Hetzner's date less our monotonic time, as of the last reply. */
  #dateOffset?: number;

  constructor(options: TransportOptions) {
    this.#options = options;
    this.#clock = options.clock ?? systemClock;
    this.#fetch = options.fetch ?? fetchFor(options.endpoint);
    this.#budget = new Budget(this.#clock, options.timeout);
    setMaxListeners(0, this.#closed.signal);
  }

  get usage(): { requests: number; remaining: number | undefined } {
    return { requests: this.#sent, remaining: this.#budget.remaining };
  }

  get hasSpareRequests(): boolean {
    return this.#budget.hasSpare;
  }

  get date(): number {
    const offset = this.#dateOffset;
    return offset === undefined ? this.#clock.now() : offset + this.#clock.monotonic();
  }

  /** Requests that have not been sent yet reject. */
  close(): void {
    this.#closed.abort();
  }

  /** A POST is sent once, since only its caller knows how to repeat it safely. */
  request<T>(request: Request<T>): Promise<T> {
    const isRepeatable = request.method !== 'POST';
    const slots = request.isUrgent ? this.#urgentSlots : this.#slots;
    return retry(() => slots(() => this.#attempt(request)), {
      clock: this.#clock,
      backoff: RETRY,
      shouldRetry: (error, failures) =>
        isRepeatable &&
        failures < ATTEMPTS &&
        isKind(error, 'transient') &&
        !this.#budget.hasGivenUp,
      signal: this.#closed.signal,
    });
  }

  async #attempt<T>(request: Request<T>): Promise<T> {
    await this.#budget.admit(this.#closed.signal, request.beforeSend, request.isUrgent);
    const sentAt = this.#clock.monotonic();
    this.#sent++;
    try {
      const reply = await this.#exchange(request);
      this.#budget.noteSuccess();
      return reply;
    } catch (error) {
      if (error instanceof HetznerError && concernsEveryRequest(error)) {
        this.#budget.noteOutage(sentAt, error);
      } else this.#budget.noteSuccess();
      throw error;
    }
  }

  async #exchange<T>(request: Request<T>): Promise<T> {
    const token = this.#options.token();
    const what = `${request.method} ${request.path.replace(/\?.*/, '')}`;
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);
    const timeout = this.#options.timeout ?? REQUEST_TIMEOUT;
    const signal = AbortSignal.timeout(timeout);
    const { status, text } = await this.#send(request, token, body, signal).catch(
      (error: unknown) => {
        const message = signal.aborted
          ? `${what} timed out after ${timeout} ms`
          : `${what}: ${redact(causeOf(error), () => [token])}`;
        throw new HetznerError('no_reply', message);
      },
    );
    const json = parseJson(text);
    if (status < 300) {
      const reply = request.reply.safeParse(json);
      if (reply.success) return reply.data;
      const fieldPath = z.core.toDotPath(reply.error.issues[0]?.path ?? []) || 'the body';
      throw new HetznerError('bad_reply', `${what}: could not read ${fieldPath} in the reply`);
    }
    const error = errorReply.safeParse(json).data?.error;
    if (!error) throw new HetznerError('bad_reply', `${what}: HTTP ${status}`, status);
    throw refusalOf(error, status, { what, token, userData: userDataIn(request.body) });
  }

  async #send(
    { method, path }: Request<unknown>,
    token: string,
    body: string | undefined,
    signal: AbortSignal,
  ): Promise<{ status: number; text: string }> {
    const response = await this.#fetch(this.#options.endpoint + path, {
      method,
      headers: {
        authorization: `Bearer ${token}`,
        'content-type': 'application/json',
        'user-agent': 'hcloud-pools',
      },
      body,
      signal,
    });
    const date = Date.parse(response.headers.get('date') ?? '');
    if (date) this.#dateOffset = date - this.#clock.monotonic();
    const limit = response.headers.get('ratelimit-limit');
    const remaining = response.headers.get('ratelimit-remaining');
    if (limit && remaining) this.#budget.noteBucket(Number(limit), Number(remaining));
    return { status: response.status, text: await response.text() };
  }
}

/** As opposed to a fault of one resource, such as a locked server. */
function concernsEveryRequest(error: HetznerError): boolean {
  if (error.kind === 'token') return error.code === 'unauthorized';
  return error.kind === 'transient' && !RESOURCE_STATUSES.has(error.status);
}

/** fetch wraps the reason, such as a proxy's refusal, in errors that say only that it failed. */
function causeOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return (error.cause instanceof Error && causeOf(error.cause)) || error.message;
}

function userDataIn(body: unknown): string {
  return (body as { user_data?: string } | undefined)?.user_data ?? '';
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
