// Deployments arrive in waves, and then every second one is deleted. After each phase the cluster
// comes to rest, and its bill is compared with the lower bound.
import { setTimeout as delay } from 'node:timers/promises';
import { MINUTE, SECOND } from '../src/time/clock.ts';
import { hasAutoscaler, hasInTree } from '../test/support/autoscaler.ts';
import { hasGovukWorkloads, readGovukWorkloads } from '../test/support/govuk-workloads.ts';
import { computeLowerBound, listPricedTypes } from '../test/support/lower-bound.ts';
import { hasPrograms } from '../test/support/programs.ts';
import {
  WORKLOAD_CLUSTER_PROGRAMS,
  startWorkloadCluster,
} from '../test/support/workload-cluster.ts';
import {
  generateWorkloads,
  splitForShrink,
  splitIntoWaves,
  type Workload,
} from '../test/support/workloads.ts';
import type { Figure } from './figure.ts';
import { hasKarpenter, startKarpenter } from './karpenter.ts';
import { QUICK, startSide, type Side } from './providers.ts';

const MAX_SERVERS = 200;
/** Added to `consolidateAfter`: the time without a change after which a cluster is at rest. */
const REST_MARGIN = 90 * SECOND;
const REST_TIMEOUT = 30 * MINUTE;

async function startAutoscalerSide(side: Side, cluster, consolidateAfter: number) {
  const duration = `${consolidateAfter / SECOND}s`;
  await startSide(side, cluster, [
    ...QUICK.flags,
    `--scale-down-unneeded-time=${duration}`,
    `--scale-down-delay-after-add=${duration}`,
    `--unremovable-node-recheck-timeout=${duration}`,
  ]);
  // Small pods would otherwise run on this Node, which is not billed.
  const taints = [{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }];
  await cluster.request('PATCH', '/api/v1/nodes/control-plane', { spec: { taints } });
}

/** Only our pool lists the sold-out types. The peers are spared finding out about them. */
const CONTENDERS = {
  'hcloud-pools': {
    isAvailable: hasAutoscaler,
    start(cluster, { allowedTypes, consolidateAfter }) {
      const web = {
        max: MAX_SERVERS,
        serverType: allowedTypes.map(({ name }) => name),
        pick: 'cheapest',
        replace: { when: ['underutilized'], consolidateAfter: `${consolidateAfter / SECOND}s` },
      };
      cluster.writeConfig({ web });
      return startAutoscalerSide('ours', cluster, consolidateAfter);
    },
  },
  'in-tree': {
    isAvailable: hasInTree,
    start(cluster, { typesInStock, consolidateAfter }) {
      const pools = typesInStock.map(({ name }) => [name, { serverType: name, max: MAX_SERVERS }]);
      cluster.writeConfig(Object.fromEntries(pools));
      return startAutoscalerSide('inTree', cluster, consolidateAfter);
    },
  },
  karpenter: {
    isAvailable: hasKarpenter,
    start: (cluster, { typesInStock, consolidateAfter }) =>
      startKarpenter(cluster, typesInStock, consolidateAfter),
  },
};
export const CONTENDER_NAMES = Object.keys(CONTENDERS);

/** `source` is a seed, or an environment of GOV.UK. */
function loadWorkloads(source: string): Workload[] | undefined {
  if (/^\d+$/.test(source)) return generateWorkloads(Number(source));
  return hasGovukWorkloads() ? readGovukWorkloads(source) : undefined;
}

/** Resolves with whether no server and no pod changed for `restTime`, within REST_TIMEOUT. */
async function waitForRest({ recorder, simulator: { servers } }, restTime: number) {
  const deadline = Date.now() + REST_TIMEOUT;
  let previousState, lastChangeTime;
  while (Date.now() < deadline) {
    const state = [servers.ledger().length, servers.all().length, recorder.getEventCount()].join();
    const isReady = recorder.listLongRunning().every(recorder.hasReadyReplicas);
    if (state !== previousState || !isReady) [previousState, lastChangeTime] = [state, Date.now()];
    if (Date.now() - lastChangeTime >= restTime) return true;
    await delay(SECOND);
  }
  return false;
}

/** A contender that has exited or panicked changes nothing, and so would seem to be at rest. */
async function assertNoCrash(programs): Promise<void> {
  for (const program of programs) {
    await program.waitFor('the cluster to rest', () => true);
    const panic = /^.*Observed a panic.*$/m.exec(program.logs());
    if (panic) throw new Error(`A contender panicked: ${panic[0]}`);
  }
}

const roundTo = (value: number, digitCount: number) => Number(value.toFixed(digitCount));

async function measureContender(scenario, workloads: Workload[]) {
  const startTime = Date.now();
  await using cluster = await startWorkloadCluster();
  const { recorder, simulator } = cluster;
  const isAllowed = ({ isDedicated }) => scenario.types === 'all' || !isDedicated;
  const allowedTypes = listPricedTypes(simulator.project).filter(isAllowed);
  for (const { name } of allowedTypes) {
    if (scenario.cx === 'sold-out' && name.startsWith('cx')) {
      simulator.project.setStock(name, 'fsn1', { announced: false, remaining: 0 });
    }
  }
  // The bound includes the dedicated types, so that it is the same for every contender.
  const boundTypes = listPricedTypes(simulator.project);
  const consolidateAfter = scenario.consolidateAfter * SECOND;

  /** The counts are totals since the start of the run. */
  const measurePhase = async (running: Workload[]) => {
    const isAtRest = await waitForRest(cluster, consolidateAfter + REST_MARGIN);
    await assertNoCrash(cluster.programs);
    const [bill, lowerBound] = [cluster.getMonthlyBill(), computeLowerBound(running, boundTypes)];
    const serversByType = Map.groupBy(simulator.servers.all(), ({ type }) => type.name);
    return {
      billRatio: roundTo(bill / lowerBound, 3),
      bill: roundTo(bill, 2),
      lowerBound: roundTo(lowerBound, 2),
      outageCount: recorder.listOutages().length,
      movedPodCount: recorder.getMovedPodCount(),
      boughtServerCount: simulator.servers.ledger().length,
      servers: Object.fromEntries(serversByType.entries().map(([type, all]) => [type, all.length])),
      isAtRest,
      seconds: Math.round((Date.now() - startTime) / SECOND),
    };
  };

  await cluster.startPodLifecycle();
  const typesInStock = boundTypes.filter(isAllowed);
  await CONTENDERS[scenario.contender].start(cluster, {
    allowedTypes,
    typesInStock,
    consolidateAfter,
  });
  for (const wave of splitIntoWaves(workloads, scenario.waves)) {
    await Promise.all(wave.map(cluster.addWorkload));
    await cluster.waitUntilReady(wave.map(({ name }) => name));
  }
  const grown = await measurePhase(workloads);
  const { kept, deleted } = splitForShrink(workloads);
  await Promise.all(deleted.map(({ name }) => cluster.deleteDeployment(name)));
  return { grown, shrunk: await measurePhase(kept) };
}

/** Prints a JSON line for each combination of `options.contender`, `.types` and `.cx`. */
export async function compareConsolidation(options): Promise<Figure[]> {
  const { workloads: source, waves, consolidateAfter } = options;
  const workloads = loadWorkloads(source);
  if (!workloads || !hasPrograms(...WORKLOAD_CLUSTER_PROGRAMS)) return [];
  for (const contender of options.contender.filter((name) => CONTENDERS[name].isAvailable())) {
    for (const types of options.types) {
      for (const cx of options.cx) {
        const scenario = { contender, workloads: source, types, cx, waves, consolidateAfter };
        const result = await measureContender(scenario, workloads);
        console.log(JSON.stringify({ scenario: 'consolidation', ...scenario, ...result }));
      }
    }
  }
  return [];
}
