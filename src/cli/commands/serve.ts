import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import type { Logger } from 'pino';
import { Connection } from '../../autoscaler/connection.ts';
import { Provider } from '../../autoscaler/provider.ts';
import { TypeSelectorWatch } from '../../autoscaler/type-selectors.ts';
import { DisruptionController } from '../../disruption/controller.ts';
import type { Fleet } from '../../fleet/fleet.ts';
import { Publisher } from '../../fleet/status/publisher.ts';
import { startGrpcServer } from '../../grpc/server.ts';
import { HetznerClient } from '../../hetzner/client.ts';
import { HetznerError } from '../../hetzner/errors.ts';
import {
  connectKubernetes,
  hasKubernetesAccess,
  lazyBootstrapTokens,
} from '../../kubernetes/kubernetes.ts';
import { startHttpServer } from '../../metrics/http.ts';
import { createMetrics } from '../../metrics/metrics.ts';
import type { NodeSyncOptions } from '../../nodes/reconciler.ts';
import { startNodeSync } from '../../nodes/sync.ts';
import { checkWithoutKubernetes, refuseJoinTokens } from '../../operations/kubernetes-needs.ts';
import { loadPlan } from '../../operations/load-plan.ts';
import { ProjectGuard } from '../../operations/token-rotation.ts';
import type { Plan } from '../../pools/plan.ts';
import { MINUTE, SECOND, systemClock as clock, waitAtMost } from '../../time/clock.ts';
import { retry } from '../../time/retry.ts';
import { getDefaultConfig } from '../default-config.ts';
import { clientFromEnvironment, readEndpoint, readToken } from '../hetzner-access.ts';
import { createLogger } from '../output/log.ts';
import { reloadOnChange } from '../reload.ts';
import { serveExpander, type ExpanderOptions } from '../serve-expander.ts';

interface ServeOptions extends ExpanderOptions {
  readonly config?: string;
  readonly listen: string;
  readonly metricsListen?: string;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tlsClientCa?: string;
  readonly allowPlaintext?: boolean;
  readonly simulate?: boolean;
  readonly nodeSync: 'auto' | 'on' | 'off';
  readonly logLevel: string;
}

const EXAMPLE = fileURLToPath(new URL('../../../examples/pools.yaml', import.meta.url));
const WAIT_FOR_UID = 2 * SECOND;
const LOAD_BACKOFF = { first: SECOND, longest: 15 * SECOND };
const CONFIG_RETRY = 5 * SECOND;
/** Each try costs requests to Hetzner. */
const TOKEN_RETRY = MINUTE;

export async function run(options: ServeOptions): Promise<void> {
  const log = await createLogger(options.logLevel);
  const stopping = new AbortController();
  const stopped = once(stopping.signal, 'abort');
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stopping.abort());

  await using cleanUps = new AsyncDisposableStack();
  try {
    await Promise.race([start(options, log, cleanUps, stopping.signal), stopped]);
    await stopped;
    log.info('stopping');
  } finally {
    stopping.abort();
  }
}

async function start(
  options: ServeOptions,
  log: Logger,
  cleanUps: AsyncDisposableStack,
  stopping: AbortSignal,
): Promise<void> {
  const config = options.config ?? (options.simulate ? EXAMPLE : getDefaultConfig());
  const plan = loadPlan(config, { skipInvalidPools: true });
  const syncsNodes = isNodeSyncOn(options.nodeSync);
  const simulation = options.simulate && (await (await import('../simulate.ts')).startSimulation());
  if (simulation) {
    cleanUps.defer(() => simulation.close());
    log.info({ endpoint: simulation.endpoint }, 'simulating');
  }
  const realTokens = hasKubernetesAccess() ? lazyBootstrapTokens() : undefined;
  const bootstrapTokens = simulation ? simulation.bootstrapTokens : realTokens;
  const prepare = (next: Plan): void => {
    if (!bootstrapTokens) refuseJoinTokens(next);
    if (!syncsNodes) checkWithoutKubernetes(next, log);
    if (simulation) simulation.furnish(next.config.pools);
  };
  prepare(plan);

  let token = simulation ? 'simulated' : readToken();
  const endpoint = simulation ? simulation.endpoint : readEndpoint();
  const client = new HetznerClient({ endpoint, token: () => token });
  const provider = new Provider({ client, clock, log, plan, syncsNodes, bootstrapTokens });
  const { fleet } = provider;
  cleanUps.defer(() => fleet.close().then(() => client.close()));
  const metrics = createMetrics({
    report: () => (fleet.isReady ? fleet.report() : undefined),
    events: fleet.events,
    usage: () => client.usage,
  });

  const tls = { cert: options.tlsCert, key: options.tlsKey, clientCa: options.tlsClientCa };
  const grpc = await startGrpcServer({
    connect: () => new Connection(provider),
    listen: options.listen,
    tls,
    allowPlaintext: options.allowPlaintext ?? false,
    log,
    onCall: metrics.onCall,
  });
  cleanUps.defer(() => grpc.close());
  const expander = await serveExpander(options, tls, provider, log);
  cleanUps.defer(() => expander?.close());
  const http = options.metricsListen
    ? await startHttpServer({
        listen: options.metricsListen,
        scrape: metrics.scrape,
        isReady: () => fleet.isReady,
      })
    : undefined;
  cleanUps.defer(() => http?.close());
  log.info(
    { address: grpc.address, metricsAddress: http?.address, expanderAddress: expander?.address },
    'listening',
  );

  cleanUps.defer(followConfig({ config, plan, prepare, fleet, onResult: metrics.onReload, log }));
  const tokenFile = simulation ? undefined : process.env.HCLOUD_TOKEN_FILE;
  const guard = new ProjectGuard(fleet.state);
  if (tokenFile) {
    const apply = async (): Promise<void> => {
      const next = readToken();
      await guard.admit(clientFromEnvironment(next));
      token = next;
      fleet.state.backoffs.forgetAllButStock();
      fleet.setConditions('token', []);
      log.info('Reloaded the token');
    };
    const onRefused = (problem: string): void =>
      fleet.setConditions('token', [
        {
          reason: 'NewTokenRefused',
          severity: 'error',
          message: `Keeping the last good token: ${problem}`,
        },
      ]);
    const files = (): string[] => [tokenFile];
    cleanUps.defer(reloadOnChange({ files, apply, onRefused, retryInterval: TOKEN_RETRY }));
  }

  if (!syncsNodes) log.info('Node sync is off');
  const uidKnown = syncsNodes ? syncNodes(provider, Boolean(simulation), log, cleanUps) : undefined;
  await retry(() => provider.load(uidKnown), {
    clock,
    backoff: LOAD_BACKOFF,
    signal: stopping,
    shouldRetry(error) {
      if (!(error instanceof HetznerError)) return false;
      const hint = error.kind === 'token' ? '. Check the Hetzner token' : '';
      log.error(`Not ready: ${error.message}${hint}`);
      return true;
    },
  });
  if (tokenFile) void fleet.tasks.run('Reading the project', () => guard.remember(client));
  grpc.setServing(true);
  log.info({ cluster: plan.config.cluster, pools: plan.pools.length }, 'ready');
}

function isNodeSyncOn(setting: ServeOptions['nodeSync']): boolean {
  if (setting === 'on' && !hasKubernetesAccess()) {
    throw new Error(
      '--node-sync is on, and there is no access to Kubernetes. ' +
        "Mount the ServiceAccount's token in the pod, or set KUBECONFIG.",
    );
  }
  return setting !== 'off' && hasKubernetesAccess();
}

interface ConfigFollower {
  readonly config: string;
  readonly plan: Plan & { readonly files: readonly string[] };
  readonly prepare: (plan: Plan) => void;
  readonly fleet: Fleet;
  readonly onResult: (ok: boolean) => void;
  readonly log: Logger;
}

function followConfig({ config, plan, prepare, fleet, onResult, log }: ConfigFollower): () => void {
  let { files } = plan;
  const problem = [...plan.refused.values()].join('\n') || undefined;
  if (problem) onResult(false);
  return reloadOnChange({
    files: () => files,
    problem,
    retryInterval: CONFIG_RETRY,
    async apply() {
      const next = loadPlan(config);
      prepare(next);
      await fleet.reload(next);
      files = next.files;
      onResult(true);
      fleet.setConditions('config', []);
      log.info({ pools: next.pools.length }, 'Reloaded the config');
    },
    onRefused(cause) {
      onResult(false);
      const message = `Keeping the last good config, since the edited one is refused:\n${cause}`;
      fleet.setConditions('config', [{ reason: 'ConfigRefused', severity: 'error', message }]);
    },
  });
}

/** Resolves once the cluster's UID is known, or after a short wait: calls do not need Kubernetes. */
async function syncNodes(
  provider: Provider,
  isSimulated: boolean,
  log: Logger,
  cleanUps: AsyncDisposableStack,
): Promise<void> {
  const kubernetes = await connectKubernetes();
  // A signal can arrive while the Kubernetes client loads.
  if (cleanUps.disposed) return;
  // A simulation that is pointed at a real cluster leaves the real provider's holds and conditions alone.
  const owner = provider.fleet.state.store.owner.cluster + (isSimulated ? '-simulated' : '');
  const { HCLOUD_POOLS_POD, HOSTNAME } = process.env;
  const ownPod = HCLOUD_POOLS_POD ?? HOSTNAME;
  const createController: NodeSyncOptions['createController'] = (context) =>
    new DisruptionController({ ...context, fleet: provider.fleet, ownPod });
  const source = provider.nodeSource();
  const sync = startNodeSync({ kubernetes, source, createController, owner, clock, log });
  cleanUps.defer(() => sync.stop());
  provider.typeSelectors = new TypeSelectorWatch(kubernetes, log);
  cleanUps.defer(() => provider.typeSelectors?.stop());
  if (!isSimulated) {
    const publisher = new Publisher(provider.fleet, kubernetes, () => source.isActive(), log);
    provider.fleet.events.on('conditions', ({ all, due }) => publisher.update(all, due));
  }
  await waitAtMost(clock, WAIT_FOR_UID, sync.uidKnown);
}
