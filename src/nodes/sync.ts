import { setMaxListeners } from 'node:events';
import { NodeIndex } from '../fleet/sync/node-index.ts';
import { BACKOFF } from '../kubernetes/contract.ts';
import { SECOND, waitAtMost } from '../time/clock.ts';
import { retry } from '../time/retry.ts';
import { decideRelease } from './decide.ts';
import { FailureLog } from './failure-log.ts';
import { Reconciler, type NodeSyncOptions } from './reconciler.ts';
import { releaseHolds } from './release.ts';

/** How late a hold may begin or end, and how soon a failed patch is sent again. */
const RESYNC_INTERVAL = 10 * SECOND;
const RELEASE_DEADLINE = 3 * SECOND;

interface NodeSync {
  /** Resolves once the source has been given the cluster's UID, which may be never. */
  readonly uidKnown: Promise<void>;
  /** In the leader's provider this also releases our holds, since no successor may come. */
  stop(): Promise<void>;
}

/** Keeps the Nodes of our servers true to their declaration. No failure of Kubernetes ends it. */
export function startNodeSync(options: NodeSyncOptions): NodeSync {
  const { kubernetes, source, owner, clock } = options;
  const stopping = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);

  const index = new NodeIndex();
  source.setNodes(index, kubernetes);

  const watching = new FailureLog(options, 'watch Nodes');
  const nodes = kubernetes.watchNodes(
    {
      onChange(name) {
        const node = nodes.get(name);
        if (node) index.add({ name, providerID: node.providerID, status: node });
        else index.delete(name);
        reconciler.nodeChanged(name);
        controller?.wake();
      },
      onSync: () => watching.succeeded(),
      onError: (error) => watching.failed(error),
    },
    signal,
  );
  const reconciler = new Reconciler(options, nodes, signal);
  const isActive = (): boolean => !signal.aborted && source.isActive();
  const controller = options.createController?.({ kubernetes, nodes, owner, isActive });
  controller?.run(signal).catch(() => undefined);
  const unsubscribe = source.onChange(() => {
    reconciler.fleetChanged();
    controller?.wake();
  });

  void (async () => {
    while (!signal.aborted) {
      reconciler.timePassed();
      await clock.sleep(RESYNC_INTERVAL, signal).catch(() => undefined);
    }
  })();

  return {
    uidKnown: new Promise((resolve) => {
      readClusterUid(options, signal).then(resolve, () => undefined);
    }),

    async stop() {
      unsubscribe();
      stopping.abort();
      const hasHolds = nodes.list().some((node) => decideRelease(node, owner));
      if (hasHolds && source.isLastLeader()) await releaseOnExit(options);
    },
  };
}

/** Rejects only when `signal` aborts. */
async function readClusterUid(options: NodeSyncOptions, signal: AbortSignal): Promise<void> {
  const { kubernetes, source, clock } = options;
  const reading = new FailureLog(options, "read the cluster's UID");
  const shouldRetry = (error: unknown): boolean => {
    if (!signal.aborted) reading.failed(error);
    return !signal.aborted;
  };
  const uid = await retry(() => kubernetes.clusterUid(signal), {
    clock,
    backoff: BACKOFF,
    shouldRetry,
    signal,
  });
  reading.succeeded();
  source.setClusterUid(uid);
}

async function releaseOnExit({ kubernetes, owner, clock, log }: NodeSyncOptions): Promise<void> {
  const deadline = new AbortController();
  const releasing = releaseHolds(kubernetes, { owner, signal: deadline.signal }).then(
    (names) => log.info({ nodes: names.length }, 'released the holds'),
    (error: unknown) =>
      log.warn(
        `Holds may be left on Nodes. If no provider takes over, run "hcloud-pools release-holds". ${(error as Error).message}`,
      ),
  );
  await waitAtMost(clock, RELEASE_DEADLINE, releasing);
  deadline.abort();
}
