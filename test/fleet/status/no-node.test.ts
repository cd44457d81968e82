import { expect, it } from 'vitest';
import { MINUTE } from '../../../src/time/clock.ts';
import { NEVER_JOINING_IMAGE } from '../../support/fake-cluster/images.ts';
import { startRig } from '../../support/fleet-rig.ts';

it.each([
  [{}, /\(198\.18\.[\d.]+\) has no Node/],
  [{ publicIPv4: false }, /\(2001:db8:\w+::1\) has no Node/],
])('NoNode gives the address of a server with %o', async (keys, expected) => {
  const rig = await startRig([{ ...NEVER_JOINING_IMAGE, ...keys }]);
  rig.demand.workers = 1;
  await rig.run(7 * MINUTE);
  const { conditions, pools } = rig.fleet.report();
  const { message } = conditions.find(({ reason }) => reason === 'NoNode');
  expect(message).toMatch(expected);
  expect(message).toContain(pools[0].servers[0].addresses[0]);
});
