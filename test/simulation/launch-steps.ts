// Join tokens and primary IPs in a history: their faults, their invariants and how they must end.
import assert from 'node:assert/strict';
import { compileSelector } from '../../src/simulator/labels.ts';
import { MINUTE, SECOND } from '../../src/time/clock.ts';
import { tokenOf } from '../support/fake-tokens.ts';
import { getRebuildStep, isMarked, poolOf, wasSentDelete } from './servers.ts';

/** A pause after a failed revocation, and two of the longest loops. */
const REVOCATION_TIME = 5 * MINUTE;

/** Keys for a random pool. The two selectors overlap. */
export const randomLaunchKeys = (random) => ({
  userData: Buffer.from(
    `#cloud-config\nruncmd: [join ${random.pick([0, 1, '__JOIN_TOKEN__', '2 __JOIN_TOKEN__'])}]\n`,
  ),
  ...(random.chance(0.35) && { primaryIPs: random.pick(['use', 'use=egress']) }),
});

/** Undefined for a pool that takes no reserved addresses. */
export function freeAddresses(rig, name, location) {
  const { primaryIPs, locations } = rig.plan.config.pools.find((pool) => pool.name === name);
  if (!primaryIPs) return undefined;
  return rig.simulator.project.primaryIps
    .filter((each) => (location ? [location] : locations).includes(each.location.name))
    .filter(({ labels }) => compileSelector(primaryIPs)(labels))
    .filter(({ assignee, autoDelete }) => !assignee && !autoDelete).length;
}

/** Call it last, since it wraps `rig.fetch` and `rig.joins`. */
export function addLaunchSteps(rig, referee, random, world) {
  const { clock, simulator, tokens } = rig;
  const { project, servers } = simulator;
  const addresses = Array.from({ length: random.int(4, 16) }, (_, i) =>
    project.addPrimaryIp(`ip-${i}`, random.pick(['fsn1', 'nbg1']), {
      labels: { use: random.pick(['egress', 'mail']) },
      autoDelete: i === 0,
    }),
  );
  /** By server name: the process that sent its create. */
  const senders = new Map();
  /** By token id: the process that made it, and heard that it had. */
  const issuers = new Map();
  const spentSince = new Map();
  const tokenFor = (server) => {
    const [id, secret] = tokenOf(server) ?? [];
    return id && tokens.all.find((each) => each.id === id && each.secret === secret);
  };
  const serverOf = ({ description }) => rig.ours().find((s) => description.endsWith(` ${s.name}`));
  const declared = (server) => rig.plan.config.pools.find(({ name }) => name === poolOf(server));
  // A mark that came too late for its call is taken off again, and the token may be gone by then.
  const wasMarked = ({ id }) =>
    simulator.requests.some(
      ({ path, body }) => path === `/servers/${id}` && body && isMarked(body),
    );
  const isIn = (nodes, server) => nodes.some(({ name }) => name === server.name);

  tokens.fault = () =>
    random.chance(world.faultRate) &&
    random.pick([{ status: 503 }, { status: 403 }, { status: 504, afterEffect: true }]);
  const { create } = tokens;
  tokens.create = async (token) => {
    const { fleet } = rig;
    const isMade = await create(token);
    if (isMade) issuers.set(token.id, fleet);
    return isMade;
  };
  tokens.delete = referee.watching((id) => {
    const token = tokens.valid().find((each) => each.id === id);
    const server = token && serverOf(token);
    if (!server || referee.excused.has(server.name) || wasMarked(server) || wasSentDelete(server))
      return;
    // The token is for a disk that is about to be overwritten, or for a request that was not sent.
    if (
      ['accepted', 'requested'].includes(getRebuildStep(server)) &&
      server.status !== 'rebuilding'
    )
      return;
    assert(isIn(rig.allNodes(), server), `revoked the token of ${server.name} before it joined`);
  }, tokens.delete);

  const { joins } = rig;
  rig.joins = (server) => {
    const { revokedAt = Infinity, expiresAt = Infinity } = tokenFor(server) ?? {};
    const usedAt = (server.booted ?? clock.now()) + rig.bootTime - 10 * SECOND;
    return joins(server) && usedAt <= Math.min(revokedAt, expiresAt);
  };

  rig.fetch = referee.watching((url, { method, body }) => {
    if (method !== 'POST' || !url.endsWith('/servers')) return;
    const { name, labels, user_data: userData, public_net: publicNet } = JSON.parse(body);
    const token = tokenFor({ userData });
    assert(!userData.includes('__JOIN_TOKEN__'), `bought ${name} without a token`);
    assert(
      !tokenOf({ userData }) || tokens.valid().includes(token),
      `bought ${name} with a dead token`,
    );
    assert(
      !declared({ labels })?.primaryIPs || publicNet.ipv4,
      `bought ${name} without a reserved address`,
    );
    const holder = rig.ours().find((s) => publicNet.ipv4 && s.primaryIp?.id === publicNet.ipv4);
    const isRival = holder && holder.name !== name && !referee.excused.has(holder.name);
    assert(!isRival || senders.get(holder.name) !== rig.fleet, `${name} raced for an address`);
    senders.set(name, rig.fleet);
  }, rig.fetch);

  /** Only a token that the process cannot know of is left to expire. */
  function unsettledToken(token) {
    const server = serverOf(token);
    // Without Node sync, nothing follows the Nodes of a pool that has left the config.
    const isFollowed = server && (rig.kubernetes || declared(server));
    if (server ? isFollowed && isIn(rig.nodes(), server) : issuers.get(token.id) === rig.fleet) {
      if (!spentSince.has(token)) spentSince.set(token, clock.now());
      assert(clock.now() - spentSince.get(token) <= REVOCATION_TIME, `${token.id} is not revoked`);
    }
    return `the token ${token.id} is valid`;
  }

  const miscounted = ({ name, offerings }) =>
    offerings.some((each) => each.freePrimaryIPs !== freeAddresses(rig, name, each.location)) &&
    `${name} miscounts its free addresses`;

  return {
    events: {
      borrowAddress() {
        const primaryIp = random.pick(addresses.filter((ip) => !ip.assignee && !ip.autoDelete));
        if (!primaryIp) return;
        const { id } = servers.add({ primaryIp, location: primaryIp.location.name });
        void clock.sleep(random.int(1, 10) * MINUTE).then(() => servers.remove(id));
      },
    },

    unsettled() {
      assert.equal(project.primaryIps.length, addresses.length, 'an address is lost');
      const pools = rig.fleet.report().pools;
      return [...tokens.valid().map(unsettledToken), ...pools.map(miscounted)].find(Boolean);
    },
  };
}
