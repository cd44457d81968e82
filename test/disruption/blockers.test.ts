import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../src/time/clock.ts';
import { SAFE_TO_EVICT } from '../support/fake-cluster/pod.ts';
import { HOSTNAME, buildClaimMount, buildVolume } from '../support/fake-cluster/specs.ts';
import { HOLD } from '../support/fake-kubernetes.ts';
import { NEW_IMAGE, startFullPool, startPool } from './scenario.ts';

const NOT_SAFE_TO_EVICT = { [SAFE_TO_EVICT]: 'false' };

const addBarePod = ({ cluster }, { name }) =>
  cluster.add({ node: name, cpu: 10, controller: undefined });

describe('a blocker', () => {
  it.each([
    [
      'is tied to its Node',
      ({ cluster }, { name }) => cluster.volumes.push(buildVolume('data', HOSTNAME, name)),
    ],
    [
      'protected from deletion',
      ({ simulator }, { id }) => simulator.servers.update(id, { protected: true }),
    ],
    [
      'scale-down-disabled',
      ({ kubernetes }, { name }) =>
        kubernetes.edit(name, { metadata: { annotations: { [HOLD]: 'true' } } }),
    ],
    ['has no controller', addBarePod],
    [
      'safe-to-evict',
      ({ cluster }, { name }) =>
        cluster.add({ node: name, cpu: 10, metadata: { annotations: NOT_SAFE_TO_EVICT } }),
    ],
  ])('"%s" blocks only its own node, before anything is bought', async (cause, addBlocker) => {
    const rig = await startFullPool(2);
    const [blocked, other] = rig.originals;
    addBlocker(rig, blocked);
    await rig.editPool(NEW_IMAGE);
    await rig.waitUntil('the delete', () => !rig.exists(other));
    await rig.runFor(MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 1, boughtCount: 1 });
    expect(rig.getProgress(blocked)).toMatchObject({
      step: 'blocked',
      detail: expect.stringContaining(cause),
    });
  });

  it('on many nodes does not delay the node after them', async () => {
    const rig = await startFullPool(20);
    for (const server of rig.originals.slice(0, -1)) addBarePod(rig, server);
    await rig.editPool(NEW_IMAGE);
    await rig.finishRoll(4 * MINUTE);
    expect(rig.getCounts()).toMatchObject({ keptCount: 19, boughtCount: 1 });
  });
});

describe('a node is not blocked by', () => {
  it('a Hetzner volume, or the hold for its paid hour', async () => {
    const rig = await startPool(1, { keepPaidHour: true });
    const [candidate] = rig.originals;
    rig.cluster.volumes.push(buildVolume('data', 'csi.hetzner.cloud/location', 'fsn1'));
    rig.addStatefulSet({ name: 'database', spec: buildClaimMount('data') });
    expect(rig.kubernetes.get(candidate.name).metadata.annotations[HOLD]).toBe('true');
    rig.requestReplacement(candidate);
    expect(await rig.finishRoll(10 * MINUTE)).toBe(true);
  });

  it("the provider's standby pod, also when Kubernetes has truncated its name", async () => {
    const rig = await startFullPool(1);
    const generateName = `${'a'.repeat(49)}-6d5f7b9c8d-`;
    const buildName = (suffix) => generateName.slice(0, 58) + suffix;
    const metadata = { generateName, annotations: NOT_SAFE_TO_EVICT };
    rig.cluster.add({ name: buildName('vwxyz'), pool: 'workers', cpu: 10, metadata });
    rig.ownPod = buildName('bcdfg');
    await rig.restart();
    await rig.editPool(NEW_IMAGE);
    expect(await rig.finishRoll(10 * MINUTE)).toBe(true);
  });
});
