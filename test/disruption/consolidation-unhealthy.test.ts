import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { HOSTNAME, buildVolume } from '../support/fake-cluster/specs.ts';
import { startConsolidatingPool, startPoolWithPods } from './consolidation-scenario.ts';

const tieVolume = ({ cluster }, { name }) =>
  cluster.volumes.push(buildVolume('data', HOSTNAME, name));

function addNodeBoundPod({ cluster }, { name }, app) {
  cluster.add({
    node: name,
    cpu: 10,
    controller: 'InstanceManager',
    isPreset: true,
    metadata: { labels: { app } },
    spec: { tolerations: [{ operator: 'Exists' }] },
  });
}

function addGuardedPod(rig, server) {
  addNodeBoundPod(rig, server, 'last-replica');
  rig.cluster.addBudget({ app: 'last-replica', minAvailable: 1 });
}

describe('a pool that consolidates', () => {
  it('counts a dead node that it keeps toward max', async () => {
    const serverTypes = ['cx23', 'cx33', 'cx43', 'cpx52', 'ccx43'];
    const rig = await startConsolidatingPool({ serverTypes, max: 2, replace: { surge: 2 } });
    await rig.buyServers('ccx43');
    rig.addDeployment({ name: 'web', replicas: 20, cpu: 500 });
    const [dead] = await rig.buyServers('cx23');
    tieVolume(rig, dead);
    rig.setReady(dead.name, false);
    await rig.runUntilRest();
    expect(rig.listTypes()).toEqual(['cpx52', 'cx23']);
  });

  it('counts no Node that is not Ready toward min', async () => {
    const rig = await startConsolidatingPool({ serverTypes: ['cx23'] });
    const [failing, working] = await rig.buyServers('cx23', 2);
    await rig.editPool({ min: 1 });
    await rig.runFor(5 * MINUTE);
    rig.setReady(failing.name, false);
    await rig.runFor(8 * MINUTE);
    expect(rig.exists(working)).toBe(true);
  });

  it('removes its other empty nodes while a budget keeps one', async () => {
    const rig = await startConsolidatingPool({ serverTypes: ['cx23'] });
    const [guarded, other] = await rig.buyServers('cx23', 3);
    addGuardedPod(rig, guarded);
    addNodeBoundPod(rig, other, 'manager');
    await rig.runFor(HOUR, 30 * SECOND);
    expect(rig.ours().map(({ name }) => name)).toEqual([guarded.name]);
  });

  it.each([
    ['with a tied volume', tieVolume],
    ['with a Node-bound pod under a budget', addGuardedPod],
    ['that has failed with another', (rig) => rig.setReady(rig.ours()[1].name, false)],
    ['while it has no more than min working nodes', (rig) => rig.editPool({ min: 2 })],
  ])('keeps a dead node %s', async (_, prepare) => {
    const keys = { serverTypes: ['cx23'] };
    const rig = await startPoolWithPods(['cx23', 'cx23', 'cx23'], {}, keys);
    const [dead] = rig.ours();
    await prepare(rig, dead);
    rig.setReady(dead.name, false);
    await rig.runFor(30 * MINUTE, 30 * SECOND);
    expect(rig.exists(dead)).toBe(true);
  });
});
