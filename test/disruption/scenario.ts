// The set-up that the disruption tests share, and what they observe of Hetzner and Kubernetes.
import { MINUTE, SECOND } from '../../src/time/clock.ts';
import { buildWorkingImage } from '../support/fake-cluster/images.ts';
import { aNode } from '../support/fake-kubernetes.ts';
import { startRig } from '../support/fleet-rig.ts';

export const NEW_IMAGE = buildWorkingImage();
export const EXCLUDE_FROM_LOAD_BALANCERS =
  'node.kubernetes.io/exclude-from-external-load-balancers';
export const OUTDATED = { when: ['outdated'] };
export const UNHEALTHY = { when: ['unhealthy'] };

/** Adds Ready Nodes that belong to no pool. */
export function addOtherNodes(kubernetes, count) {
  for (let index = 0; index < count; index++) {
    const id = kubernetes.all().length + 1;
    kubernetes.add(aNode({ name: `other-${id}`, id }));
  }
}

/** A pool `workers` of `size` empty nodes, with `min` and `max` at that size, that rolls on an edit. */
export async function startPool(size, poolKeys = {}, prepare) {
  const declared = { min: size, max: size, replace: OUTDATED, ...poolKeys };
  const rig = await startRig([declared], { uid: 'this', nodeSync: true, prepare });
  const { clock, cluster, kubernetes, simulator } = rig;
  // Without other Nodes, each failure of a small pool would be an outage of the whole cluster.
  addOtherNodes(kubernetes, 3);
  rig.demand.workers = size;
  await rig.run(3 * MINUTE);
  rig.scalesForPods = true;
  const originals = rig.ours();
  const peak = { serverCount: size, cordonedCount: 0 };
  const seenReasons = new Set();
  const inPool = (add) => (options) => {
    const workload = add({ pool: 'workers', ...options });
    cluster.settle();
    return workload;
  };

  const scenario = Object.assign(rig, {
    originals,
    peak,
    /** The reasons of all conditions that have been reported during `runUntil`. */
    seenReasons,
    addDeployment: inPool(cluster.addDeployment),
    addStatefulSet: inPool(cluster.addStatefulSet),
    addJob: inPool(cluster.addJob),
    addDaemonSet: inPool(cluster.addDaemonSet),
    addNodeOperator: inPool(cluster.addNodeOperator),

    /** Lets the pods start, and then applies `changes` to the pool as first declared. */
    async editPool(changes) {
      await rig.run(10 * SECOND);
      await rig.edit([{ ...declared, ...changes }]);
    },
    undoEdit: () => rig.edit([declared]),
    requestReplacement: ({ name }) =>
      kubernetes.edit(name, { metadata: { annotations: { 'hcloud-pools/replace': 'true' } } }),

    exists: ({ id }) => simulator.servers.get(id) !== undefined,
    isCordoned: ({ name }) => kubernetes.get(name)?.spec.unschedulable === true,
    isReady: ({ name }) => kubernetes.get(name)?.status.conditions[0].status === 'True',
    getProgress: ({ id }) => rig.fleet.state.store.withId(id)?.replacement,
    listReplacements: () => rig.ours().filter((server) => !originals.includes(server)),
    getServerOf: (pod) => rig.ours().find(({ name }) => name === pod.node),
    listReasons: (server) =>
      rig.fleet
        .report()
        .conditions.filter((condition) => !server || condition.server === server.name)
        .map(({ reason }) => reason),

    getCounts: () => ({
      keptCount: originals.filter(scenario.exists).length,
      boughtCount: simulator.servers.ledger().length - size,
      serverCount: rig.ours().length,
      readyCount: rig.ours().filter(scenario.isReady).length,
      cordonedCount: rig.ours().filter(scenario.isCordoned).length,
      evictionCount: cluster.evictions.length,
      pendingCount: cluster.pending().length,
    }),

    /** Runs the autoscaler until `isDone()`, and resolves to false after `timeoutMs`. */
    async runUntil(isDone, timeoutMs, intervalMs = 10 * SECOND) {
      for (const deadline = clock.now() + timeoutMs; clock.now() < deadline;) {
        if (isDone()) return true;
        await rig.run(intervalMs, intervalMs);
        const counts = scenario.getCounts();
        for (const key of Object.keys(peak)) peak[key] = Math.max(peak[key], counts[key]);
        for (const reason of scenario.listReasons()) seenReasons.add(reason);
      }
      return isDone();
    },
    runFor: (durationMs, intervalMs) => scenario.runUntil(() => false, durationMs, intervalMs),

    /** Until no original server is left. */
    finishRoll: (timeoutMs = 30 * MINUTE, intervalMs) =>
      scenario.runUntil(() => !originals.some(scenario.exists), timeoutMs, intervalMs),

    /** As `runUntil`, but throws at the timeout. */
    async waitUntil(description, isDone, timeoutMs = 10 * MINUTE, intervalMs) {
      if (!(await scenario.runUntil(isDone, timeoutMs, intervalMs)))
        throw new Error(`waiting for ${description} timed out after ${timeoutMs} ms`);
    },
    waitForCordon: (server) =>
      scenario.waitUntil(
        `the cordon of Node ${server.name}`,
        () => scenario.isCordoned(server),
        10 * MINUTE,
        2 * SECOND,
      ),

    /** As `kill -9` of both the provider and the autoscaler. */
    async restart() {
      await rig.start();
      rig.restartAutoscaler();
    },
  });
  return scenario;
}

/** A pool in which a pod of the Deployment `web` fills each node. */
export async function startFullPool(size, poolKeys, prepare) {
  const scenario = await startPool(size, poolKeys, prepare);
  const web = scenario.addDeployment({ name: 'web', replicas: size });
  await scenario.run(10 * SECOND);
  return Object.assign(scenario, { web });
}

/** As `startFullPool`, with a StatefulSet whose `budget` allows no eviction. */
export async function startUndrainablePool(size, poolKeys) {
  const scenario = await startPool(size, poolKeys);
  scenario.addStatefulSet({ name: 'database', replicas: size });
  const budget = scenario.cluster.addBudget({ app: 'database', maxUnavailable: 0 });
  return Object.assign(scenario, { budget });
}

export const setStock = ({ project }, type, location, remaining) =>
  project.setStock(type, location, { announced: remaining > 0, remaining });
