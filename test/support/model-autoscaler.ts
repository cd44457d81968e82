import { MINUTE } from '../../src/time/clock.ts';

const BACKOFF = 5 * MINUTE;
const PROVISION_TIME = 15 * MINUTE;
const DEFAULTS = { scaleDownUnneededTime: 10 * MINUTE, maxNodeProvisionTime: PROVISION_TIME };

const poolOf = (groupId) => groupId.split('/')[0];
/** What the autoscaler sends for an instance that has no Node. */
export const standIn = (id) => ({ name: id, providerID: id });

/**
 * One autoscaler process, as 1.36 treats replies: it counts a group's booting servers only while it
 * remembers asking for them, and an error makes it forget. `world.demand` is the number of nodes
 * that each pool's pods need, and `world.nodes()` the cluster's Nodes.
 */
export function createModelAutoscaler(world, clock) {
  const scaleUps = new Map();
  const backedOffUntil = new Map();
  const unregisteredSince = new Map();
  let isNew = true;

  const backOff = (id) => {
    backedOffUntil.set(id, clock.now() + BACKOFF);
    scaleUps.delete(id);
  };
  const isLongUnregistered = (id) => clock.now() - unregisteredSince.get(id) > PROVISION_TIME;
  const mayGrow = ({ id }) => (backedOffUntil.get(id) ?? 0) <= clock.now();

  async function readGroups(call) {
    const groups = new Map();
    for (const group of await call('groups')) {
      const [size, instances] = [
        await call('targetSize', group.id),
        await call('instances', group.id),
      ];
      await call('template', group.id);
      await call('options', group.id, DEFAULTS);
      groups.set(group.id, { ...group, size, instances, nodes: [] });
    }
    for (const node of world.allNodes())
      groups.get((await call('groupOf', node))?.id)?.nodes.push(node);
    return [...groups.values()];
  }

  async function remove(call, group, nodes) {
    const setTaints = (isTainted) =>
      nodes.forEach(({ name }) => world.setDeletionTaint?.(name, isTainted));
    setTaints(true);
    let isAccepted = false;
    try {
      await call('deleteNodes', group.id, nodes);
      isAccepted = true;
      group.size = await call('targetSize', group.id);
      const ids = new Set(nodes.map(({ providerID }) => providerID));
      group.instances = group.instances.filter(({ id }) => !ids.has(id));
      return true;
    } catch (error) {
      if (!isAccepted) setTaints(false);
      if (error.reason !== 'refused') throw error;
      return false;
    }
  }

  async function clearFailures(call, group) {
    const failed = group.instances.filter(({ error }) => error);
    const upcoming = group.instances.filter(
      ({ id, state }) =>
        state !== 'deleting' &&
        !isLongUnregistered(id) &&
        !group.nodes.some((n) => n.providerID === id),
    );
    if (upcoming.length === 0) scaleUps.delete(group.id);
    if (clock.now() - scaleUps.get(group.id)?.at > PROVISION_TIME) {
      const { increase } = scaleUps.get(group.id);
      backOff(group.id);
      await call('decreaseTarget', group.id, -increase);
    }
    if (failed.length > 0) {
      backOff(group.id);
      await remove(
        call,
        group,
        failed.map(({ id }) => standIn(id)),
      );
    }
    for (const { id, state, error } of group.instances) {
      if (error || state === 'deleting' || group.nodes.some((n) => n.providerID === id)) {
        unregisteredSince.delete(id);
        continue;
      }
      await call('groupOf', standIn(id));
      if (!unregisteredSince.has(id)) unregisteredSince.set(id, clock.now());
      if (!isLongUnregistered(id)) continue;
      if (group.size > group.minSize) await remove(call, group, [standIn(id)]);
    }
  }

  async function grow(call, group, delta) {
    try {
      await call('increase', group.id, delta);
      const increase = delta + (scaleUps.get(group.id)?.increase ?? 0);
      scaleUps.set(group.id, { at: clock.now(), increase });
    } catch (error) {
      if (error.reason !== 'refused') throw error;
      backOff(group.id);
    }
  }

  async function scalePool(call, groups, demand) {
    let supply = 0;
    for (const group of groups) {
      const counted = new Set(
        group.instances.filter((i) => i.state !== 'deleting').map((i) => i.id),
      );
      const joined = group.nodes.filter(({ providerID }) => counted.has(providerID));
      group.working = joined.filter(world.isUsable);
      const unusable = joined.length - group.working.length;
      const countsBooting = scaleUps.has(group.id) || world.countsAllBooting;
      const late = [...counted].filter(isLongUnregistered).length;
      supply += countsBooting
        ? Math.max(group.working.length, group.size - late - unusable)
        : group.working.length;
    }
    const next = groups.find((group) => mayGrow(group) && group.size < group.maxSize);
    if (demand > supply && next) {
      await grow(call, next, Math.min(demand - supply, next.maxSize - next.size));
      return true;
    }
    let idle = groups.reduce((sum, { working }) => sum + working.length, 0) - demand;
    for (const group of groups.toReversed()) {
      for (const node of group.working.filter(world.isRemovable)) {
        if (idle <= 0 || group.size <= group.minSize || !world.scalesDown) break;
        if (await remove(call, group, [node])) idle--;
      }
    }
    const short = groups.find((group) => mayGrow(group) && group.size < group.minSize);
    if (short) await grow(call, short, short.minSize - short.size);
    return Boolean(short);
  }

  return {
    /** Resolves to whether it scaled up, after which the real one loops again at once. */
    async loop(call) {
      try {
        if (isNew) {
          for (const { name } of world.allNodes()) world.setDeletionTaint?.(name, false);
          // Before its first Refresh, it reads instances while it is still naming Nodes.
          const groups = await call('groups');
          for (const node of world.nodes().slice(0, 1)) await call('groupOf', node);
          for (const { id } of groups) await call('instances', id);
        }
        isNew = false;
        await call('refresh');
        const groups = await readGroups(call);
        for (const group of groups) await clearFailures(call, group);
        let scaledUp = false;
        for (const pool of new Set(groups.map(({ id }) => poolOf(id)))) {
          const own = groups.filter(({ id }) => poolOf(id) === pool);
          if (await scalePool(call, own, world.demand[pool] ?? 0)) scaledUp = true;
        }
        return scaledUp;
      } catch (error) {
        if (error.reason === 'unavailable') return false;
        throw error;
      }
    },
  };
}
