import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { neverJoins } from '../support/fake-cluster/images.ts';
import { createRig, nodeOf } from '../support/fleet-rig.ts';
import { addLaunchSteps, randomLaunchKeys } from './launch-steps.ts';
import { ROLLING_TIME, SETTLING_TIME, unsettled } from './liveness.ts';
import { createRandom } from './random.ts';
import { backdateServers } from './rebuild-invariants.ts';
import { createReferee } from './referee.ts';
import { addReplacement, randomEditKeys, randomRollingKeys } from './replacement.ts';
import { getRebuildStep, isMarked } from './servers.ts';

const STEPS = 50;
/** Each seed that is a multiple of this plays a history that concentrates on drains. */
export const DRAIN_HISTORY_PERIOD = 4;
/** Of the drain histories, these begin with servers that have an older price, or are sold out. */
export const OLD_PRICE_PERIOD = 12;
const SOLD_OUT_PERIOD = 20;
const SCAN_INTERVALS = [10, 10, 10, 30, 60, 120].map((seconds) => seconds * SECOND);
const TYPES = ['cx23', 'cpx22', 'cax11'];
const LOCATIONS = ['fsn1', 'nbg1'];

function unlessRefused(error) {
  if (!error.reason) throw error;
}

function randomPool(random, name) {
  // Enough for a second page of servers, in one pool only, since a network holds 100.
  const max = name === 'a' && random.chance(0.1) ? 60 : random.int(1, 12);
  return {
    name,
    max,
    min: random.chance(0.3) ? random.int(0, Math.min(max, 3)) : 0,
    serverTypes: TYPES.slice(random.int(0, 2)),
    locations: LOCATIONS.slice(random.int(0, 1)),
    labels: { edition: String(random.int(0, 1)) },
    ...randomLaunchKeys(random),
    ...randomEditKeys(random, max),
    ...random.pick([{}, {}, { network: 'k8s' }, { network: 'k8s', subnet: '10.0.1.0/24' }]),
    ...(random.chance(0.3) && { placementGroup: 'auto' }),
  };
}

/** Servers that look like ours in one way or another, and are not. */
function addBystanders(rig, referee) {
  const ours = { 'hcloud/node-group': 'a', 'hcloud-pools/cluster': 'prod' };
  for (const labels of [
    { 'hcloud/node-group': 'a' },
    { ...ours, 'hcloud-pools/cluster': 'staging' },
    ...(rig.uid ? [{ ...ours, 'hcloud-pools/cluster-uid': 'another' }] : []),
  ]) {
    referee.neverOurs.add(`hcloud://${rig.simulator.servers.add({ labels }).id}`);
  }
}

function injectFaults(rig, referee, random, world) {
  const { simulator, clock } = rig;
  let wasEmpty = false;
  const listingFault = (path) => {
    // Nothing can tell two empty listings in a row from an empty project.
    const listing = random.pick(wasEmpty ? ['short'] : ['short', 'empty']);
    const isWrong = path.includes('cluster%3D') && random.chance(world.faultRate);
    if (path.includes('cluster%3D')) wasEmpty = isWrong && (wasEmpty || listing === 'empty');
    const latency = random.chance(0.3) ? random.int(1, 25) * SECOND : undefined;
    return { latency, listing: isWrong ? listing : undefined };
  };
  simulator.faults.hook = ({ route, path }) => {
    if (route === 'GET /servers' && !random.chance(world.faultRate)) return listingFault(path);
    if (route === 'GET /servers') return { error: random.pick(['html', 'no_reply']) };
    if (!random.chance(world.faultRate)) return undefined;
    return random.pick([
      { error: 'html' },
      { error: 'server_error' },
      { error: 'conflict' },
      { error: 'rate_limit_exceeded' },
      { error: 'no_reply', afterEffect: true },
      { error: 'server_error', afterEffect: true },
      { latency: random.int(1, 20) * SECOND },
    ]);
  };
  simulator.servers.actionFault = (command) => {
    if (!random.chance(world.faultRate / 2)) return undefined;
    if (command !== 'create_server') return {};
    return random.pick([{}, {}, { vanish: true, code: 'placement_error' }, { hang: true }]);
  };
  rig.fetch = referee.watch((url, init) => {
    const isLate =
      init.method === 'POST' && url.endsWith('/servers') && random.chance(world.faultRate / 2);
    if (!isLate) return simulator.fetch(url, init);
    // The connection breaks, and Hetzner carries the create out some seconds later.
    const { fleet } = rig;
    void clock.sleep(random.int(1, 20) * SECOND).then(() => {
      // Two cases that no provider could prevent: the process that sent it has died, or the server
      // of the repeated create has already gone and freed the name.
      const { name } = JSON.parse(init.body);
      const isFreed = simulator.servers.ledger().some((old) => old.name === name && old.deleted);
      if (rig.fleet !== fleet || world.isDown || isFreed) referee.excused.add(name);
      return simulator.handle(url, init);
    });
    return Promise.reject(new TypeError('fetch failed'));
  });
}

function eventsOf(rig, referee, random, world) {
  const { simulator, clock } = rig;
  const pools = () => rig.plan.config.pools;
  const withServer = (act) => () => {
    const server = random.pick(rig.ours());
    return server && act(server);
  };
  const changeDemand = () => {
    const pool = random.pick(pools());
    if (pool) rig.demand[pool.name] = random.int(0, pool.max + 2);
  };
  /** Often longer than the provision time. */
  const gap = (usual) => (random.chance(0.3) ? 16 * MINUTE : usual);
  const noteInterruption = () => {
    for (const accepted of referee.deletes.values()) accepted.wasInterrupted = true;
  };
  return {
    demand: changeDemand,
    moreDemand: changeDemand,
    yetMoreDemand: changeDemand,
    stillMoreDemand: changeDemand,
    stock() {
      const [type, location] = [random.pick(TYPES), random.pick(LOCATIONS)];
      referee.shortLocations.add(location);
      simulator.project.setStock(type, location, {
        announced: random.chance(0.7),
        remaining: random.pick([0, 0, 3, Infinity]),
        refusal: random.pick(['reply', 'reply', 'action']),
      });
    },
    quota: () => (simulator.servers.quota = random.pick([6, 12, Infinity])),
    outage() {
      simulator.faults.outage = true;
      void clock.sleep(random.int(5, 120) * SECOND).then(() => (simulator.faults.outage = false));
    },
    busyNeighbours: () =>
      simulator.rateLimit.drain(Math.max(0, simulator.rateLimit.remaining - 700)),
    async kill() {
      await clock.advance(random.int(0, 1500));
      rig.kill();
      world.isDown = true;
      await clock.advance(random.int(1, 20) * SECOND);
      world.isDown = false;
      referee.noteRestart();
      void rig.spawn();
    },
    async newLeader() {
      noteInterruption();
      rig.disconnect();
      await clock.advance(gap(random.int(15, 90) * SECOND));
      rig.restartAutoscaler();
    },
    async standbyTakesOver() {
      referee.noteRestart();
      void rig.spawn();
      await clock.advance(gap(20 * SECOND));
      rig.restartAutoscaler();
    },
    reconnect() {
      noteInterruption();
      rig.disconnect();
    },
    async pause() {
      const length = gap(random.int(1, 4) * MINUTE);
      if (length + world.scanInterval >= 5 * MINUTE) noteInterruption();
      await clock.advance(length);
    },
    lookByHand: () => rig.callByHand('groups').catch(unlessRefused),
    clockStep: () => (rig.clockSkew = random.pick([-HOUR, 0, HOUR])),
    lock: withServer(({ id }) => {
      simulator.servers.update(id, { locked: true });
      if (random.chance(0.3)) return;
      void clock.sleep(random.int(1, 10) * MINUTE).then(() => {
        if (simulator.servers.get(id)) simulator.servers.update(id, { locked: false });
      });
    }),
    edit() {
      const name = random.pick(['a', 'b']);
      const others = pools().filter((pool) => pool.name !== name);
      return rig.edit(random.chance(0.15) ? others : [...others, randomPool(random, name)]);
    },
    deleteByHand: withServer(({ id }) => simulator.servers.remove(id)),
    deleteTwice: withServer(async (server) => {
      // A person and the autoscaler remove the same server.
      if (!rig.nodes().some(({ name }) => name === server.name)) return;
      const group = await rig.call('groupOf', nodeOf(server)).catch(unlessRefused);
      simulator.servers.remove(server.id);
      if (group) await rig.call('deleteNodes', group.id, [nodeOf(server)]).catch(unlessRefused);
    }),
    protect: withServer(({ id }) => simulator.servers.update(id, { protected: true })),
    unlabel: withServer((server) => {
      // Hetzner has no conditional write, so nothing can guard one that is already under way.
      const wasJustRead = simulator.requests.some(
        ({ path, at }) => path === `/servers/${server.id}` && clock.now() - at < MINUTE,
      );
      if (
        wasJustRead ||
        referee.deletes.has(server.name) ||
        isMarked(server) ||
        !rig.nodes().some(({ name }) => name === server.name)
      )
        return;
      simulator.servers.update(server.id, { labels: {} });
    }),
    // A rebuilt server that never joins is kept until an edit, which image-edits.ts covers.
    neverJoins: withServer(
      (server) => server.booted ?? getRebuildStep(server) ?? world.mute.add(server.name),
    ),
  };
}

/** Plays one random history. It throws, with the seed and the events, when an invariant breaks. */
export async function playHistory(seed) {
  const random = createRandom(seed);
  const isDrainHistory = seed % DRAIN_HISTORY_PERIOD === 0;
  const pools = ['a', 'b'].map((name) => ({
    ...randomPool(random, name),
    ...(isDrainHistory && randomRollingKeys(random)),
  }));
  const uid = isDrainHistory || random.chance(0.7) ? 'this-cluster' : undefined;
  const rig = createRig(pools, {
    seed,
    uid,
    nodeSync: isDrainHistory || (uid && random.chance(0.6)),
  });
  rig.countsAllBooting = random.chance(0.3);
  const { simulator, clock } = rig;
  const { project } = simulator;
  project.serverTypes = project.serverTypes.filter(({ name }) => TYPES.includes(name));
  const scanInterval = random.pick(SCAN_INTERVALS);
  const world = {
    scanInterval,
    faultRate: random.pick([0, 0.05, 0.2]),
    mute: new Set(),
    isDown: false,
  };
  rig.joins = (server) => !world.mute.has(server.name) && !neverJoins(server);
  const referee = createReferee(rig);
  addBystanders(rig, referee);
  injectFaults(rig, referee, random, world);
  const launchSteps = addLaunchSteps(rig, referee, random, world);
  const replacement = rig.kubernetes && addReplacement(rig, referee, random);
  const events = {
    ...eventsOf(rig, referee, random, world),
    ...launchSteps.events,
    ...replacement?.events,
    ...replacement?.drainEvents,
  };
  const pickEventName = () =>
    random.pick(
      Object.keys(isDrainHistory && random.chance(0.5) ? replacement.drainEvents : events),
    );
  const whatIsLeft = () =>
    unsettled(rig, referee) ?? launchSteps.unsettled() ?? replacement?.unsettled();
  const start = clock.now();
  const story = [];

  try {
    void rig.spawn();
    if (isDrainHistory) {
      for (const { name, max } of pools) rig.demand[name] = random.int(1, max);
      replacement.beforeLoop();
      for (let count = random.int(2, 6); count > 0; count--) events.addWorkload();
      await rig.run(3 * MINUTE, 30 * SECOND);
    }
    if (seed % OLD_PRICE_PERIOD === 0) {
      backdateServers(rig);
      await events.standbyTakesOver();
    }
    if (seed % SOLD_OUT_PERIOD === 0) {
      for (const { type, location } of rig.ours()) {
        referee.shortLocations.add(location.name);
        project.setStock(type.name, location.name, { announced: false, remaining: 0 });
      }
    }
    for (let step = 0; step < STEPS; step++) {
      replacement?.beforeLoop();
      await rig.loop();
      referee.checkStep();
      while (random.chance(0.4)) {
        const name = pickEventName();
        story.push(`${Math.round((clock.now() - start) / SECOND)}s ${name}`);
        await events[name]();
        referee.checkStep();
      }
      await clock.advance(scanInterval);
      referee.checkStep();
    }

    story.push(`${Math.round((clock.now() - start) / SECOND)}s calm`);
    world.faultRate = 0;
    simulator.faults.clear();
    await replacement?.calm();
    simulator.servers.quota = Infinity;
    for (const type of TYPES) {
      for (const location of LOCATIONS)
        project.setStock(type, location, { announced: true, remaining: Infinity });
    }
    const calmSince = clock.now();
    do {
      replacement?.beforeLoop();
      // Most of a history's time passes here, waiting for backoffs, so shorter loops would only cost.
      await rig.run(30 * SECOND, Math.max(scanInterval, 30 * SECOND));
      referee.checkStep();
      if (clock.now() - calmSince > (referee.hasSeenReplacement() ? ROLLING_TIME : SETTLING_TIME))
        throw new Error(whatIsLeft());
    } while (whatIsLeft());
  } catch (error) {
    const at = `${Math.round((clock.now() - start) / SECOND)}s`;
    error.message = `SEED=${seed} at ${at}: ${error.message}\n${story.join(', ')}`;
    throw Object.defineProperty(error, 'rig', { value: rig });
  }
  return simulator.requests.map(({ at, route, status }) => `${at} ${route} ${status}`);
}
