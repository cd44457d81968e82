// Workloads with constraints, budgets and Jobs, beside the pods that stand for a pool's demand.
import { MINUTE, SECOND } from '../../src/time/clock.ts';
import { Job } from '../support/fake-cluster/controllers.ts';
import {
  REGION,
  buildAffinity,
  buildAntiAffinity,
  buildSpread,
} from '../support/fake-cluster/specs.ts';

/** They can block a roll for good, so they are deleted this long after the last fault. */
const LIFETIME_AFTER_FAULTS_MS = 20 * MINUTE;

export function addWorkloads({ clock, cluster }, random) {
  const pickScalable = () =>
    random.pick(cluster.workloads.filter((each) => !(each instanceof Job)));
  const buildOptions = (prefix) => ({
    name: cluster.createName(prefix),
    pool: random.pick(['a', 'b']),
    cpu: random.pick([50, 100, 250]),
    startupMs: random.pick([2, 20, 90]) * SECOND,
    shutdownMs: random.pick([1, 25]) * SECOND,
  });

  function pickConstraint({ name, pool }) {
    const other =
      random.pick(cluster.workloads.filter(({ template }) => template.pool === pool))?.name ?? name;
    return random.pick([
      {},
      {},
      { hostPort: 8080 },
      { spec: buildAntiAffinity(name) },
      { spec: buildAntiAffinity(other) },
      { spec: buildAffinity(other, REGION) },
      { spec: buildSpread(name) },
      { spec: buildSpread(name, REGION) },
    ]);
  }

  function addWorkload() {
    const options = { ...buildOptions('app'), replicas: random.pick([1, 1, 2, 4]) };
    Object.assign(options, pickConstraint(options));
    if (random.chance(0.25)) cluster.addStatefulSet(options);
    else
      cluster.addDeployment({
        ...options,
        ...random.pick([{}, {}, {}, { strategy: 'Recreate' }, { quota: options.replicas }]),
      });
    const budget = random.pick([undefined, undefined, { minAvailable: 1 }, { maxUnavailable: 1 }]);
    if (budget) cluster.addBudget({ app: options.name, ...budget });
  }

  const scaleWorkload = (workload) => workload?.scale(random.int(0, 4));

  // A drain takes seconds, so an event at a random time would seldom fall into one.
  cluster.events.on('evict', ({ workload }) => {
    if (workload && !(workload instanceof Job) && random.chance(0.15))
      void clock
        .sleep(random.int(1, 5) * SECOND)
        .then(() => cluster.workloads.includes(workload) && scaleWorkload(workload));
  });

  return {
    events: {
      addWorkload,
      addJob: () =>
        void cluster.addJob({ ...buildOptions('job'), durationMs: random.int(1, 20) * MINUTE }),
      scaleWorkload: () => scaleWorkload(pickScalable()),
      rollOutWorkload: () => pickScalable()?.rollOut?.(),
    },

    calm() {
      void clock.sleep(LIFETIME_AFTER_FAULTS_MS).then(() => {
        cluster.budgets.forEach(cluster.removeBudget);
        cluster.workloads.forEach(cluster.removeWorkload);
      });
    },
  };
}
