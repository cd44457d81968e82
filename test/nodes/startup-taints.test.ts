import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../src/time/clock.ts';
import { startRig } from '../support/fleet-rig.ts';

const EXTRA_KEY = 'example.com/agent-not-ready';

describe.each(['node.cilium.io/agent-not-ready', EXTRA_KEY])('the startup taint %s', (key) => {
  const taint = { key, value: '', effect: 'NoSchedule' };

  async function startWithNode() {
    const options = { nodeSync: true, uid: 'uid', extraStartupTaints: [EXTRA_KEY] };
    const rig = await startRig([{ taints: [taint] }], options);
    rig.demand.workers = 1;
    await rig.run(3 * MINUTE);
    return { rig, server: rig.ours()[0] };
  }

  it('is not in the template, and is not added to a Node that lacks it', async () => {
    const { rig, server } = await startWithNode();
    const { metadata, spec } = rig.kubernetes.get(server.name);
    expect(metadata.annotations).toHaveProperty(['hcloud-pools/checked']);
    expect(spec.taints ?? []).toEqual([]);
    expect((await rig.call('template', 'workers')).taints).toEqual([]);
  });

  it('delays a drain until it is removed from the replacement', async () => {
    const { rig, server } = await startWithNode();
    rig.pods.add({ pool: 'workers' });
    rig.startupTaints = [taint];
    rig.scalesDown = false;
    rig.kubernetes.edit(server.name, {
      metadata: { annotations: { 'hcloud-pools/replace': 'true' } },
    });
    await rig.run(5 * MINUTE);
    expect(rig.pods.evictions).toEqual([]);

    const [, replacement] = rig.ours();
    rig.kubernetes.edit(replacement.name, { spec: { taints: null } });
    await rig.run(5 * MINUTE);
    expect(rig.ours()).toEqual([replacement]);
  });
});
