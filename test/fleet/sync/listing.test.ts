import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../../src/time/clock.ts';
import { startRig } from '../../support/fleet-rig.ts';

async function fullPool() {
  const rig = await startRig([{ min: 5, max: 5 }]);
  await rig.run(3 * MINUTE);
  return rig;
}

/** Only listings of our own servers go wrong, and only the next one. */
function spoilNextListing({ simulator }, listing) {
  simulator.faults.hook = ({ path }) => {
    if (!path.includes('cluster%3D')) return undefined;
    simulator.faults.hook = undefined;
    return { listing };
  };
}

describe.each(['empty', 'short'])('one listing that is wrongly %s', (listing) => {
  it('makes a leader forget nothing, at the cost of one request', async () => {
    const rig = await fullPool();
    spoilNextListing(rig, listing);
    await rig.run(10 * MINUTE);
    expect(rig.simulator.faults.hook).toBeUndefined();
    expect(rig.simulator.servers.ledger()).toHaveLength(5);
    expect(rig.simulator.count('GET /servers/{id}')).toBe(1);
  });

  it('is not believed by a process that has just started', async () => {
    const rig = await fullPool();
    spoilNextListing(rig, listing);
    await rig.start();
    expect(await rig.call('targetSize', 'workers')).toBe(5);
  });
});

it('servers that a person has deleted are replaced once Hetzner says so of their ids', async () => {
  const rig = await fullPool();
  for (const { id } of rig.ours()) rig.simulator.servers.remove(id);
  await rig.run(7 * MINUTE);
  expect(rig.simulator.count('GET /servers/{id}')).toBe(5);
  expect(rig.nodes()).toHaveLength(5);
});
