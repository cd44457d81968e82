// Random pools and workloads under steady demand, with restarts and changes of stock.
import assert from 'node:assert/strict';
import { describe, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { startConsolidatingPool } from '../disruption/consolidation-scenario.ts';
import { setStock } from '../disruption/scenario.ts';
import { buildAntiAffinity } from '../support/fake-cluster/specs.ts';
import { addDrainInvariants } from './drain-invariants.ts';
import { createRandom } from './random.ts';
import { findCandidate } from './servers.ts';

const SERVER_TYPES = ['cx23', 'cx33', 'cx43', 'cpx22', 'cpx32', 'ccx23'];
const LOCATIONS = ['fsn1', 'hel1'];
const BACKOFF = 'hcloud-pools/replace-backoff';
const CHAOS_TIME = 30 * MINUTE;
/** Longer than the first backoff of a failed drain. */
const REST_TIME = 45 * MINUTE;
/** CONSOLIDATION_SEEDS=500 runs more. */
const SEED_COUNT = Number(process.env.CONSOLIDATION_SEEDS ?? 12);

async function startRandomPool(random) {
  const size = random.int(2, 7);
  const rig = await startConsolidatingPool({
    serverTypes: SERVER_TYPES,
    locations: LOCATIONS,
    max: size + random.pick([0, 0, 5]),
    replace: { surge: random.pick([1, 1, 2]), consolidateAfter: 5 * MINUTE },
  });
  for (let index = 0; index < size; index++)
    await rig.buyServers(random.pick(SERVER_TYPES), 1, random.pick(LOCATIONS), 0);
  await rig.idle(100 * SECOND);
  rig.addDaemonSet({ name: 'agent', cpu: 150, memory: 300 });
  for (let index = random.int(2, 12); index > 0; index--) {
    const name = `app${index}`;
    const workload = random.pick([
      rig.addDeployment,
      rig.addDeployment,
      rig.addDeployment,
      rig.addStatefulSet,
    ])({
      name,
      replicas: random.pick([1, 2, 2, 3]),
      cpu: random.pick([50, 200, 500, 1000]),
      memory: random.pick([128, 512, 2048]),
      spec: random.chance(0.2) ? buildAntiAffinity(name) : undefined,
    });
    if (random.chance(0.2)) rig.cluster.addBudget({ app: name, minAvailable: 1 });
    if (rig.cluster.pending().length > 0) rig.cluster.removeWorkload(workload);
  }
  await rig.editPool({
    min: random.int(0, 2),
    spread: random.pick([undefined, undefined, 'location']),
  });
  return rig;
}

/** Throws at the first broken invariant. */
async function playHistory(seed) {
  const random = createRandom(seed);
  const rig = await startRandomPool(random);
  const { clock, simulator } = rig;
  const { min, max, replace } = rig.plan.config.pools[0];
  const faults = [];
  const watching = (check) => (pod) => {
    try {
      check(pod);
    } catch (error) {
      faults.push(error);
    }
  };
  addDrainInvariants(rig, { watching, checkLeader() {} });

  const initialBill = rig.getMonthlyBill();
  let bill = initialBill;
  let hasRolledBack = false;
  let [state, changedAt] = ['', clock.now()];
  const chaosEnd = clock.now() + CHAOS_TIME;
  while (clock.now() - Math.max(changedAt, chaosEnd) < REST_TIME) {
    assert(clock.now() < chaosEnd + 6 * HOUR, 'the pool does not come to rest');
    if (clock.now() < chaosEnd && random.chance(0.03)) await rig.restart();
    if (clock.now() < chaosEnd && random.chance(0.1))
      setStock(
        simulator,
        random.pick(SERVER_TYPES),
        random.pick(LOCATIONS),
        random.pick([0, Infinity]),
      );
    await rig.run(30 * SECOND, 30 * SECOND);

    if (faults[0]) throw faults[0];
    const servers = rig.ours();
    assert(rig.countOutages() === 0, 'a workload had no ready pod');
    assert(servers.length <= max + replace.surge, `${servers.length} servers exceed max + surge`);
    assert(servers.length >= min, `${servers.length} servers are below min`);
    const nextState = [rig.countPurchases(), servers.length, rig.cluster.evictions.length].join();
    if (nextState !== state) [state, changedAt] = [nextState, clock.now()];
    if (servers.some((server) => rig.isCordoned(server) || findCandidate(server, rig))) continue;
    assert(servers.length <= max, `${servers.length} servers exceed max`);
    // This scheduler scores otherwise than the provider's model, so a drain can fail. Its replacements then stay.
    hasRolledBack ||= servers.some(
      ({ name }) => BACKOFF in (rig.kubernetes.get(name)?.metadata.annotations ?? {}),
    );
    assert(
      hasRolledBack || rig.getMonthlyBill() <= bill + 0.001,
      `the bill rose from ${bill} to ${rig.getMonthlyBill()}`,
    );
    bill = rig.getMonthlyBill();
  }
  assert(
    rig.getMonthlyBill() <= Math.min(bill, initialBill) + 0.001,
    'the bill at rest is above an earlier one',
  );
  const { steps } = await rig.getForecast();
  assert(hasRolledBack || steps.length === 0, `${steps.length} forecast steps were never executed`);
  rig.kill();
}

describe('consolidation under steady demand', { timeout: 120_000 }, () => {
  it.each(Array.from({ length: SEED_COUNT }, (_, index) => index + 1))(
    'never raises the bill, causes no outage and comes to rest, with seed %i',
    playHistory,
  );
});
