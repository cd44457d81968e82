import type { AgentOptions } from 'node:https';
import { isDeepStrictEqual } from 'node:util';
import {
  ApiException,
  CoreV1Api,
  HttpMethod,
  KubeConfig,
  Observable,
  RequestContext,
  type Cluster,
  type ConfigurationOptions,
  type DispatcherOptions,
  type V1Status,
} from '@kubernetes/client-node';
import { Agent, fetch, type Response } from 'undici';
import { SECOND, type Clock } from '../time/clock.ts';
import { createStatusError } from './errors.ts';
import { toKubernetesError } from './library-errors.ts';
import { loadKubeconfig } from './kubeconfig.ts';

const REQUEST_TIMEOUT = 10 * SECOND;
/** The API server ends each watch after this long, so one that lasts longer has lost its connection. */
const WATCH_DURATION = 30 * SECOND;
/** Closes only idle connections, such as those of a certificate that has been replaced. */
const IDLE_TIMEOUT = 5 * SECOND;

/** The library makes a dispatcher for each request, and so a TLS handshake that costs more than it. */
class PoolingKubeConfig extends KubeConfig {
  #pool?: { readonly options: DispatcherOptions; readonly agent: Agent };

  override createDispatcherOptions(cluster: Cluster | null, tls: AgentOptions): DispatcherOptions {
    const options = super.createDispatcherOptions(cluster, tls);
    if (!isDeepStrictEqual(options, this.#pool?.options)) {
      const agent = new Agent({
        connect: { ...(options.type === 'agent' && options.connect), timeout: REQUEST_TIMEOUT },
        keepAliveTimeout: IDLE_TIMEOUT,
        // A dead HTTP/2 connection would fail every request, not only the one that found it.
        allowH2: false,
      });
      this.#pool = { options, agent };
    }
    return { type: 'none' };
  }

  override async applySecurityAuthentication(request: RequestContext): Promise<void> {
    await super.applySecurityAuthentication(request);
    if (this.#pool) request.setDispatcher(this.#pool.agent);
  }
}

export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

export interface WatchHandlers<Raw> {
  readonly onOpen: () => void;
  readonly onEvent: (type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK', object: Raw) => void;
}

type WatchEvent<Raw> =
  | { type: 'ERROR'; object: V1Status }
  | { type: Parameters<WatchHandlers<Raw>['onEvent']>[0]; object: Raw };

/** Attaches a request to its call's timeout and abort signal. */
type BindRequest = (request: RequestContext) => void;

/** Gives each request current credentials, a timeout, and errors that are safe to show. */
export class ApiServer {
  // One for all calls, since it keeps an exec plugin's credential until that expires.
  readonly config: KubeConfig = new PoolingKubeConfig();
  private readonly env: NodeJS.ProcessEnv;
  readonly clock: Clock;

  constructor(env: NodeJS.ProcessEnv, clock: Clock) {
    this.env = env;
    this.clock = clock;
  }

  /** `send` must pass `options` on to the API's method. */
  request<Reply>(
    send: (api: CoreV1Api, options: ConfigurationOptions) => Promise<Reply>,
    signal?: AbortSignal,
  ): Promise<Reply> {
    return this.runWithTimeout(REQUEST_TIMEOUT, signal, (bindRequest) => {
      const pre = (request: RequestContext): Observable<RequestContext> => {
        bindRequest(request);
        return new Observable(Promise.resolve(request));
      };
      const post = <T>(response: T): Observable<T> => new Observable(Promise.resolve(response));
      return send(this.config.makeApiClient(CoreV1Api), { middleware: [{ pre, post }] });
    });
  }

  /**
   * Resolves to the response's plain JSON, so dates are text. The deserializer behind `request`
   * is slow, and drops the fields that are newer than the library.
   */
  getJson<Body>(path: string, query: Query = {}, signal?: AbortSignal): Promise<Body> {
    return this.runWithTimeout(REQUEST_TIMEOUT, signal, async (bindRequest) => {
      const response = await this.sendGet(path, query, bindRequest);
      return (await response.json()) as Body;
    });
  }

  /**
   * Resolves when the API server ends the watch. The library's Watch is not used: it discards
   * its handler's exceptions, and cannot be aborted before the response headers.
   */
  watch<Raw>(
    path: string,
    query: Query,
    handlers: WatchHandlers<Raw>,
    signal: AbortSignal,
  ): Promise<void> {
    const timeoutSeconds = WATCH_DURATION / SECOND;
    const watchQuery = { ...query, watch: true, allowWatchBookmarks: true, timeoutSeconds };
    return this.runWithTimeout(WATCH_DURATION + REQUEST_TIMEOUT, signal, async (bindRequest) => {
      const response = await this.sendGet(path, watchQuery, bindRequest);
      handlers.onOpen();
      let partialLine = '';
      for await (const chunk of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
        const lines = (partialLine + chunk).split('\n');
        partialLine = lines.pop() ?? '';
        for (const line of lines) {
          const { type, object } = JSON.parse(line) as WatchEvent<Raw>;
          if (type === 'ERROR') throw createStatusError(object.code, object.message);
          handlers.onEvent(type, object);
        }
      }
    });
  }

  private async sendGet(path: string, query: Query, bindRequest: BindRequest): Promise<Response> {
    const url = `${this.config.getCurrentCluster()?.server}${path}`;
    const request = new RequestContext(url, HttpMethod.GET);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) request.setQueryParam(name, String(value));
    }
    bindRequest(request);
    await this.config.applySecurityAuthentication(request);
    const response = await fetch(request.getUrl(), {
      headers: request.getHeaders(),
      dispatcher: request.getDispatcher(),
      signal: request.getSignal(),
    });
    if (!response.ok) throw new ApiException(response.status, '', await response.text(), {});
    return response;
  }

  /** The bound request is aborted after `timeoutMs`, with `signal`, and when `run` settles. */
  private async runWithTimeout<Result>(
    timeoutMs: number,
    signal: AbortSignal | undefined,
    run: (bindRequest: BindRequest) => Promise<Result>,
  ): Promise<Result> {
    const controller = new AbortController();
    const abort = (): void => controller.abort();
    let requestName = 'authentication';
    const bindRequest: BindRequest = (request) => {
      requestName = `${request.getHttpMethod()} ${new URL(request.getUrl()).pathname}`;
      request.setSignal(controller.signal);
      request.setHeaderParam('User-Agent', 'hcloud-pools');
    };
    signal?.addEventListener('abort', abort);
    try {
      signal?.throwIfAborted();
      // For each call, since tokens and certificates rotate.
      loadKubeconfig(this.config, this.env);
      const result = run(bindRequest);
      const timeout = this.clock.sleep(timeoutMs, controller.signal).then(() => {
        throw new Error(`${requestName} timed out after ${timeoutMs} ms`);
      });
      return await Promise.race([result, timeout]);
    } catch (error) {
      throw toKubernetesError(error);
    } finally {
      signal?.removeEventListener('abort', abort);
      abort();
    }
  }
}
