import { EventEmitter } from 'node:events';
import { mergePatchOf, readNode } from '../../src/kubernetes/node.ts';

export const HOLD = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
export const HOLD_MARK = 'hcloud-pools/hold';

/** A ManagedServer. */
export const aServer = ({ id = 1, labels = {}, taints = [], ...overrides } = {}) => ({
  id,
  name: `workers-${id}`,
  pool: 'workers',
  createdAt: Date.parse('2027-01-01T00:00:00Z'),
  launched: { labels, taints },
  addedLabels: {},
  annotations: {},
  isReplacement: false,
  importedLabels: {},
  ...overrides,
});

/** A server's Node, as the API has it. */
export const aNode = (
  server,
  { labels = {}, annotations = {}, ready = true, status = {}, ...spec } = {},
) => ({
  metadata: { name: server.name, labels, annotations },
  spec: { providerID: `hcloud://${server.id}`, ...spec },
  status: { conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }], ...status },
});

const isMap = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

/** RFC 7386. */
export function mergePatch(target, patch) {
  if (!isMap(patch)) return patch;
  const result = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = mergePatch(result[key], value);
  }
  return result;
}

/**
 * Nodes in memory, behind the Kubernetes interface, with no timers. `failing.<method>` makes that
 * request reject, and between `breakWatches` and `mendWatches` no informer hears of a change.
 */
export function createFakeKubernetes() {
  const nodes = new Map();
  const summaries = new Map();
  const informers = new Set();
  const calls = { clusterUid: 0, listNodes: 0, patchNode: 0, recordEvent: 0 };
  const failing = {};
  const events = [];
  /** Emits `node` with the name of each Node that changes, and `connection` when watches break or resume. */
  const changes = new EventEmitter().setMaxListeners(0);
  const removalCounts = new Map();
  let version = 0;
  let watchError;

  const update = ({ cached, listener }, name) => {
    if (cached.get(name) === summaries.get(name)) return;
    if (summaries.has(name)) cached.set(name, summaries.get(name));
    else cached.delete(name);
    listener.onChange(name);
  };
  const connect = (informer) => {
    informer.isConnected = !watchError;
    if (watchError) return informer.listener.onError(watchError);
    for (const name of [...informer.cached.keys(), ...summaries.keys()]) update(informer, name);
    informer.cache.hasSynced = true;
    informer.listener.onSync();
  };
  const publish = (name) => {
    changes.emit('node', name);
    informers.forEach((each) => each.isConnected && update(each, name));
  };
  const remove = (name) => {
    removalCounts.set(name, (removalCounts.get(name) ?? 0) + 1);
    nodes.delete(name);
    summaries.delete(name);
    publish(name);
  };
  const setWatchError = (error) => {
    watchError = error;
    informers.forEach(connect);
    changes.emit('connection');
  };
  const store = (node) => {
    const { name } = node.metadata;
    const uid = removalCounts.has(name) ? `${name}-${removalCounts.get(name)}` : name;
    const metadata = { uid, resourceVersion: String(++version) };
    nodes.set(name, mergePatch(node, { metadata }));
    const summary = readNode(nodes.get(name));
    summaries.set(name, summary);
    publish(name);
    return summary;
  };
  const enter = (method) => {
    calls[method] = (calls[method] ?? 0) + 1;
    if (failing[method]) throw new Error(failing[method]);
  };

  return {
    calls,
    failing,
    events,
    add: store,
    get: (name) => nodes.get(name),
    all: () => [...nodes.values()],
    edit: (name, patch) => store(mergePatch(nodes.get(name), patch)),
    remove,
    changes,
    breakWatches: (message = 'Kubernetes cannot be reached') => setWatchError(new Error(message)),
    mendWatches: () => setWatchError(undefined),
    getWatchError: () => watchError,
    /** Makes each of `handlers` a request that `calls` counts and `failing` can reject. */
    instrumentRequests: (handlers) =>
      Object.fromEntries(
        Object.entries(handlers).map(([method, handle]) => [
          method,
          async (...args) => {
            enter(method);
            return handle(...args);
          },
        ]),
      ),

    async clusterUid() {
      enter('clusterUid');
      return 'uid-of-kube-system';
    },
    async listNodes(_signal, name) {
      enter('listNodes');
      return [...summaries.values()].filter((node) => name === undefined || node.name === name);
    },
    watchNodes(listener, signal) {
      const cached = new Map();
      const cache = {
        get: (name) => cached.get(name),
        list: () => [...cached.values()],
        hasSynced: false,
      };
      const informer = { listener, cached, cache, isConnected: false };
      informers.add(informer);
      signal.addEventListener('abort', () => informers.delete(informer));
      queueMicrotask(() => informers.has(informer) && connect(informer));
      return cache;
    },
    async patchNode(node, patch) {
      enter('patchNode');
      const body = mergePatchOf(node, patch);
      const current = nodes.get(node.name);
      if (current?.metadata.resourceVersion !== body.metadata.resourceVersion) return undefined;
      return store(mergePatch(current, body));
    },
    async deleteNode({ name, uid }) {
      enter('deleteNode');
      if (summaries.get(name)?.uid === uid) remove(name);
    },
    async recordEvent(node, event) {
      enter('recordEvent');
      events.push({ node: node.name, ...event });
    },
  };
}

/** A NodeSource whose answers a test sets. */
export function createFakeSource(initialServers = []) {
  const servers = new Map(initialServers.map((server) => [server.name, server]));
  const changes = new EventEmitter();
  const state = { active: true, uid: undefined, nodeOf: undefined };
  return {
    state,
    setActive(active) {
      state.active = active;
      changes.emit('change');
    },
    put(server) {
      servers.set(server.name, server);
      changes.emit('change');
    },
    forget(name) {
      servers.delete(name);
      changes.emit('change');
    },

    isActive: () => state.active,
    isLastLeader: () => state.active,
    serverOf({ name, providerID }) {
      const server = servers.get(name);
      return providerID === `hcloud://${server?.id}` ? server : undefined;
    },
    setNodes: ({ nodeOf }) => void (state.nodeOf = nodeOf),
    setClusterUid: (uid) => void (state.uid = uid),
    onChange(listener) {
      changes.on('change', listener);
      return () => changes.off('change', listener);
    },
  };
}
