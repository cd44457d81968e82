import { expect, it } from 'vitest';
import { MINUTE } from '../../../src/time/clock.ts';
import { startRig } from '../../support/fleet-rig.ts';

it.each([
  { actor: 'a person', taints: [], expectedReasons: ['NodeCordoned'] },
  {
    actor: 'the autoscaler',
    taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }],
    expectedReasons: [],
  },
])(
  'a cordon by $actor gives the conditions $expectedReasons',
  async ({ taints, expectedReasons }) => {
    const rig = await startRig([{}], { nodeSync: true, uid: 'uid' });
    rig.demand.workers = 1;
    await rig.run(3 * MINUTE);
    rig.kubernetes.edit(rig.ours()[0].name, { spec: { unschedulable: true, taints } });
    await rig.idle(MINUTE);
    expect(rig.fleet.report().conditions.map(({ reason }) => reason)).toEqual(expectedReasons);
  },
);
