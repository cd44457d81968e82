// Pods, dead Nodes and replacement in a history: their events, and how they must end.
import { MINUTE } from '../../src/time/clock.ts';
import { addDrainInvariants } from './drain-invariants.ts';
import { addImageEdits } from './image-edits.ts';
import { addRebuildInvariants } from './rebuild-invariants.ts';
import { isUndeletable, poolOf, findCandidate } from './servers.ts';
import { addWorkloads } from './workloads.ts';

const REPLACE = 'hcloud-pools/replace';

/** Keys for a random pool. Only small pools roll, so that a history ends soon. */
export function randomEditKeys(random, max) {
  const when = ['outdated', 'unhealthy', 'fallback'].filter(() => random.chance(0.6));
  return {
    serverLabels: { team: String(random.int(0, 1)) },
    ...(random.chance(0.3) && { nodeLabels: { added: '' } }),
    ...(random.chance(0.3) && { firewalls: ['nodes'] }),
    ...(max <= 6 && random.chance(0.7) && { replace: { when, surge: random.int(1, 2) } }),
  };
}

/** Keys that make a random pool roll on each edit, for a history that concentrates on drains. */
export const randomRollingKeys = (random) => ({
  min: random.int(0, 2),
  max: random.int(2, 5),
  primaryIPs: undefined,
  replace: {
    when: random.pick([['outdated'], ['outdated', 'unhealthy']]),
    surge: random.pick([1, 1, 2]),
  },
});

/** For a rig with Node sync. Each unit of a pool's demand becomes a pod that fills a node. */
export function addReplacement(rig, referee, random) {
  const { clock, kubernetes, pods } = rig;
  const blocked = new Set();
  const workloads = addWorkloads(rig, random);
  const imageEdits = addImageEdits(rig, random);
  let isCalm = false;
  const declared = (name) => rig.plan.config.pools.find((pool) => pool.name === name);
  const isReady = (node) => node.status.conditions[0].status === 'True';
  const withNode = (act) => () => {
    const node = random.pick(kubernetes.all().filter(({ spec }) => spec.providerID));
    return node && act(node.metadata.name, node);
  };

  addDrainInvariants(rig, referee);
  addRebuildInvariants(rig, referee);
  pods.mayEvict = ({ pool }) => !blocked.has(pool);
  for (const method of ['detachPod', 'reattachPod'])
    kubernetes[method] = referee.watching(referee.checkLeader, kubernetes[method]);

  function reviveNodes() {
    for (const server of rig.ours()) {
      const node = kubernetes.get(server.name);
      if (node?.spec.providerID && !isReady(node) && !imageEdits.isOfUndoneEdit(server))
        rig.setReady(server.name, true);
    }
  }

  function unsettledServer(server, report) {
    const { name, labels } = server;
    const pool = declared(poolOf(server));
    const node = kubernetes.get(name);
    if (!node || isUndeletable(server) || server.status === 'deleting') return undefined;
    if (node.spec.unschedulable) return `${name} is cordoned`;
    if (!pool) return undefined;
    if (pool.serverLabels.team !== labels.team) return `${name} has not got its server label`;
    if (pool.firewalls.length > server.firewalls.length) return `${name} has not got its firewall`;
    if (pool.nodeLabels.added && !node.metadata.labels.added)
      return `${name} lacks its added label`;
    const servers = report.pools.find((each) => each.name === pool.name).servers;
    const { outdated, replacement } = servers.find(({ id }) => id === server.id) ?? {};
    const isDue =
      (outdated && pool.replace.when.includes('outdated')) || node.metadata.annotations[REPLACE];
    if (!isDue) return undefined;
    if (!replacement) return `${name} is due, and that is not reported`;
    const siblings = rig.ours(pool.name);
    const hasExcuse =
      pool.primaryIPs ||
      Math.max(
        siblings.filter((each) => !findCandidate(each, rig)).length,
        rig.demand[pool.name] ?? 0,
      ) > pool.max ||
      siblings.some((each) => each.protected || isUndeletable(each));
    return hasExcuse ? undefined : `${name} is not replaced: ${replacement.detail}`;
  }

  return {
    /** Makes the pods follow the demand. */
    beforeLoop() {
      if (isCalm) reviveNodes();
      for (const pool of ['a', 'b']) {
        const own = () =>
          pods.all().filter((pod) => pod.pool === pool && !pod.workload && !pod.endsAt);
        const demand = rig.demand[pool] ?? 0;
        while (own().length < demand) pods.add({ pool });
        while (own().length > demand)
          pods.remove(own().find(({ node }) => !node) ?? random.pick(own()));
      }
      pods.settle();
    },

    drainEvents: { ...workloads.events, ...imageEdits.events },

    events: {
      annotate: withNode((name) =>
        kubernetes.edit(name, {
          metadata: { annotations: { [REPLACE]: random.pick(['true', 'true', null]) } },
        }),
      ),
      kubeletDies: withNode((name, node) => {
        if (!isReady(node)) return;
        rig.setReady(name, false);
        void clock.sleep(5 * MINUTE).then(() => {
          const still = kubernetes.get(name);
          if (still && !isReady(still))
            pods
              .on(name)
              .filter(({ endsAt }) => !endsAt)
              .forEach(pods.terminate);
        });
      }),
      budget() {
        const pool = random.pick(['a', 'b']);
        if (!blocked.delete(pool)) blocked.add(pool);
      },
    },

    async calm() {
      isCalm = true;
      blocked.clear();
      workloads.calm();
      await imageEdits.events.undoFailingEdits();
    },

    unsettled() {
      const report = rig.fleet.report();
      return rig
        .ours()
        .map((server) => unsettledServer(server, report))
        .find(Boolean);
    },
  };
}
