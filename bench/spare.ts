// A pod that displaces one of the chart's placeholders. Boots are short, since it waits for none.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { parseAllDocuments } from 'yaml';
import { SECOND } from '../src/time/clock.ts';
import { hasAutoscaler } from '../test/support/autoscaler.ts';
import { hasPrograms } from '../test/support/programs.ts';
import { figure, median, millisecondsOf, type Figure } from './figure.ts';
import { QUICK, startSide, withCluster } from './providers.ts';

const CHART = fileURLToPath(new URL('../deploy/chart', import.meta.url));
const POOLS = { web: { max: 10 } };
const PATHS = {
  PriorityClass: '/apis/scheduling.k8s.io/v1/priorityclasses',
  StatefulSet: '/apis/apps/v1/namespaces/default/statefulsets',
};
const ROUNDS = 5;

function spareObjects() {
  const spare = { web: { cpu: '1500m', memory: '1Gi' } };
  const input = JSON.stringify({ image: { repository: 'none' }, existingConfigMap: 'none', spare });
  const args = [
    'template',
    CHART,
    '--namespace=default',
    '--values=-',
    '--show-only=templates/spare.yaml',
  ];
  return parseAllDocuments(String(execFileSync('helm', args, { input }))).map((each) =>
    each.toJS(),
  );
}

export async function spare(): Promise<Figure[]> {
  if (!hasAutoscaler() || !hasPrograms('helm', 'kube-controller-manager')) return [];
  return withCluster(
    async (cluster) => {
      cluster.writeConfig(POOLS);
      const autoscaler = await startSide('ours', cluster, QUICK.flags);
      for (const object of spareObjects())
        await cluster.request('POST', PATHS[object.kind], object);

      const times = [];
      for (let round = 0; round < ROUNDS; round++) {
        await autoscaler.waitFor('a warm spare', async () => {
          const placed = (await cluster.pods()).filter(({ spec }) => spec.nodeName);
          return placed.length === round + 1;
        });
        const elapsed = await millisecondsOf(async () => {
          const [{ metadata }] = await cluster.addPods(1);
          const isWaiting = (pod) => pod.metadata.name === metadata.name;
          const isScheduled = async () => !(await cluster.pendingPods()).some(isWaiting);
          await autoscaler.waitFor('the pod', isScheduled, { interval: 20 });
        });
        times.push(elapsed / SECOND);
      }
      return [
        figure('A pod that fits a spare: median time', 's', { ours: median(times) }, 3),
        figure('A pod that fits a spare: longest time', 's', { ours: Math.max(...times) }, 3),
      ];
    },
    { ...QUICK.times, controllerManager: ['statefulset'] },
  );
}
