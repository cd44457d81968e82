import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { NEVER_JOINING_IMAGE } from '../support/fake-cluster/images.ts';
import { aNode } from '../support/fake-kubernetes.ts';
import { tokenOf } from '../support/fake-tokens.ts';
import { nodeOf } from '../support/fleet-rig.ts';
import {
  REBUILD_LABEL,
  WITH_FALLBACK,
  addRebuildHelpers,
  startSoldOutPool,
} from './rebuild-scenario.ts';
import { NEW_IMAGE, OUTDATED, UNHEALTHY, setStock, startFullPool, startPool } from './scenario.ts';

const listTypes = (rig) => rig.ours().map(({ type }) => type.name);

describe('a roll over servers that are sold out', () => {
  it.each([
    { size: 3, surge: 1, max: 3 },
    { size: 5, surge: 2, max: 10 },
  ])('rebuilds $size full nodes beside $surge temporary servers', async ({ size, surge, max }) => {
    const rig = await startSoldOutPool(size, { max, replace: { ...OUTDATED, surge } });
    await rig.editPool(NEW_IMAGE);

    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.getCounts()).toMatchObject({ keptCount: size, boughtCount: surge, pendingCount: 0 });
    expect(rig.listRequestCounts()).toEqual(Array(size).fill(1));
    expect(rig.peak.serverCount).toBe(size + surge);
    expect(rig.web.outages).toEqual([]);
    expect([...rig.seenReasons]).not.toContain('ReplacementBlocked');
  });

  it.each([
    ['the autoscaler', OUTDATED],
    ['consolidation', { when: ['outdated', 'underutilized'], consolidateAfter: 10 * SECOND }],
  ])('keeps single replicas ready, and %s from removing a rebuilt node', async (_, replace) => {
    const rig = await startSoldOutPool(2, { min: 0, max: 5, replace }, async (size, keys) => {
      const scenario = await startPool(size, keys);
      scenario.apps = ['a', 'b'].map((name) => scenario.addDeployment({ name }));
      return scenario;
    });
    const { boughtCount } = rig.getCounts();
    await rig.editPool(NEW_IMAGE);

    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.getCounts()).toMatchObject({ keptCount: 2, boughtCount: boughtCount + 1 });
    expect(rig.apps.flatMap(({ outages }) => outages)).toEqual([]);
  });

  it('buys nothing when the pods fit elsewhere, with no fallback listed', async () => {
    const rig = await startSoldOutPool(3, { serverTypes: ['cx23'] }, startPool);
    const web = rig.addDeployment({ name: 'web', replicas: 2 });
    await rig.editPool(NEW_IMAGE);

    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.getCounts()).toMatchObject({ keptCount: 3, boughtCount: 0, readyCount: 3 });
    expect(web.outages).toEqual([]);
  });

  it('goes on rebuilding when stock returns in mid-roll', async () => {
    const rig = await startSoldOutPool(4);
    await rig.editPool(NEW_IMAGE);
    await rig.runUntil(() => rig.originals[0].rebuildCount > 0, HOUR);
    setStock(rig.simulator, 'cx23', 'fsn1', 100);

    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.getCounts()).toMatchObject({ keptCount: 4, boughtCount: 1 });
  });

  it('deletes the temporary server although a pod blocks its drain for 4 minutes', async () => {
    const rig = await startSoldOutPool(2, { max: 5 });
    await rig.editPool(NEW_IMAGE);
    await rig.runUntil(() => rig.originals[1].rebuildCount > 0, HOUR);
    const [temporary] = rig.listReplacements();
    const barePod = rig.cluster.add({ cpu: 10, controller: undefined, node: temporary.name });
    await rig.runFor(4 * MINUTE);
    rig.cluster.remove(barePod);

    expect(await rig.finishRebuilds()).toBe(true);
    expect(listTypes(rig)).toEqual(['cx23', 'cx23']);
  });

  it('buys for an edit that a rebuild cannot make', async () => {
    const rig = await startSoldOutPool(2);
    await rig.editPool({ publicIPv6: false });

    expect(await rig.finishRoll()).toBe(true);
    expect(rig.listRequestCounts()).toEqual([0, 0]);
    expect(listTypes(rig)).toEqual(['cpx22', 'cpx22']);
  });
});

describe('a roll also rebuilds a server', () => {
  it.each([
    ['may have an older price', (rig) => rig.originals.forEach(backdate)],
    ['is retired', (rig) => (rig.simulator.project.offering('cx23', 'fsn1').retiresAt = 1)],
    ['is over a quota', (rig) => (rig.simulator.servers.quota = 3)],
  ])('when it %s', async (_, prepare) => {
    const rig = addRebuildHelpers(await startPool(3));
    prepare(rig);
    await rig.restart();
    await rig.editPool(NEW_IMAGE);

    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.getCounts()).toMatchObject({ keptCount: 3, boughtCount: 0 });
  });

  it("when it is adopted, has an older price, and is in its pool's subnet", async () => {
    const rig = addRebuildHelpers(await startPool(2, { network: 'k8s', subnet: '10.0.1.0/24' }));
    for (const server of rig.originals) {
      backdate(server);
      for (const key of ['attach', 'networking', 'user-data', 'masked-user-data'])
        delete server.labels[`hcloud-pools/${key}`];
      server.labels['hcloud-pools/shape'] = 'adopted';
    }
    await rig.restart();

    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.getCounts()).toMatchObject({ keptCount: 2, boughtCount: 0 });
  });

  function backdate(server) {
    server.created = Date.parse('2026-05-01');
  }

  it("when its pool's primary IPs are all in use", async () => {
    const addAddresses = ({ project }) => {
      for (const name of ['a', 'b'])
        project.addPrimaryIp(name, 'fsn1', { labels: { use: 'mail' } });
    };
    const rig = addRebuildHelpers(await startPool(2, { primaryIPs: 'use=mail' }, addAddresses));
    await rig.editPool(NEW_IMAGE);

    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.getCounts()).toMatchObject({ keptCount: 2, boughtCount: 0 });
  });

  it('when its placement group is full', async () => {
    const addGroup = ({ project, servers }) => {
      const placementGroup = project.addPlacementGroup('shared');
      for (let count = 0; count < 8; count++) servers.add({ placementGroup });
    };
    const rig = addRebuildHelpers(await startPool(2, { placementGroup: 'shared' }, addGroup));
    await rig.editPool(NEW_IMAGE);

    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.listRequestCounts()).toEqual([1, 1]);
  });

  it('in no other case', async () => {
    const rig = addRebuildHelpers(await startFullPool(2, WITH_FALLBACK));
    await rig.editPool(NEW_IMAGE);

    expect(await rig.finishRoll()).toBe(true);
    expect(rig.listRequestCounts()).toEqual([0, 0]);
  });
});

describe('a rebuilt server', () => {
  it('is not deleted for an autoscaler that has chosen its old Node', async () => {
    const rig = await startSoldOutPool(2, { min: 0 }, startFullPool);
    const [server] = rig.originals;
    const { id: groupId } = (await rig.call('groups')).find(({ id }) => id.includes('cx23'));
    await rig.editPool(NEW_IMAGE);
    await rig.runUntil(() => server.rebuildCount > 0, HOUR);

    const deletion = rig.call('deleteNodes', groupId, [nodeOf(server)]);
    await expect(deletion).rejects.toThrow('it is being rebuilt');
    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.getCounts().keptCount).toBe(2);
  });

  it("has a new Node, the pool's present labels and a join token of its own", async () => {
    const buildImage = (version) => ({
      userData: Buffer.from(`#cloud-config\nruncmd: [join-${version}, __JOIN_TOKEN__]\n`),
    });
    const declared = { ...buildImage(1), labels: { tier: 'old', dropped: 'yes' } };
    const rig = await startSoldOutPool(1, declared, startPool);
    const [server] = rig.originals;
    const before = { uid: rig.kubernetes.get(server.name).metadata.uid, token: tokenOf(server) };
    rig.simulator.servers.update(server.id, { labels: { ...server.labels, owner: 'finance' } });
    await rig.editPool({ ...buildImage(2), labels: { tier: 'new' } });

    await rig.runUntil(() => server.rebuildCount > 0, HOUR);
    const [id, secret] = tokenOf(server);
    expect(secret).not.toBe(before.token[1]);
    expect(rig.tokens.valid()).toMatchObject([{ id, secret }]);

    expect(await rig.finishRebuilds()).toBe(true);
    const { uid, labels } = rig.kubernetes.get(server.name).metadata;
    expect(uid).not.toBe(before.uid);
    expect(labels.tier).toBe('new');
    expect(server.labels).toMatchObject({ tier: 'new', owner: 'finance' });
    expect({ ...labels, ...server.labels }).not.toHaveProperty('dropped');
    expect(rig.tokens.valid()).toEqual([]);
  });

  it('starts its age for maxAge again', async () => {
    const rig = await startSoldOutPool(1, { replace: { maxAge: HOUR } }, startPool);
    await rig.runFor(110 * MINUTE, 30 * SECOND);
    expect(rig.listRequestCounts()).toEqual([1]);
    await rig.runFor(30 * MINUTE, 30 * SECOND);
    expect(rig.listRequestCounts()).toEqual([2]);
  });
});

describe('a dead node that is sold out', () => {
  async function killNode(rig) {
    const [server] = rig.originals;
    rig.setReady(server.name, false);
    await rig.runUntil(() => rig.listRequestCounts()[0] > 0, HOUR);
    return server;
  }

  it('is rebuilt once, and deleted when it dies again', async () => {
    const rig = await startSoldOutPool(3, { replace: UNHEALTHY });
    const server = await killNode(rig);
    expect(await rig.finishRebuilds()).toBe(true);
    expect(rig.getCounts()).toMatchObject({ keptCount: 3, boughtCount: 0, readyCount: 3 });

    await rig.runFor(30 * MINUTE, 30 * SECOND);
    rig.setReady(server.name, false);
    expect(await rig.runUntil(() => !rig.exists(server), HOUR)).toBe(true);
    expect(rig.listRequestCounts()).toEqual([1, 0, 0]);
  });

  it.each(['does not join', 'fails'])(
    'is kept when its rebuild with an unproven edit %s',
    async (outcome) => {
      const rig = await startSoldOutPool(3, { replace: UNHEALTHY });
      if (outcome === 'fails') rig.simulator.servers.failNextAction('rebuild_server');
      await rig.editPool(NEVER_JOINING_IMAGE);
      const server = await killNode(rig);
      await rig.runFor(30 * MINUTE, 20 * SECOND);
      expect(rig.exists(server)).toBe(true);

      await rig.undoEdit();
      expect(await rig.finishRebuilds()).toBe(true);
      expect(rig.getCounts()).toMatchObject({ keptCount: 3, boughtCount: 0, readyCount: 3 });
    },
  );

  it('returns to service when Hetzner fails its rebuild and its old kubelet registers', async () => {
    const rig = await startSoldOutPool(3, { replace: UNHEALTHY });
    const [server] = rig.originals;
    rig.simulator.servers.failNextAction('rebuild_server');
    rig.fetch = (url, init) => {
      if (String(init.body).includes('"failed"')) rig.kubernetes.add(aNode(server));
      return rig.simulator.fetch(url, init);
    };
    await killNode(rig);
    await rig.runFor(35 * MINUTE, 30 * SECOND);

    expect(server.labels).not.toHaveProperty([REBUILD_LABEL]);
    expect(rig.getCounts()).toMatchObject({ keptCount: 3, readyCount: 3 });
  });

  it('is deleted when its rebuild does not join', async () => {
    const rig = await startSoldOutPool(3, { replace: UNHEALTHY });
    rig.joins = ({ rebuildCount }) => rebuildCount === 0;
    const server = await killNode(rig);

    await rig.runFor(30 * MINUTE);
    expect(rig.exists(server)).toBe(false);
    expect(rig.listRequestCounts()).toEqual([1, 0, 0]);
    expect(rig.getCounts().readyCount).toBe(3);
  });
});
