import { expect, it } from 'vitest';
import { startRig } from '../support/fleet-rig.ts';

it('a full placement group costs one create, is named as the cause, and delays no other pool', async () => {
  const prepare = ({ project, servers }) => {
    const placementGroup = project.addPlacementGroup('spread');
    for (let index = 0; index < 10; index++) servers.add({ placementGroup });
  };
  const rig = await startRig([{ name: 'db', placementGroup: 'spread' }, { name: 'web' }], {
    prepare,
  });
  await rig.grow('db', 1);
  expect(rig.simulator.count('POST /servers')).toBe(1);
  expect(rig.messages()).toMatch(/contains already 10 servers.*Use placementGroup: auto/);
  expect(await rig.grow('web', 1)).toMatchObject([{ status: 'running' }]);
});
