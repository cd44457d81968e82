import { describe, expect, it, vi } from 'vitest';
import { MINUTE, SECOND } from '../../../src/time/clock.ts';
import { aNode, createFakeKubernetes } from '../fake-kubernetes.ts';
import { createSteppedClock } from '../stepped-clock.ts';
import { createObjectApi } from './api.ts';
import { createFakeCluster } from './cluster.ts';
import { HOSTNAME, buildAntiAffinity, buildSpread } from './specs.ts';

/** Two Nodes of two cores, `a` and `b`. */
function createCluster() {
  const clock = createSteppedClock();
  const kubernetes = createFakeKubernetes();
  const cluster = createFakeCluster(clock, kubernetes);
  const status = { allocatable: { cpu: '2', memory: '4Gi' } };
  for (const name of 'ab')
    kubernetes.add(aNode({ name }, { labels: { [HOSTNAME]: name }, status }));
  const cordonNode = (name) => kubernetes.edit(name, { spec: { unschedulable: true } });
  return {
    clock,
    kubernetes,
    cluster,
    cordonNode,
    api: createObjectApi(clock, cluster, kubernetes),
  };
}
const listNodeNames = (workload) => workload.listPods().map(({ node }) => node);
const watch = (api) =>
  api.watchObjects({ onSync() {}, onError() {} }, new AbortController().signal);

describe('the fake cluster', () => {
  it.each([
    ['CPU', { cpu: 1500 }],
    ['memory', { memory: 3000 }],
    ['a host port', { hostPort: 80 }],
    ['anti-affinity', { spec: buildAntiAffinity('web') }],
  ])('leaves a pod pending for %s', (_, keys) => {
    const { cluster } = createCluster();
    const web = cluster.addDeployment({ name: 'web', replicas: 3, cpu: 10, ...keys });
    cluster.settle();
    expect(listNodeNames(web)).toEqual(['a', 'b', undefined]);
  });

  it('counts a cordoned Node as a spread domain', () => {
    const { cluster, cordonNode } = createCluster();
    cordonNode('a');
    const web = cluster.addDeployment({
      name: 'web',
      replicas: 2,
      cpu: 10,
      spec: buildSpread('web'),
    });
    cluster.settle();
    expect(listNodeNames(web)).toEqual(['b', undefined]);
  });

  it('preempts a spare pod', () => {
    const { cluster } = createCluster();
    const labels = { 'hcloud-pools/spare': 'workers' };
    const spare = cluster.addDeployment({
      name: 'spare',
      replicas: 2,
      labels,
      spec: { priority: -1 },
    });
    cluster.settle();
    const web = cluster.addDeployment({ name: 'web' });
    cluster.settle();
    expect(listNodeNames(web)).toEqual(['a']);
    expect(listNodeNames(spare)).toEqual(['b', undefined]);
  });

  it('refuses an eviction under a budget until a detached pod has a ready successor', async () => {
    const { clock, cluster, api } = createCluster();
    const web = cluster.addDeployment({ name: 'web' });
    cluster.addBudget({ app: 'web', minAvailable: 1 });
    await clock.advance(MINUTE);
    const [pod] = await api.listNodePods('a');
    await api.detachPod(pod, web);
    expect(await api.evictPod(pod)).toMatch(/429/);
    await clock.advance(MINUTE);
    const extraBudget = cluster.addBudget({ app: 'web', minAvailable: 0 });
    expect(await api.evictPod(pod)).toMatch(/500/);
    cluster.removeBudget(extraBudget);
    expect(await api.evictPod(pod)).toBeUndefined();
    await clock.advance(MINUTE);
    expect(listNodeNames(web)).toEqual(['b']);
    expect(web.outages).toEqual([]);
  });

  it('finishes a rollout without an outage', async () => {
    const { clock, cluster } = createCluster();
    const web = cluster.addDeployment({ name: 'web', replicas: 2, cpu: 10 });
    await clock.advance(MINUTE);
    web.rollOut({ cpu: 20 });
    await clock.advance(MINUTE);
    expect(web.listPods().map(({ cpu }) => cpu)).toEqual([20, 20]);
    expect(web.outages).toEqual([]);
  });

  it("records the outage of a dead Node's pod, and moves it after 5 minutes", async () => {
    const { clock, cluster, kubernetes } = createCluster();
    const web = cluster.addDeployment({ name: 'web' });
    await clock.advance(MINUTE);
    kubernetes.edit('a', { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } });
    await clock.advance(4 * MINUTE);
    expect(listNodeNames(web)).toEqual(['a']);
    await clock.advance(2 * MINUTE);
    expect(listNodeNames(web)).toEqual(['a', 'b']);
    expect(web.outages).toHaveLength(1);
  });

  it('delays a watch by cacheLagMs, and stops it while it is broken', async () => {
    const { clock, cluster, kubernetes, api } = createCluster();
    cluster.cacheLagMs = 5 * SECOND;
    const cache = watch(api);
    await clock.advance(SECOND);
    cluster.add({});
    await clock.advance(4 * SECOND);
    expect(cache.read().pods).toHaveLength(0);
    await clock.advance(SECOND);
    expect(cache.read().pods).toHaveLength(1);
    kubernetes.breakWatches();
    cluster.add({});
    await clock.advance(MINUTE);
    expect(cache.isCurrent).toBe(false);
    expect(cache.read().pods).toHaveLength(1);
    kubernetes.mendWatches();
    expect(cache.read().pods).toHaveLength(2);
  });

  it('does no work while nothing changes', async () => {
    const { clock, cluster, api } = createCluster();
    const web = cluster.addDeployment({ name: 'web', replicas: 3 });
    const cache = watch(api);
    await clock.advance(MINUTE);
    const objects = cache.read();
    const reconcile = vi.spyOn(web, 'reconcile');
    await clock.advance(10 * MINUTE);
    expect(cache.read()).toBe(objects);
    expect(reconcile).not.toHaveBeenCalled();
  });
});
