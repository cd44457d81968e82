// Edits of a pool's image, to a working or a failing one, and their undoing.
import {
  NEVER_JOINING_IMAGE,
  buildDyingImage,
  buildWorkingImage,
  getNodeLifetimeMs,
} from '../support/fake-cluster/images.ts';
import { poolOf } from './servers.ts';

export function addImageEdits(rig, random) {
  /** By pool name: the user-data before and after its latest failing edit. */
  const failingEdits = new Map();
  const getPool = (name) => rig.plan.config.pools.find((pool) => pool.name === name);
  const pickRollingPool = () =>
    random.pick(rig.plan.config.pools.filter(({ replace }) => replace.when.includes('outdated')));
  const isFailing = (name) =>
    failingEdits.has(name) && getPool(name)?.userData === failingEdits.get(name).after;
  const setUserData = (name, userData) =>
    rig.edit(
      rig.plan.config.pools.map((pool) => (pool.name === name ? { ...pool, userData } : pool)),
    );

  async function undoFailingEdits() {
    for (const [name, { before }] of failingEdits)
      if (isFailing(name)) await setUserData(name, before);
  }

  return {
    events: {
      editImage() {
        const pool = pickRollingPool();
        return pool && setUserData(pool.name, buildWorkingImage(random.int(2, 999)).userData);
      },
      editToFailingImage() {
        const pool = pickRollingPool();
        if (!pool || isFailing(pool.name)) return;
        const { userData } = random.chance(0.2)
          ? NEVER_JOINING_IMAGE
          : buildDyingImage(random.int(15, 100));
        failingEdits.set(pool.name, {
          before: pool.userData,
          after: userData,
          provider: rig.provider,
        });
        return setUserData(pool.name, userData);
      },
      undoFailingEdits,
    },

    /** Invariant 13: the provider has to replace such a server, so its Node is never revived. */
    isOfUndoneEdit(server) {
      const { before, after, provider } = failingEdits.get(poolOf(server)) ?? {};
      // After a restart, only a server that was launched before the edit shows that it was undone.
      const isKnown =
        provider === rig.provider ||
        rig
          .ours(poolOf(server))
          .some((other) => other.id < server.id && other.userData === before?.toString());
      return (
        isKnown &&
        getNodeLifetimeMs(server) !== undefined &&
        server.userData === after?.toString() &&
        getPool(poolOf(server))?.userData === before
      );
    },
  };
}
