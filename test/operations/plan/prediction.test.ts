// What `plan` predicts is what `serve` then does, over seeded clusters and edits.
import { expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../../src/time/clock.ts';
import { OUTDATED, setStock, startPool } from '../../disruption/scenario.ts';
import { createRandom } from '../../simulation/random.ts';
import { buildAntiAffinity } from '../../support/fake-cluster/specs.ts';
import { getMonthlyCost } from '../../support/lower-bound.ts';
import { NEW_IMAGE, listServerNames, runPlan } from './scenario.ts';

const SEED_COUNT = Number(process.env.PLAN_SEEDS ?? 12);
const FIRST_SEED = Number(process.env.PLAN_FIRST_SEED ?? 1);
const SMALL = { cpu: 100, memory: 100 };
const NOT_EVICTABLE = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' };

const EDITS = [
  () => ({ image: NEW_IMAGE }),
  () => ({ userData: Buffer.from('#cloud-config\n# a comment\nruncmd: [join]\n') }),
  () => ({ serverTypes: ['cx33'] }),
  () => ({ locations: ['nbg1'] }),
  () => ({ labels: { team: 'b' } }),
  () => ({ labels: { team: 'a', added: '1' } }),
  () => ({ serverLabels: { cost: 'x' } }),
  (size) => ({ min: size + 2, max: size + 2 }),
  (size, replace) => ({
    min: 0,
    max: size + 2,
    serverTypes: ['cx23', 'cx33', 'cx43'],
    pick: 'cheapest',
    replace: { ...replace, when: ['outdated', 'underutilized'], consolidateAfter: 2 * MINUTE },
  }),
];

const WORKLOADS = [
  (rig) => rig.addDeployment({ name: 'single', replicas: 1, ...SMALL }),
  (rig) => rig.addStatefulSet({ name: 'db', replicas: 1, ...SMALL }),
  (rig) => rig.addDaemonSet({ name: 'agent', ...SMALL }),
  (rig) => {
    rig.addDeployment({ name: 'pair', replicas: 2, ...SMALL, spec: buildAntiAffinity('pair') });
    rig.cluster.addBudget({ app: 'pair', minAvailable: 2 });
  },
  (rig) => {
    rig.addStatefulSet({ name: 'guarded', replicas: 1, ...SMALL });
    rig.cluster.addBudget({ app: 'guarded', minAvailable: 1 });
  },
  (rig) => rig.addDeployment({ name: 'pinned', ...SMALL, annotations: NOT_EVICTABLE }),
];

const getUserLabels = ({ labels }) =>
  JSON.stringify(Object.entries(labels).filter(([key]) => !key.startsWith('hcloud-pools/')));

it.each(Array.from({ length: SEED_COUNT }, (_, index) => FIRST_SEED + index))(
  'seed %i',
  async (seed) => {
    const random = createRandom(seed);
    const chooseSome = (items, share) => items.filter(() => random.chance(share));
    const size = random.int(2, 4);
    const replace = { ...OUTDATED, surge: random.int(1, 2), drainTimeout: 2 * MINUTE };
    const declared = {
      min: size,
      max: size,
      serverTypes: ['cx23', 'cpx22'],
      labels: { team: 'a' },
      replace,
    };
    const rig = await startPool(size, declared);
    rig.addDeployment({ name: 'web', replicas: size, cpu: 1100, memory: 1000 });
    for (const addWorkload of chooseSome(WORKLOADS, 0.4)) addWorkload(rig);
    await rig.run(MINUTE);
    if (random.chance(0.2)) rig.simulator.servers.update(rig.originals[0].id, { protected: true });
    const edits = [EDITS[seed % EDITS.length], ...chooseSome(EDITS, 0.15)];
    const edited = Object.assign({ ...declared }, ...edits.map((edit) => edit(size, replace)));
    if (random.chance(0.3)) {
      setStock(rig.simulator, 'cx23', 'fsn1', 0);
      // Until the provider has read the catalog.
      await rig.runFor(20 * MINUTE, MINUTE);
    }
    const labelsBefore = rig.originals.map(getUserLabels);

    const methods = [];
    const plan = await runPlan(rig, [edited], { methods });
    expect(new Set(methods)).toEqual(new Set(['GET']));
    const [pool] = plan.pools;

    await rig.edit([edited]);
    await rig.runFor(30 * MINUTE, 20 * SECOND);
    const listNames = (servers) => servers.map(({ name }) => name).sort();
    const rebuilt = listServerNames(plan, 'rebuild');
    const deleted = listServerNames(plan, 'replace', 'remove', 'consolidate');
    expect({
      deleted,
      // Whether a server is rebuilt before it is consolidated depends on timing.
      rebuilt: rebuilt.filter((name) => !deleted.includes(name)),
      // A rebuild sets the labels too, so an update before it cannot be observed.
      updated: listServerNames(plan, 'update').filter((name) => !rebuilt.includes(name)),
      blocked: listServerNames(plan, 'blocked'),
      outages: pool.outages.map(({ workload }) => workload.split('/')[2]).sort(),
      serverCount: pool.serverCount.after,
      monthlyCost: pool.monthlyCost.after,
    }).toEqual({
      deleted: listNames(rig.originals.filter((server) => !rig.exists(server))),
      rebuilt: listNames(rig.ours().filter(({ rebuildCount }) => rebuildCount > 0)),
      updated: listNames(
        rig.originals.filter(
          (server, index) =>
            rig.exists(server) &&
            !server.rebuildCount &&
            getUserLabels(server) !== labelsBefore[index],
        ),
      ),
      blocked: listNames(
        rig.originals.filter((server) => rig.listReasons(server).includes('ReplacementBlocked')),
      ),
      outages: listNames(rig.cluster.workloads.filter(({ outages }) => outages.length > 0)),
      serverCount: rig.ours().length,
      monthlyCost: expect.closeTo(rig.ours().reduce((sum, each) => sum + getMonthlyCost(each), 0)),
    });
  },
);
