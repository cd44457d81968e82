import { pino } from 'pino';
import { Connection } from '../../src/autoscaler/connection.ts';
import { instancesOf } from '../../src/autoscaler/pool-view.ts';
import { Provider } from '../../src/autoscaler/provider.ts';
import { DisruptionController } from '../../src/disruption/controller.ts';
import { HetznerClient } from '../../src/hetzner/client.ts';
import { startNodeSync } from '../../src/nodes/sync.ts';
import { offeringsOf } from '../../src/pools/offerings.ts';
import { Simulator } from '../../src/simulator/simulator.ts';
import { SECOND } from '../../src/time/clock.ts';
import { createFakeTokens } from './fake-tokens.ts';
import { HOLD, aNode, createFakeKubernetes } from './fake-kubernetes.ts';
import { createObjectApi } from './fake-cluster/api.ts';
import { createFakeCluster } from './fake-cluster/cluster.ts';
import { countNodesForPendingPods } from './fake-cluster/demand.ts';
import { getNodeLifetimeMs, neverJoins } from './fake-cluster/images.ts';
import { createModelAutoscaler } from './model-autoscaler.ts';
import { aPlan } from './pools.ts';
import { cloudLabels, kubeletLabels, resourcesOf } from './real-node.ts';
import { createSteppedClock } from './stepped-clock.ts';

export const TOKEN = 'Zq8vLw3kT0pRx7YbN5mHs2JdCf9GaUe4Wi6Ko1XtVn8BrQy3MlPz7ShDg5FjEc0A';
const LOOP_INTERVAL = 10 * SECOND;
/** From a kubelet's registration until the cloud controller has set the providerID. */
const INITIALIZATION = 10 * SECOND;
/** The requests that a killed process must not send. */
const KUBERNETES_REQUESTS = [
  'patchNode',
  'deleteNode',
  'listNodes',
  'listObjects',
  'listNodePods',
  'listDetachedPods',
  'evictPod',
  'detachPod',
  'reattachPod',
];
const DELETION_TAINT = { key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' };
const never = () => new Promise(() => {});

export { standIn } from './model-autoscaler.ts';
export const nodeOf = ({ id, name }) => ({ name, providerID: `hcloud://${id}` });

/** The real provider and client on the simulator and a stepped clock, with a model autoscaler. */
export function createRig(pools, { uid, seed, prepare, nodeSync, ...config } = {}) {
  const clock = createSteppedClock();
  const simulator = new Simulator({ clock, seed, latency: 200 });
  prepare?.(simulator);
  const kubernetes = nodeSync
    ? { ...createFakeKubernetes(), clusterUid: async () => rig.uid }
    : undefined;
  const pods = kubernetes && createFakeCluster(clock, kubernetes);
  if (kubernetes) {
    Object.assign(kubernetes, createObjectApi(clock, pods, kubernetes));
  }
  const registered = new Map();
  /** By Node name: the `rebuildCount` of the disk that its kubelet runs from. */
  const registeredRebuildCounts = new Map();
  const logs = [];
  let names = 0;
  let process, connection;

  const bootedFor = (time) =>
    rig
      .ours()
      .filter(
        (server) => server.booted + time <= clock.now() && rig.joins(server) && !neverJoins(server),
      );

  /** A kubelet does not register again when its Node is deleted. */
  const isNodeDeleted = ({ name }) => registered.has(name) && !kubernetes.get(name);

  const listBootedNodes = () =>
    bootedFor(rig.bootTime - INITIALIZATION).map((server) =>
      server.booted + rig.bootTime <= clock.now()
        ? nodeOf(server)
        : { name: server.name, providerID: '' },
    );

  const buildReadyConditions = (status) => [
    { type: 'Ready', status, lastTransitionTime: new Date(clock.now()).toISOString() },
  ];

  function scheduleNodeFailure(server) {
    const lifetimeMs = getNodeLifetimeMs(server);
    if (lifetimeMs === undefined) return;
    const { uid } = kubernetes.get(server.name).metadata;
    const isSameNode = () => kubernetes.get(server.name)?.metadata.uid === uid;
    void clock.sleep(lifetimeMs).then(() => isSameNode() && rig.setReady(server.name, false));
  }

  /** Sets each pool's `demand` to its busy Nodes, plus what its pending pods need. */
  function deriveDemand() {
    for (const pool of rig.plan.config.pools) {
      const { name } = pool;
      const [{ serverType }] = offeringsOf(pool);
      const type = simulator.project.serverTypes.find((each) => each.name === serverType);
      const labels = { 'hcloud/node-group': name };
      const template = aNode({}, { labels, status: resourcesOf({ type }, {}) });
      const missingCount = countNodesForPendingPods(pods, template);
      const usable = rig
        .ours(name)
        .filter(
          (server) =>
            registered.get(server.name) && kubernetes.get(server.name) && rig.isUsable(server),
        );
      const busy = usable.filter((server) => pods.listMovablePods(server.name).length > 0);
      rig.demand[name] = missingCount > 0 ? usable.length + missingCount : busy.length;
    }
  }

  /** Brings the API server's Nodes in line with the servers. */
  function updateKubernetes() {
    const nodes = new Map(listBootedNodes().map(({ name, providerID }) => [name, providerID]));
    const servers = new Map(rig.ours().map((server) => [server.name, server]));
    for (const name of registered.keys()) {
      const server = servers.get(name);
      const isRebuilt =
        server?.status === 'rebuilding' || server?.rebuildCount > registeredRebuildCounts.get(name);
      // A rebuild deletes no Node.
      if (isRebuilt) registered.delete(name);
      else if (!nodes.has(name) && registered.delete(name)) kubernetes.remove(name);
    }
    for (const [name, providerID] of nodes) {
      if (registered.get(name) === providerID || isNodeDeleted({ name })) continue;
      const server = servers.get(name);
      if (!registered.has(name) && kubernetes.get(name))
        throw new Error(`the old Node ${name} exists when its new kubelet registers`);
      registeredRebuildCounts.set(name, server.rebuildCount);
      const node = aNode(server, {
        providerID,
        labels: { ...kubeletLabels(server), ...cloudLabels(server) },
        taints: rig.startupTaints,
        status: {
          ...resourcesOf(server, {}),
          conditions: buildReadyConditions(providerID && rig.becomesReady ? 'True' : 'False'),
        },
      });
      if (registered.has(name)) kubernetes.edit(name, { spec: node.spec, status: node.status });
      else kubernetes.add(node);
      if (!rig.becomesReady) rig.setReady(name, false);
      if (providerID) scheduleNodeFailure(server);
      registered.set(name, providerID);
    }
    pods.settle();
    if (rig.scalesForPods) deriveDemand();
  }

  const rig = {
    clock,
    simulator,
    kubernetes,
    /** The fake cluster, under both names. */
    cluster: pods,
    pods,
    tokens: createFakeTokens(clock),
    logs,
    uid,
    plan: aPlan(pools, config),
    provider: undefined,
    fleet: undefined,
    autoscaler: undefined,
    demand: {},
    /** Whether `demand` follows the fake cluster's pods. */
    scalesForPods: false,
    scalesDown: true,
    /** As autoscalers before 1.36 do, whoever ordered them. */
    countsAllBooting: false,
    bootTime: 66 * SECOND,
    /** How far the provider's date is from everybody else's. */
    clockSkew: 0,
    joins: () => true,
    becomesReady: true,
    startupTaints: undefined,
    ownPod: undefined,
    /** Stands between the client and the simulator. */
    fetch: simulator.fetch,
    /** Sees every call of the autoscaler's, before it is made. It may return a callback for the outcome. */
    onCall: undefined,
    /** Minus infinity once the autoscaler's connection has ended. */
    lastCallAt: -Infinity,

    ours: (pool) =>
      simulator.servers
        .all()
        .filter(({ labels }) => labels['hcloud-pools/cluster'] === rig.plan.config.cluster)
        .filter(({ labels }) => [undefined, rig.uid].includes(labels['hcloud-pools/cluster-uid']))
        .filter(({ labels }) => pool === undefined || labels['hcloud/node-group'] === pool),

    /** The Ready ones. */
    nodes: () =>
      bootedFor(rig.bootTime)
        .filter((server) => !isNodeDeleted(server))
        .map(nodeOf),

    /** With those that have no providerID yet. */
    allNodes: () => listBootedNodes().filter((node) => !isNodeDeleted(node)),

    /** Changes a Node's Ready condition, as its kubelet's death or recovery does. */
    setReady(name, isReady) {
      const conditions = buildReadyConditions(isReady ? 'True' : 'Unknown');
      kubernetes.edit(name, { status: { conditions } });
    },

    /** As the autoscaler does before DeleteNodes, after a refusal, and when it starts. */
    setDeletionTaint(name, isTainted) {
      const node = kubernetes?.get(name);
      const taints = node?.spec.taints ?? [];
      const others = taints.filter(({ key }) => key !== DELETION_TAINT.key);
      if (!node || isTainted === others.length < taints.length) return;
      kubernetes.edit(name, { spec: { taints: isTainted ? [...others, DELETION_TAINT] : others } });
    },

    /** Whether pods run on the Node, or could. */
    isUsable({ name }) {
      const { spec, status } = kubernetes?.get(name) ?? {};
      if (!spec?.providerID) return true;
      const hasPods = pods.listMovablePods(name).some(({ endsAt }) => !endsAt);
      return status.conditions[0].status === 'True' && (!spec.unschedulable || hasPods);
    },

    isRemovable: ({ name }) =>
      !kubernetes?.get(name)?.metadata.annotations[HOLD] && !pods?.listMovablePods(name).length,

    messages: () => logs.map((line) => JSON.parse(line).msg).join('\n'),

    /** What the autoscaler would be shown of a pool, seen without a call. */
    instancesIn: (pool) =>
      [...(rig.provider.groups.pool(pool)?.groups.values() ?? [])].flatMap((view) =>
        instancesOf(view, rig.provider.scaleUps),
      ),
    resolves: (id) => rig.provider.groups.groupOf({ name: id, providerID: id }) !== undefined,
    listsGroupOf: (pool) => rig.provider.groups.list().some(({ id }) => id.split('/')[0] === pool),
    serverOf: (node) => rig.provider.nodeSource().serverOf(node),

    /** As `kill -9`: nothing that the process waits for ever comes. */
    kill() {
      if (process) process.isAlive = false;
      process?.watches.abort();
    },

    /** Starts a provider process, and does not wait until it is ready. */
    spawn() {
      rig.kill();
      const own = (process = { isAlive: true, watches: new AbortController() });
      const whileAlive =
        (work) =>
        (...args) =>
          own.isAlive ? work(...args).finally(() => (own.isAlive ? undefined : never())) : never();
      const ownClock = {
        now: () => clock.now() + rig.clockSkew,
        monotonic: clock.monotonic,
        sleep: whileAlive(clock.sleep),
      };
      const client = new HetznerClient({
        endpoint: simulator.endpoint,
        token: () => TOKEN,
        clock: ownClock,
        fetch: whileAlive((url, init) => rig.fetch(url, init)),
      });
      const log = pino({ base: undefined, timestamp: false }, { write: (line) => logs.push(line) });
      const randomSuffix = () => String(++names).padStart(10, '0');
      const bootstrapTokens = {
        createBootstrapToken: whileAlive((token) => rig.tokens.create(token)),
        deleteBootstrapToken: whileAlive((id) => rig.tokens.delete(id)),
      };
      const provider = new Provider({
        client,
        clock: ownClock,
        log,
        plan: rig.plan,
        randomSuffix,
        bootstrapTokens,
        syncsNodes: Boolean(kubernetes),
      });
      Object.assign(rig, { provider, fleet: provider.fleet, lastCallAt: -Infinity });
      connection = new Connection(provider);

      const source = provider.nodeSource();
      if (rig.uid) source.setClusterUid(rig.uid);
      if (kubernetes) {
        const untilKilled = (signal) => AbortSignal.any([signal, own.watches.signal]);
        const calls = {
          ...Object.fromEntries(
            KUBERNETES_REQUESTS.map((method) => [
              method,
              whileAlive((...args) => kubernetes[method](...args)),
            ]),
          ),
          watchNodes: (listener, signal) => kubernetes.watchNodes(listener, untilKilled(signal)),
          watchObjects: (listener, signal) =>
            kubernetes.watchObjects(listener, untilKilled(signal)),
        };
        const createController = (context) =>
          new DisruptionController({ ...context, fleet: provider.fleet, ownPod: rig.ownPod });
        const options = { source, createController, owner: 'prod', clock: ownClock, log };
        startNodeSync({ ...options, kubernetes: { ...kubernetes, ...calls } });
      }
      const load = () => provider.load().catch(() => ownClock.sleep(2 * SECOND).then(load));
      return load();
    },

    async start() {
      await clock.run(rig.spawn());
      return rig;
    },

    disconnect() {
      connection?.end();
      connection = new Connection(rig.provider);
      rig.lastCallAt = -Infinity;
    },

    restartAutoscaler() {
      rig.disconnect();
      rig.autoscaler = createModelAutoscaler(rig, clock);
    },

    async edit(newPools) {
      const plan = aPlan(newPools, config);
      await clock.run(rig.fleet.reload(plan));
      rig.plan = plan;
    },

    /** One call of the autoscaler's, without moving the clock. */
    async rpc(method, ...args) {
      if (kubernetes && method === 'refresh') updateKubernetes();
      rig.lastCallAt = clock.now();
      const call = await connection.beginCall();
      const onOutcome = rig.onCall?.(method, args);
      try {
        const result = await call[method](...args);
        onOutcome?.(undefined, result);
        return result;
      } catch (error) {
        onOutcome?.(error);
        throw error;
      }
    },

    call: (method, ...args) => clock.run(rig.rpc(method, ...args)),

    /** One call on a connection of its own, as grpcurl makes it. */
    async callByHand(method, ...args) {
      const own = new Connection(rig.provider);
      const answer = own.beginCall(false).then((call) => call[method](...args));
      return clock.run(answer.finally(() => own.end()));
    },

    async loop() {
      for (let i = 0; i < 10 && (await clock.run(rig.autoscaler.loop(rig.rpc))); i++);
    },

    /** Lets the model autoscaler work. */
    async run(ms, interval = LOOP_INTERVAL) {
      for (const end = clock.now() + ms; clock.now() < end; await clock.advance(interval)) {
        await rig.loop();
      }
    },

    /** Lets time pass under an autoscaler that only refreshes. */
    async idle(ms) {
      for (const end = clock.now() + ms; clock.now() < end;) {
        await rig.call('refresh');
        await clock.advance(Math.min(LOOP_INTERVAL, Math.max(0, end - clock.now())));
      }
    },

    /** Adds servers and waits until they run. Returns all of ours. */
    async grow(groupId, count) {
      await rig.call('increase', groupId, count);
      await rig.idle(60 * SECOND);
      return rig.ours();
    },

    group: async (id) => (await rig.call('groups')).find((group) => group.id === id),
  };
  rig.autoscaler = createModelAutoscaler(rig, clock);
  return rig;
}

export const startRig = (pools, options) => createRig(pools, options).start();
