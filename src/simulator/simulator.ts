import { systemClock, type Clock } from '../time/clock.ts';
import { ApiError, found } from './api-error.ts';
import { Faults, type Fault, type ReceivedRequest } from './faults.ts';
import { Project } from './project.ts';
import { RateLimit } from './rate-limit.ts';
import { ROUTES } from './routes.ts';
import { Servers, type Timing } from './servers.ts';

interface SimulatorOptions extends Timing {
  readonly clock?: Clock;
  /** Varies the server ids. Nothing else is left to chance. */
  readonly seed?: number;
  /** Default: any token is accepted. */
  readonly token?: string;
  /** Milliseconds between a request's effect and its reply. Default: 0. */
  readonly latency?: number;
  /** Requests an hour. Default: 3,600. */
  readonly rateLimit?: number;
}

interface Incoming {
  readonly method: string;
  readonly headers: { readonly authorization?: string };
  readonly body?: string;
}

interface Reply {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly text: string;
}

const NOT_JSON = Symbol('not JSON');
const PROXY_PAGE: Reply = {
  status: 502,
  headers: { 'content-type': 'text/html' },
  text: '<html><body><h1>502 Bad Gateway</h1></body></html>',
};

/** A Hetzner Cloud project behind its API. docs/design/simulator.md describes the controls. */
export class Simulator {
  /** For use with `fetch` below. The name never resolves. */
  readonly endpoint = 'http://simulator.invalid/v1';
  readonly project: Project;
  readonly servers: Servers;
  readonly rateLimit: RateLimit;
  readonly faults = new Faults();
  readonly requests: ReceivedRequest[] = [];
  token?: string;
  latency: number;
  /** When false, `last_page` is null. */
  knowsLastPage = true;
  readonly #clock: Clock;
  readonly #otherProjects = new Map<string | undefined, Simulator>();

  constructor(options: SimulatorOptions = {}) {
    this.#clock = options.clock ?? systemClock;
    this.project = new Project(this.#clock);
    this.servers = new Servers(this.#clock, this.project, options);
    this.rateLimit = new RateLimit(this.#clock, options.rateLimit ?? 3600);
    this.token = options.token;
    this.latency = options.latency ?? 0;
  }

  /** Stands in for the global `fetch`, with no socket and no timer but the clock's. */
  readonly fetch = async (
    url: string,
    init: Incoming,
  ): Promise<{
    status: number;
    headers: { get(name: string): string | null };
    text(): Promise<string>;
  }> => {
    const reply = await this.handle(url, init);
    if (!reply) throw new TypeError('fetch failed', { cause: new Error('other side closed') });
    return {
      status: reply.status,
      headers: { get: (name) => reply.headers[name.toLowerCase()] ?? null },
      text: () => Promise.resolve(reply.text),
    };
  };

  /** Another project at the same endpoint, with no servers. It gets the requests with `token`. */
  addProject(token: string): Simulator {
    const { createTime } = this.servers;
    // Counting down from the last seed keeps its server ids apart from this project's.
    const seed = 9999 - this.#otherProjects.size;
    const other = new Simulator({ clock: this.#clock, latency: this.latency, createTime, seed });
    this.#otherProjects.set(token, other);
    return other;
  }

  /** How many requests have come, in all or to one route. */
  count(route?: string): number {
    return this.requests.filter((request) => route === undefined || request.route === route).length;
  }

  /** Resolves to nothing when the reply is lost. `signal` ends the waits. */
  async handle(url: string, incoming: Incoming, signal?: AbortSignal): Promise<Reply | undefined> {
    const token = /^Bearer (.+)/.exec(incoming.headers.authorization ?? '')?.[1];
    const other = this.#otherProjects.get(token);
    if (other) return other.handle(url, incoming, signal);
    const path = url.replace(/^(\w+:\/\/[^/]+)?(\/v1)?/, '');
    const route = `${incoming.method} ${path.replace(/\?.*/, '').replace(/\/\d+(?=\/|$)/, '/{id}')}`;
    const request: ReceivedRequest = {
      at: this.#clock.now(),
      route,
      path,
      body: parseJson(incoming.body),
    };
    this.requests.push(request);
    const fault = this.faults.take(request);
    if (fault.delay) await this.#clock.sleep(fault.delay, signal);
    const reply = this.#replyTo(request, token, fault);
    const latency = fault.latency ?? this.latency;
    if (latency > 0) await this.#clock.sleep(latency, signal);
    request.status = reply?.status;
    return reply;
  }

  #replyTo(
    request: ReceivedRequest,
    token: string | undefined,
    { error, message, afterEffect, listing }: Fault,
  ): Reply | undefined {
    if (!error) return this.#carryOut(request, token, listing);
    if (afterEffect) this.#carryOut(request, token);
    if (error === 'no_reply') return undefined;
    return error === 'html' ? PROXY_PAGE : this.#refusal(new ApiError(error, message));
  }

  #carryOut(
    { route, path, body }: ReceivedRequest,
    token: string | undefined,
    listing?: Fault['listing'],
  ): Reply {
    try {
      this.#admit(token);
      if (body === NOT_JSON) throw new ApiError('json_error', 'invalid JSON');
      const { project, servers, knowsLastPage } = this;
      servers.actions.settle();
      const id = Number(/^\/\w+\/(\d+)/.exec(path)?.[1]);
      const query = new URLSearchParams(/\?.*/.exec(path)?.[0]);
      const call = {
        project,
        servers,
        knowsLastPage,
        listing,
        now: this.#clock.now(),
        id,
        query,
        body,
      };
      const reply = found(ROUTES[route], 'endpoint')(call);
      return this.#json(reply ? (route.startsWith('POST') ? 201 : 200) : 204, reply);
    } catch (error) {
      if (error instanceof ApiError) return this.#refusal(error);
      throw error;
    }
  }

  #admit(token: string | undefined): void {
    if (!token || token !== (this.token ?? token)) {
      throw new ApiError('unauthorized', 'unable to authenticate');
    }
    if (!this.rateLimit.take()) {
      // Hetzner's message has been seen to quote the token.
      const message = `limit of ${this.rateLimit.limit} requests an hour reached for ${token.slice(0, 32)}`;
      throw new ApiError('rate_limit_exceeded', message);
    }
  }

  #refusal({ status, code, message, details }: ApiError): Reply {
    return this.#json(status, { error: { code, message, details } });
  }

  #json(status: number, body: object | undefined): Reply {
    const headers = this.rateLimit.headers();
    headers.date = new Date(this.#clock.now()).toUTCString();
    if (body) headers['content-type'] = 'application/json';
    return { status, headers, text: body ? JSON.stringify(body) : '' };
  }
}

function parseJson(text: string | undefined): unknown {
  try {
    return text ? JSON.parse(text) : undefined;
  } catch {
    return NOT_JSON;
  }
}
