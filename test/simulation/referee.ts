import assert from 'node:assert/strict';
import { MINUTE } from '../../src/time/clock.ts';
import { TOKEN } from '../support/fleet-rig.ts';
import { isRebuildable } from './rebuild-invariants.ts';
import {
  getRebuildStep,
  hasFailed,
  idOf,
  isMarked,
  poolOf,
  findCandidate,
  wasSentDelete,
} from './servers.ts';

const SILENT_AUTOSCALER = 5 * MINUTE;
/** The shortest time for which a server must have had no Node before the provider gives up on it. */
const REGISTRATION_TIME = 10 * MINUTE;

/**
 * Checks the invariants from outside: it sees the autoscaler's calls, and the requests to Hetzner
 * and Kubernetes. Each purchase is judged by the max and the demand of its own time.
 */
export function createReferee(rig) {
  const { clock, simulator } = rig;
  const faults = [];
  const neverOurs = new Set();
  /** Names of servers that no provider could have known of. history.ts says why. */
  const excused = new Set();
  /** By server name: who asked for it, and how many servers its pool needed then. */
  const orders = new Map();
  /** Names of Nodes that the provider has been told of. Another can have registered unseen. */
  const namedNodes = new Set();
  /** By server name: each DeleteNodes for it that is running, or was answered OK. */
  const deletes = new Map();
  /** By server name: the provider that has refused its delete, and has not been asked again. */
  const refusals = new Map();
  /** Locations whose stock has been limited at some time. */
  const shortLocations = new Set();
  let hasSeenReplacement = false;
  /** What this provider process has said of each instance. */
  let listed = new Map();

  const declared = (name) => rig.plan.config.pools.find((pool) => pool.name === name);
  const needOf = (name) => Math.max(declared(name)?.min ?? 0, rig.demand[name] ?? 0);
  const nameOf = (id) =>
    simulator.servers.get(Number(id.slice('hcloud://'.length)))?.name ?? id.split('/').at(-1);
  const hasKnownNode = ({ name }) =>
    rig.allNodes().some((node) => node.name === name) &&
    (namedNodes.has(name) || Boolean(rig.kubernetes?.get(name)));
  const isStuck = ({ booted, locked }) => locked && !booted;
  const isJoined = ({ name }) => rig.kubernetes?.get(name)?.spec.providerID;
  const isUseful = (server) =>
    !isStuck(server) &&
    rig.joins(server) &&
    !hasFailed(server) &&
    !isMarked(server) &&
    !wasSentDelete(server) &&
    // The autoscaler does not count on a booting replacement, even if its predecessor has just gone.
    (isJoined(server)
      ? rig.isUsable(server)
      : !server.labels['hcloud-pools/replaces'] && !getRebuildStep(server)) &&
    !findCandidate(server, rig);

  const checkLeader = () =>
    assert(clock.now() - rig.lastCallAt <= SILENT_AUTOSCALER, 'acted while no autoscaler led');

  function waitsOnlyForJobs({ name }) {
    const pods = rig.pods.listMovablePods(name);
    return pods.length > 0 && pods.every(({ controller }) => controller === 'Job');
  }

  /** Whether `server` is a replacement that boots, or whose candidate is being drained. */
  function usesSurge(server) {
    const candidate = findCandidate(server, rig);
    const isLeaving = (each) => isMarked(each) || wasSentDelete(each);
    // One that belongs to no command is about to be deleted, and counts only toward max + surge.
    const annotations = rig.kubernetes.get(candidate?.name)?.metadata.annotations;
    if (!annotations?.['hcloud-pools/command']?.includes(server.name)) return false;
    if (!candidate || isLeaving(server) || isLeaving(candidate) || waitsOnlyForJobs(candidate))
      return false;
    return !isJoined(server) || rig.kubernetes.get(candidate.name)?.spec.unschedulable;
  }

  function checkReplacement({ name, labels, location }) {
    hasSeenReplacement = true;
    const { max, replace, locations, primaryIPs } = declared(poolOf({ labels }));
    const others = rig
      .ours(poolOf({ labels }))
      .filter((s) => s.name !== name && !excused.has(s.name));
    const billed = others.filter(({ status }) => status !== 'deleting');
    assert(billed.length < max + replace.surge, `bought ${name} above its max and its surge`);
    const activeCount = new Set(billed.filter(usesSurge).map((each) => findCandidate(each, rig)))
      .size;
    assert(activeCount < replace.surge, `bought ${name} beside ${activeCount} active replacements`);
    const from = findCandidate({ labels }, rig)?.location.name;
    const hadStock =
      locations.includes(from) &&
      !primaryIPs &&
      !shortLocations.has(from) &&
      !simulator.servers.ledger().some(hasFailed);
    assert(from === location || !hadStock, `bought ${name} away from ${from}`);
  }

  function checkPurchase({ name, labels, location }) {
    if (labels['hcloud-pools/replaces']) return checkReplacement({ name, labels, location });
    const order = orders.get(name);
    assert(order, `bought ${name}, which nobody asked for`);
    assert(order.autoscaler === rig.autoscaler, `bought ${name} for an autoscaler that has gone`);
    const pool = poolOf({ labels });
    const others = rig.ours(pool).filter((s) => s.name !== name && !excused.has(s.name));
    const replacements = others.filter((server) => findCandidate(server, rig)).length;
    const surge = Math.min(replacements, declared(pool)?.replace.surge ?? 0);
    const billed = others.filter(({ status }) => status !== 'deleting').length - surge;
    assert(billed < (declared(pool)?.max ?? 0), `bought ${name} beside ${billed}, above its max`);
    const [useful, need] = [others.filter(isUseful).length, Math.max(order.need, needOf(pool))];
    assert(useful < need, `bought ${name} beside ${useful} servers for ${need}`);
  }

  /** A failed replacement, or a server of a pool that is at its max. */
  const isDisposableWhenDead = (server) =>
    server.labels['hcloud-pools/replaces'] ||
    rig.ours(poolOf(server)).length >= declared(poolOf(server))?.max;

  function checkDelete(server) {
    const asked = deletes.get(server.name);
    const node = rig.kubernetes?.get(server.name);
    if (asked?.hasNode) return;
    const isWorking = node?.status.conditions[0].status === 'True';
    if (
      node?.spec.unschedulable ||
      (isJoined(server) && !isWorking && isDisposableWhenDead(server))
    ) {
      hasSeenReplacement = true;
      refusals.delete(server.name);
      if (!isWorking || isMarked(server)) return;
      referee.checkWorkingNodeRemoval(server);
      referee.checkBill(server);
      return;
    }
    if (server.labels['hcloud-pools/deleting'] === 'requested') {
      assert(refusals.get(server.name) !== rig.provider, `deleted ${server.name} after a refusal`);
      return;
    }
    if (getRebuildStep(server) && !isMarked(server)) {
      const wasDead = server.labels['hcloud-pools/replaced-dead'];
      assert(wasDead || !isRebuildable(server, rig), `deleted ${server.name} during its rebuild`);
      return;
    }
    assert(!hasKnownNode(server), `deleted ${server.name} unasked, though it has a Node`);
    const isOverdue = clock.now() - (server.booted ?? server.created) >= REGISTRATION_TIME;
    assert(
      asked ||
        server.labels['hcloud-pools/replaces'] ||
        isMarked(server) ||
        hasFailed(server) ||
        isOverdue,
      `deleted ${server.name} unasked`,
    );
  }

  function checkRequest(url, { method, body }) {
    if (method === 'GET') return;
    checkLeader();
    if (method === 'POST' && url.endsWith('/servers')) checkPurchase(JSON.parse(body));
    const server = simulator.servers.get(Number(/\/servers\/(\d+)/.exec(url)?.[1]));
    if (!server) return;
    assert(rig.ours().includes(server), `changed ${server.name}, which is not ours`);
    const marks =
      method === 'PUT' && isMarked(JSON.parse(body)) && !isMarked(server) && !wasSentDelete(server);
    if (method === 'DELETE' || marks) checkDelete(server);
    if (method === 'PUT') referee.noteLabelWrite?.(server, JSON.parse(body).labels);
    if (!url.endsWith('/actions/rebuild')) return;
    hasSeenReplacement = true;
    referee.checkRebuildRequest(server);
  }

  function checkError({ id, error }) {
    if (!error) return;
    const server = rig.ours().find((each) => id === idOf(each) || id.endsWith(`/${each.name}`));
    assert(!server || excused.has(server.name), `failed ${id}, which exists`);
  }

  function noteIncrease(groupId) {
    const [pool] = groupId.split('/');
    // Such a Node can be back in service, or its delete cancelled, by the time that the create is sent.
    const outOfService = rig
      .ours(pool)
      .filter((server) => !rig.isUsable(server) || isMarked(server)).length;
    for (const { id } of rig.instancesIn(pool)) {
      const name = id.split('/').at(-1);
      // A later order counts on the earlier ones, and its creates can overtake theirs.
      const { autoscaler = rig.autoscaler, need = 0 } = orders.get(name) ?? {};
      orders.set(name, { autoscaler, need: Math.max(need, needOf(pool) + outOfService) });
    }
  }

  function noteDelete(groupId, nodes) {
    const [pool] = groupId.split('/');
    const staying = () => rig.instancesIn(pool).filter(({ state }) => state !== 'deleting').length;
    const requests = nodes
      .map(({ name, providerID }) => [nameOf(providerID), name !== providerID])
      .filter(([name, hasNode]) => !deletes.has(name) || (hasNode && !deletes.get(name).hasNode));
    for (const [name, hasNode] of requests) {
      refusals.delete(name);
      deletes.set(name, { hasNode, provider: rig.provider, autoscaler: rig.autoscaler });
    }
    const wasMarked = new Set(
      rig
        .ours()
        .filter(isMarked)
        .map(({ name }) => name),
    );
    // The autoscaler is not shown a booting replacement, which stands in for a predecessor that goes.
    const booting = rig
      .ours(pool)
      .filter(
        (server) => (findCandidate(server, rig) ?? getRebuildStep(server)) && !isJoined(server),
      );
    const isAtMin = staying() + booting.length <= (declared(pool)?.min ?? 0);
    const isWorking = ({ name }) => rig.ours(pool).some((s) => s.name === name && isUseful(s));
    const breaksMin = isAtMin && nodes.some(isWorking);
    return (error) => {
      // One refusal fails the call, but does not keep the others.
      const isRefused = (name) => error && (nodes.length === 1 || error.message.includes(name));
      for (const [name] of requests) {
        if (!isRefused(name)) continue;
        deletes.delete(name);
        if (!wasMarked.has(name)) refusals.set(name, rig.provider);
      }
      if (!error && breaksMin) faults.push(new Error(`took ${pool} below its min`));
    };
  }

  rig.onCall = (method, args) => {
    if (method === 'groupOf' && args[0].name !== args[0].providerID) namedNodes.add(args[0].name);
    if (method === 'instances') return (_, instances) => instances?.forEach(checkError);
    if (method === 'increase') return (error) => error ?? noteIncrease(args[0]);
    return method === 'deleteNodes' ? noteDelete(...args) : undefined;
  };

  function checkInstances() {
    const pools = rig.plan.config.pools.map(({ name }) => name);
    const instances = pools.flatMap((pool) => rig.instancesIn(pool).map((i) => ({ ...i, pool })));
    const ids = new Set(instances.map(({ id }) => id));
    assert.equal(ids.size, instances.length, 'an instance is listed twice');
    for (const { id, state, error, pool } of instances) {
      assert(!neverOurs.has(id), `listed ${id}, which is not ours`);
      checkError({ id, error });
      assert(
        !listed.get(id)?.isGone || state === 'deleting',
        `${id} is listed again after it went`,
      );
      listed.set(id, { at: clock.now(), pool });
    }
    const ours = new Set(rig.ours().map(idOf));
    const rebuilding = new Set(rig.ours().filter(getRebuildStep).map(idOf));
    for (const [id, state] of listed) {
      if (ids.has(id)) continue;
      if (clock.now() - state.at > 2 * MINUTE || !pools.includes(state.pool)) {
        listed.delete(id);
        continue;
      }
      assert(!ours.has(id) || rebuilding.has(id), `lost sight of ${id}`);
      state.isGone = id.startsWith('hcloud://') && !simulator.servers.get(Number(id.slice(9)));
      // A pool whose every group is left out of this loop has no instance for the autoscaler to ask about.
      assert(rig.resolves(id) || !rig.listsGroupOf(state.pool), `${id} does not resolve`);
    }
  }

  /** A fault is kept for the next check, since the provider would swallow it. */
  const watching =
    (check, work) =>
    (...args) => {
      try {
        check(...args);
      } catch (error) {
        faults.push(error);
      }
      return work(...args);
    };
  if (rig.kubernetes) rig.kubernetes.patchNode = watching(checkLeader, rig.kubernetes.patchNode);

  const referee = {
    /** drain-invariants.ts sets this, in a history with Node sync. */
    checkWorkingNodeRemoval: undefined,
    /** rebuild-invariants.ts sets these three. */
    checkBill: undefined,
    checkRebuildRequest: undefined,
    noteLabelWrite: undefined,
    neverOurs,
    excused,
    shortLocations,
    deletes,
    watching,
    checkLeader,
    hasSeenReplacement: () => hasSeenReplacement,
    watch: (fetch) => watching(checkRequest, fetch),

    noteRestart() {
      listed = new Map();
    },

    checkStep() {
      if (faults[0]) throw faults[0];
      if (rig.fleet.isReady) checkInstances();
      for (const line of rig.logs.splice(0)) {
        assert(!line.includes('"err"'), `logged a bug: ${line}`);
        assert(!line.includes(TOKEN.slice(0, 12)) && !line.includes('runcmd'), 'logged a secret');
        assert(!rig.tokens.all.some(({ secret }) => line.includes(secret)), 'logged a join token');
      }
    },
  };
  return referee;
}
