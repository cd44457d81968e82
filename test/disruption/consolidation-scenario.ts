// A pool that consolidates, grown through the provider's expander as the autoscaler would grow it.
import { pino } from 'pino';
import { Expander } from '../../src/autoscaler/expander.ts';
import { ClusterView } from '../../src/disruption/cluster-view.ts';
import { forecastConsolidation } from '../../src/disruption/consolidation/forecast.ts';
import { readPoolSnapshot } from '../../src/disruption/pool-snapshot.ts';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { getMonthlyCost, listPricedTypes } from '../support/lower-bound.ts';
import { DAEMON_REQUESTS } from '../support/workloads.ts';
import { startPool } from './scenario.ts';

export const CX_TYPES = ['cx23', 'cx33', 'cx43', 'cx53'];
const UNDERUTILIZED = { when: ['underutilized'], consolidateAfter: 10 * MINUTE };

/** First-fit decreasing, as the autoscaler's estimator. Pods that fit no node are left out. */
function packPods(pods, type) {
  const nodes = [];
  const getShare = ({ cpu, memory }) => cpu / type.cpuMillis + memory / type.memoryMiB;
  const placed = pods
    .toSorted((a, b) => getShare(b) - getShare(a))
    .filter((pod) => {
      const fits = ({ cpu, memory }) => pod.cpu <= cpu && pod.memory <= memory;
      const fresh = {
        cpu: type.cpuMillis - DAEMON_REQUESTS.cpuMillis,
        memory: type.memoryMiB - DAEMON_REQUESTS.memoryMiB,
      };
      if (!fits(fresh)) return false;
      const node = nodes.find(fits) ?? nodes[nodes.push(fresh) - 1];
      node.cpu -= pod.cpu;
      node.memory -= pod.memory;
      return true;
    });
  return { nodeCount: nodes.length, placed };
}

/** An empty pool `workers`. Only `buyServers` and `growForPendingPods` order servers for it. */
export async function startConsolidatingPool(poolKeys = {}, prepare) {
  const keys = { max: 50, serverTypes: CX_TYPES, pick: 'cheapest', ...poolKeys };
  const rig = await startPool(
    0,
    { ...keys, replace: { ...UNDERUTILIZED, ...keys.replace } },
    prepare,
  );
  const { cluster, kubernetes, simulator } = rig;
  rig.scalesForPods = false;
  const expander = new Expander(rig.fleet.state, new Map(), pino({ enabled: false }));

  const scenario = Object.assign(rig, {
    listTypes: () =>
      rig
        .ours()
        .map(({ type }) => type.name)
        .sort(),
    getMonthlyBill: () => rig.ours().reduce((sum, server) => sum + getMonthlyCost(server), 0),
    countOutages: () => cluster.workloads.flatMap(({ outages }) => outages).length,
    countPurchases: () => simulator.servers.ledger().length,

    addWorkload: ({ name, replicas, cpuMillis, memoryMiB }) =>
      rig.addDeployment({ name, replicas, cpu: cpuMillis, memory: memoryMiB }),

    /** Resolves to the new servers, whose Nodes are Ready within the default `waitMs`. */
    async buyServers(serverType, count = 1, location = 'fsn1', waitMs = 100 * SECOND) {
      const earlier = new Set(rig.ours());
      const { offerings } = rig.fleet.state.pools.get('workers').resolved;
      const offering = offerings.find(
        (each) => each.serverType === serverType && each.location === location,
      );
      await rig.call('increase', offering.groupId, count);
      await rig.idle(waitMs);
      return rig.ours().filter((server) => !earlier.has(server));
    },

    async growForPendingPods() {
      const types = listPricedTypes(simulator.project).filter(({ name }) =>
        keys.serverTypes.includes(name),
      );
      const listPending = () =>
        cluster.pending().filter(({ controller }) => controller !== 'DaemonSet');
      while (listPending().length > 0) {
        const options = types.flatMap((type) => {
          const { nodeCount, placed } = packPods(listPending(), type);
          const pods = placed.map(({ uid, cpu, memory }) => ({
            uid,
            requests: { cpu, memory: memory * 2 ** 20 },
          }));
          return nodeCount > 0 ? { groupId: `workers/${type.name}/fsn1`, nodeCount, pods } : [];
        });
        const [groupId] = expander.bestOptions(options);
        await scenario.buyServers(
          groupId.split('/')[1],
          options.find((each) => each.groupId === groupId).nodeCount,
        );
      }
    },

    async readCluster() {
      const { state } = rig.fleet;
      const view = new ClusterView(await kubernetes.listObjects(), await kubernetes.listNodes());
      const source = { state, owner: 'prod', getNode: (name) => view.nodes.get(name) };
      return { view, pool: readPoolSnapshot(state.pools.get('workers'), source) };
    },

    async getForecast() {
      const { view, pool } = await scenario.readCluster();
      return forecastConsolidation(pool, [pool], view, rig.fleet.state);
    },

    /** Until no server or pod has changed for `quietMs`. Throws after 6 hours. */
    async runUntilRest(quietMs = 15 * MINUTE) {
      const getState = () =>
        [scenario.countPurchases(), rig.ours().length, cluster.evictions.length].join();
      const deadline = rig.clock.now() + 6 * HOUR;
      for (let previous; previous !== getState(); await rig.runFor(quietMs, 30 * SECOND)) {
        if (rig.clock.now() > deadline) throw new Error('The pool was not at rest within 6 hours');
        previous = getState();
      }
    },
  });
  return scenario;
}

/** A server of each of `serverTypes`, with a Deployment of its own. */
export async function startPoolWithPods(serverTypes, options = {}, poolKeys, prepare) {
  const rig = await startConsolidatingPool(poolKeys, prepare);
  for (const serverType of serverTypes) await rig.buyServers(serverType);
  for (const index of serverTypes.keys()) rig.addDeployment({ name: `app${index}`, ...options });
  await rig.runFor(10 * SECOND);
  return rig;
}
