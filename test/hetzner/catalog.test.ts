import { expect, it } from 'vitest';
import { Catalog } from '../../src/hetzner/catalog.ts';
import { HetznerClient } from '../../src/hetzner/client.ts';
import { resolvePool } from '../../src/hetzner/resolve-pool.ts';
import { Simulator } from '../../src/simulator/simulator.ts';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { aPool } from '../support/pools.ts';
import { createSteppedClock } from '../support/stepped-clock.ts';

function setUp(overrides) {
  const pools = overrides.map(aPool);
  const clock = createSteppedClock();
  // The date runs backwards, so nothing here can go by it.
  const ownClock = { ...clock, now: () => -clock.now() };
  const simulator = new Simulator({ clock });
  const { endpoint, fetch, project } = simulator;
  const client = new HetznerClient({ endpoint, fetch, clock: ownClock, token: () => 't' });
  const catalog = new Catalog(client, ownClock);
  return {
    simulator,
    project,
    resolved: () => resolvePool(pools[0], catalog, clock.now()),
    async run(ms) {
      for (const end = clock.now() + ms; clock.now() <= end; await clock.advance(10 * SECOND)) {
        await clock.run(catalog.update(pools));
      }
    },
  };
}

it.each(['os=talos', 'os'])('finds a new snapshot for "%s" within 5 minutes', async (selector) => {
  const { project, resolved, run } = setUp([{ image: { amd64: selector } }]);
  const labels = { os: 'talos' };
  const old = project.addSnapshot({ labels });
  const next = project.addSnapshot({ labels, status: 'creating' });
  await run(8 * MINUTE);
  expect(resolved().offerings[0].image.id).toBe(old.id);
  next.status = 'available';
  await run(4.5 * MINUTE);
  expect(resolved().offerings[0].image.id).toBe(next.id);
});

it('watches 48 selectors with at most 25 requests an hour', async () => {
  const values = Array.from({ length: 48 }, (_, i) => `v${i}`);
  const { simulator, project, run } = setUp(values.map((os) => ({ image: { amd64: `os=${os}` } })));
  for (const os of values) project.addSnapshot({ labels: { os } });
  await run(MINUTE);
  const before = simulator.count('GET /images');
  await run(6 * HOUR);
  expect((simulator.count('GET /images') - before) / 6).toBeLessThanOrEqual(25);
});

it('finds a subnet that a pool is waiting for within 5 minutes', async () => {
  const range = '10.0.9.0/24';
  const { project, resolved, run } = setUp([{ network: 'k8s', subnet: range }]);
  await run(0);
  expect(resolved().problems).toEqual([expect.stringContaining('has no subnet')]);
  project.networks[0].subnets.push({ range, zone: 'eu-central' });
  await run(5 * MINUTE);
  expect(resolved().problems).toEqual([]);
});
