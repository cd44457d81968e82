import { describe, expect, test } from 'vitest';
import { hasAutoscaler } from '../support/autoscaler.ts';
import { renderChart, valuesWith } from '../support/chart.ts';
import { canRunContainers } from '../support/container.ts';
import { hasPrograms, waitFor } from '../support/programs.ts';
import { NAMESPACE, prepareRelease } from '../support/release.ts';

const SPARE = { replicas: 1, cpu: '1500m', memory: '1Gi' };
const canRun =
  hasAutoscaler() && hasPrograms('helm', 'kube-controller-manager') && canRunContainers();

describe.runIf(hasPrograms('helm'))('the value spare', () => {
  const setOf = async (pool, spare = SPARE, others = {}) => {
    const values = valuesWith({ Db_1: { max: 1, ...pool } }, { spare: { Db_1: spare }, ...others });
    values.defaults.taints = ['all:NoExecute'];
    return (await renderChart(values)).find('StatefulSet');
  };

  test.each([
    ['a/b=c:NoSchedule'],
    [['a/b:NoSchedule', 'a/b:NoExecute', { gone: null }]],
    [[{ key: 'a/b', value: 'c', effect: 'NoSchedule' }]],
    [{ 'a/b': 'c:NoSchedule', 'gone:NoSchedule': null }],
  ])('takes the label of a pool with the taints %j, and tolerates no others', async (taints) => {
    const { spec } = (await setOf({ taints })).spec.template;
    expect(spec.nodeSelector).toEqual({ 'hcloud/node-group': 'Db_1' });
    expect(spec.tolerations).toEqual(['all', 'a/b'].map((key) => ({ key, operator: 'Exists' })));
  });

  test('a new size replaces the pods and not their set, and a new number keeps them', async () => {
    const [usual, larger, uncounted] = await Promise.all(
      [{}, { cpu: 2 }, { replicas: undefined }].map((edit) => setOf({}, { ...SPARE, ...edit })),
    );
    expect(larger.metadata.name).toBe(usual.metadata.name);
    expect(larger.spec.ordinals).not.toEqual(usual.spec.ordinals);
    expect(uncounted.spec.ordinals).toEqual(usual.spec.ordinals);
    expect(uncounted.spec).not.toHaveProperty('replicas');
  });

  test.each([
    [{ wrokers: SPARE }, /spare.wrokers names no pool. There are: workers/],
    [{ workers: { ...SPARE, memory: 512 } }, /memory/],
    [{ workers: { replicas: 1, memory: '1Gi' } }, /cpu/],
  ])('%j is refused', async (spare, cause) => {
    await expect(renderChart(valuesWith(undefined, { spare }))).rejects.toThrow(cause);
  });
});

test.runIf(canRun)(
  'Helm waits for no spare, a pod displaces one, and the pool refills',
  async () => {
    const controllerManager = ['statefulset', 'serviceaccount', 'deployment', 'garbagecollector'];
    const cluster = await prepareRelease({ controllerManager });
    const pools = { db: { max: 3, taints: ['dedicated=db:NoSchedule'] } };
    // With no replicas of the chart's own, since no kubelet would make them ready.
    const autoscaler = { replicas: 0, extraArgs: { 'scan-interval': '1s' } };
    const install = (spare) =>
      cluster.install(valuesWith(pools, { autoscaler, spare }), NAMESPACE, {
        args: ['--wait', '--timeout=20s'],
      });
    const placeholders = async () =>
      (await cluster.request('GET', `/api/v1/namespaces/${NAMESPACE}/pods`)).items;
    const nodeOfSpare = async () => (await placeholders())[0]?.spec.nodeName;

    await install({ db: SPARE });
    const pod = await cluster.runPod(await cluster.podSpec());
    const warm = await pod.containers.autoscaler.waitFor('a Node for the spare', nodeOfSpare);

    const [real] = await cluster.addPods(1, { tolerations: [{ key: 'dedicated', value: 'db' }] });
    await cluster.waitUntilScheduled();
    expect((await cluster.nodeOf(real)).metadata.name).toBe(warm);
    expect(await waitFor('another Node for the spare', nodeOfSpare)).not.toBe(warm);
    expect(cluster.bought()).toEqual({ 'db cx23 fsn1': 2 });

    await install({ db: { ...SPARE, cpu: '1' } });
    const sizes = async () =>
      (await placeholders()).map(({ spec }) => spec.containers[0].resources.requests.cpu);
    await waitFor('only a spare of the new size', async () => String(await sizes()) === '1');

    await install({});
    await waitFor('the spare to go', async () => (await placeholders()).length === 0);
  },
);
