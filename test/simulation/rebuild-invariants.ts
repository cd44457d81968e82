// Invariant 14, and what must hold when a server is rebuilt.
import assert from 'node:assert/strict';
import { MINUTE } from '../../src/time/clock.ts';
import { getNodeLifetimeMs, neverJoins } from '../support/fake-cluster/images.ts';
import { findCandidate, getRebuildStep, poolOf } from './servers.ts';

const OLD_ORDER_DATE = Date.parse('2026-05-01');
const OLD_PRICE_SHARE = 0.5;

/** Makes our servers ones that were ordered before the price increase. */
export function backdateServers(rig) {
  for (const server of rig
    .ours()
    .filter(({ name }) => rig.nodes().some((node) => node.name === name))) {
    const monthlyPrice = server.monthlyPrice * OLD_PRICE_SHARE;
    Object.assign(server, { created: OLD_ORDER_DATE, monthlyPrice });
  }
}

/** Whether a rebuild can give `server` the type, location and networking that its pool declares. */
export function isRebuildable(server, rig) {
  const pool = rig.fleet.state.pools.get(poolOf(server));
  return (
    pool?.plan.pool.serverTypes.includes(server.type.name) &&
    pool.plan.pool.locations.includes(server.location.name) &&
    pool.revision.networking === server.labels['hcloud-pools/networking']
  );
}

export function addRebuildInvariants(rig, referee) {
  const { clock, kubernetes } = rig;
  /** By server id: how many rebuild actions it had when its present rebuild was accepted. */
  const acceptedCounts = new Map();
  /** By the user-data of a failing edit: the working nodes that were rebuilt with it. */
  const lostNodes = new Map();
  let editedAt = -Infinity;
  const countActions = ({ actions }) =>
    actions.filter(({ command }) => command === 'rebuild_server').length;
  const getPool = (server) => rig.plan.config.pools.find(({ name }) => name === poolOf(server));

  function checkNodeDeletion({ name, uid }) {
    referee.checkLeader();
    const server = rig.ours().find((each) => each.name === name);
    const node = kubernetes.get(name);
    if (!server || node?.metadata.uid !== uid) return;
    assert(getRebuildStep(server), `deleted the Node ${name}, whose server is not being rebuilt`);
    assert(node.spec.unschedulable, `deleted the Node ${name}, which is not cordoned`);
    if (node.status.conditions[0].status !== 'True') return;
    referee.checkWorkingNodeRemoval(server);
    const { userData, replace } = getPool(server);
    const launch = { userData: userData.toString() };
    const isFailing = (each) => neverJoins(each) || getNodeLifetimeMs(each);
    if (
      !isFailing(launch) ||
      isFailing(server) ||
      node.metadata.annotations['hcloud-pools/replace']
    )
      return;
    const lost = lostNodes.getOrInsert(userData, new Set()).add(name);
    assert(lost.size <= replace.surge, `invariant 13: a failing edit has cost ${lost.size} nodes`);
  }

  function checkRebuildRequest(server) {
    const { id, name } = server;
    assert(!kubernetes.get(name), `rebuilt ${name}, which has a Node`);
    assert(getRebuildStep(server) === 'requested', `rebuilt ${name} without a record of that`);
    assert(countActions(server) === acceptedCounts.get(id), `rebuilt ${name} twice for one step`);
  }

  /** A type that the pool prefers may cost more. A fallback, or the same type again, must not. */
  function checkBill(server) {
    const replacement = rig.ours().find((each) => findCandidate(each, rig) === server);
    const { reason } = JSON.parse(
      kubernetes.get(server.name).metadata.annotations['hcloud-pools/command'] ?? '{}',
    );
    if (!replacement || reason === 'fallback' || !isRebuildable(server, rig)) return;
    // An edit after the purchase may have made the server rebuildable again.
    if (editedAt >= replacement.created - MINUTE) return;
    const getRank = ({ type }) => getPool(server).serverTypes.indexOf(type.name);
    assert(
      replacement.monthlyPrice <= server.monthlyPrice || getRank(replacement) < getRank(server),
      `invariant 14: replaced ${server.name} (${server.monthlyPrice}) by ${replacement.name} (${replacement.monthlyPrice})`,
    );
  }

  rig.edit = referee.watching(() => (editedAt = clock.now()), rig.edit);
  kubernetes.deleteNode = referee.watching(checkNodeDeletion, kubernetes.deleteNode);
  referee.checkRebuildRequest = checkRebuildRequest;
  referee.checkBill = checkBill;
  referee.noteLabelWrite = (server, labels) => {
    if (getRebuildStep({ labels }) === 'accepted' && getRebuildStep(server) !== 'accepted')
      acceptedCounts.set(server.id, countActions(server));
  };
}
