import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../../src/time/clock.ts';
import { aNode } from '../../support/fake-kubernetes.ts';
import { nodeOf, startRig } from '../../support/fleet-rig.ts';

const ROLE = 'node-role.kubernetes.io/worker';
const listReasons = (rig) => rig.fleet.report().conditions.map(({ reason }) => reason);

async function startWithDuplicate(nodeSync = true) {
  const pool = { nodeLabels: { [ROLE]: '' }, keepPaidHour: nodeSync };
  const rig = await startRig([pool], { nodeSync, uid: 'uid' });
  rig.demand.workers = 1;
  await rig.run(3 * MINUTE);
  const [server] = rig.ours();
  const duplicate = { id: server.id, name: 'duplicate' };
  rig.kubernetes?.add(aNode(duplicate));
  await rig.run(MINUTE);
  return { rig, server, duplicate: nodeOf(duplicate) };
}

describe("a second Node with a server's providerID", () => {
  it('gets no labels and no hold, also after a restart', async () => {
    const { rig, server } = await startWithDuplicate();
    await rig.start();
    await rig.run(MINUTE);
    const { labels, annotations } = rig.kubernetes.get('duplicate').metadata;
    expect({ labels, annotations }).toEqual({ labels: {}, annotations: {} });
    expect(rig.kubernetes.get(server.name).metadata.labels).toHaveProperty([ROLE]);
  });

  it("is reported until it is deleted, and does not affect the server's health", async () => {
    const { rig, server } = await startWithDuplicate();
    rig.setReady('duplicate', false);
    await rig.run(15 * MINUTE);
    expect(rig.fleet.report().conditions).toMatchObject([
      {
        reason: 'DuplicateProviderID',
        server: server.name,
        message: expect.stringMatching(/: duplicate$/),
      },
    ]);
    rig.kubernetes.remove('duplicate');
    await rig.run(MINUTE);
    expect(listReasons(rig)).toEqual([]);
  });

  it("does not hide that the server's own Node is not Ready", async () => {
    const { rig, server } = await startWithDuplicate();
    rig.setReady(server.name, false);
    rig.setReady('duplicate', true);
    await rig.idle(15 * MINUTE);
    expect(listReasons(rig)).toContain('NodeNotReady');
  });

  it.each([true, false])('has no group and cannot be deleted (Node sync: %s)', async (nodeSync) => {
    const { rig, server, duplicate } = await startWithDuplicate(nodeSync);
    await rig.call('refresh');
    expect(await rig.call('groupOf', duplicate)).toBeUndefined();
    await expect(rig.call('deleteNodes', 'workers', [duplicate])).rejects.toThrow(
      `its Node is ${server.name}, not duplicate`,
    );
    expect(await rig.call('groupOf', nodeOf(server))).toMatchObject({ id: 'workers' });
    expect(rig.ours()).toEqual([server]);
  });

  it("is the newer one if neither has the server's name", async () => {
    const rig = await startRig([{ nodeLabels: { [ROLE]: '' } }], { nodeSync: true, uid: 'uid' });
    rig.joins = () => false;
    const [{ id }] = await rig.grow('workers', 1);
    for (const [name, creationTimestamp] of [
      ['older', '2027-01-01'],
      ['newer', '2027-01-02'],
    ]) {
      rig.kubernetes.add({ ...aNode({ id }), metadata: { name, creationTimestamp, labels: {} } });
    }
    await rig.idle(MINUTE);
    const labelled = rig.kubernetes.all().filter(({ metadata }) => ROLE in metadata.labels);
    expect(labelled.map(({ metadata }) => metadata.name)).toEqual(['older']);
  });
});
