import type { ErrorCode } from './api-error.ts';

export interface ReceivedRequest {
  readonly at: number;
  /** Such as `DELETE /servers/{id}`. */
  readonly route: string;
  /** With the query, without `/v1`. */
  readonly path: string;
  readonly body: unknown;
  /** Absent until it is answered, and when the reply is lost. */
  status?: number;
}

export interface Fault {
  /** One of Hetzner's codes; `html` for a proxy's 502 page; `no_reply` for a broken connection. */
  readonly error?: ErrorCode | 'html' | 'no_reply';
  /** The message that goes with one of Hetzner's codes. */
  readonly message?: string;
  /** The request is carried out, and only its reply is replaced by the error. */
  readonly afterEffect?: boolean;
  /** A listing shows nothing and a total of 0, or each page lacks an entry that the total counts. */
  readonly listing?: 'empty' | 'short';
  /** Milliseconds before the request takes effect. */
  readonly delay?: number;
  /** Milliseconds between its effect and its reply, during which a listing goes stale. */
  readonly latency?: number;
}

/** Decides what goes wrong with each request: an outage first, then `failNext`, then `hook`. */
export class Faults {
  outage = false;
  hook?: (request: ReceivedRequest) => Fault | undefined;
  readonly #next: { route: string; fault: Fault; times: number }[] = [];

  failNext(route: string, fault: Fault, times = 1): void {
    this.#next.push({ route, fault, times });
  }

  clear(): void {
    this.outage = false;
    this.hook = undefined;
    this.#next.length = 0;
  }

  take(request: ReceivedRequest): Fault {
    if (this.outage) return { error: 'html' };
    const next = this.#next.find(({ route, times }) => route === request.route && times > 0);
    if (!next) return this.hook?.(request) ?? {};
    next.times--;
    return next.fault;
  }
}
