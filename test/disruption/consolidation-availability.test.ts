import { describe, expect, it } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/time/clock.ts';
import { SAFE_TO_EVICT } from '../support/fake-cluster/pod.ts';
import { HOSTNAME, buildAntiAffinity } from '../support/fake-cluster/specs.ts';
import { startConsolidatingPool, startPoolWithPods } from './consolidation-scenario.ts';

/** One cx43, whose pods a cx23 would hold. */
async function startOversizedPool(addPods, keys) {
  const rig = await startConsolidatingPool(keys);
  const [server] = await rig.buyServers('cx43');
  const workload = addPods(rig);
  await rig.runFor(20 * SECOND);
  return Object.assign(rig, { server, workload });
}

const listKeptDetails = async (rig) =>
  Array.from((await rig.getForecast()).keptNodes.values(), ({ detail }) => detail);
const OUTAGE = /^moving the pod default\/app-\d would leave its workload with no ready pod$/;

describe('a saving that would cost availability', () => {
  const app = { name: 'app', cpu: 500 };

  it.each([
    ['a StatefulSet of one replica', (rig) => rig.addStatefulSet(app), OUTAGE],
    [
      'a Deployment with Recreate',
      (rig) => rig.addDeployment({ ...app, strategy: 'Recreate' }),
      OUTAGE,
    ],
    ['a running Job', (rig) => rig.addJob({ ...app, durationMs: HOUR }), /runs to completion/],
    [
      'a closed budget',
      (rig) =>
        rig.cluster.addBudget({ app: 'app', maxUnavailable: 0 }) &&
        rig.addStatefulSet({ ...app, replicas: 2 }),
      /allows no eviction/,
    ],
    [
      'a budget that one more pod does not open',
      (rig) =>
        rig.cluster.addBudget({ app: 'app', minAvailable: 3 }) &&
        rig.addDeployment({ ...app, replicas: 2 }),
      /2 of its pods are healthy, and it needs 3/,
    ],
    [
      'a pod that cannot run beside its successor',
      (rig) => rig.addDeployment({ ...app, spec: buildAntiAffinity('app', 'hcloud/node-group') }),
      OUTAGE,
    ],
  ])('is not taken for %s', async (_, addPods, expectedDetail) => {
    const rig = await startOversizedPool(addPods);
    await rig.runUntilRest();
    expect(rig.getCounts()).toMatchObject({ boughtCount: 1, evictionCount: 0 });
    expect(await listKeptDetails(rig)).toEqual([expect.stringMatching(expectedDetail)]);
    expect([...rig.seenReasons]).toEqual([]);
  });

  it.each([
    ['says safe-to-evict: "true"', { annotations: { [SAFE_TO_EVICT]: 'true' } }, 1],
    ['has two replicas', { replicas: 2 }, 0],
  ])('is taken for a StatefulSet that %s', async (_, options, outageCount) => {
    const rig = await startOversizedPool((each) => each.addStatefulSet({ ...app, ...options }));
    await rig.runUntilRest();
    expect({ types: rig.listTypes(), outageCount: rig.countOutages() }).toEqual({
      types: ['cx23'],
      outageCount,
    });
  });

  it('is given up when a quota refuses the second pod, and is tried ever less often', async () => {
    const rig = await startOversizedPool((each) => each.addDeployment({ ...app, quota: 1 }));
    await rig.runFor(4 * HOUR, 30 * SECOND);
    expect({ isKept: rig.exists(rig.server), outageCount: rig.countOutages() }).toEqual({
      isKept: true,
      outageCount: 0,
    });
    expect(rig.getCounts().boughtCount).toBeLessThanOrEqual(6);
  });

  it.each([
    ['a StatefulSet is scaled down to one replica', (rig) => rig.workload.scale(1)],
    [
      'a long Job starts on the node',
      (rig) => rig.addJob({ name: 'job', cpu: 100, durationMs: 5 * HOUR }),
    ],
  ])('is given up when %s during the command', async (_, change) => {
    const rig = await startOversizedPool((each) => each.addStatefulSet({ ...app, replicas: 2 }));
    await rig.runUntil(() => rig.countPurchases() > 1, 20 * MINUTE);
    const job = change(rig);
    await rig.runFor(25 * MINUTE);
    expect({
      isKept: rig.exists(rig.server),
      isCordoned: rig.isCordoned(rig.server),
      outageCount: rig.countOutages(),
      jobFailureCount: job?.failureCount ?? 0,
    }).toEqual({ isKept: true, isCordoned: false, outageCount: 0, jobFailureCount: 0 });
  });

  const labelSelector = { matchLabels: { app: 'web' } };
  const term = { weight: 100, podAffinityTerm: { topologyKey: HOSTNAME, labelSelector } };
  it('keeps a preferred anti-affinity that holds, and still shrinks the nodes', async () => {
    const rig = await startConsolidatingPool();
    await rig.buyServers('cx33', 3);
    const spec = {
      affinity: { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [term] } },
    };
    const web = rig.addDeployment({ name: 'web', replicas: 3, cpu: 500, spec });
    await rig.runUntilRest();
    expect(rig.listTypes()).toEqual(['cx23', 'cx23', 'cx23']);
    expect(new Set(web.listPods().map(({ node }) => node)).size).toBe(3);
  });

  it('keeps a soft spread over locations that holds', async () => {
    const rig = await startConsolidatingPool({
      serverTypes: ['cx23'],
      locations: ['fsn1', 'nbg1'],
    });
    for (const location of ['fsn1', 'nbg1']) await rig.buyServers('cx23', 1, location);
    const constraint = {
      maxSkew: 1,
      topologyKey: 'topology.kubernetes.io/region',
      whenUnsatisfiable: 'ScheduleAnyway',
      labelSelector,
    };
    rig.addDeployment({
      name: 'web',
      replicas: 2,
      cpu: 500,
      spec: { topologySpreadConstraints: [constraint] },
    });
    await rig.runUntilRest();
    expect(rig.getCounts()).toMatchObject({ serverCount: 2, evictionCount: 0 });
  });
});

describe('a server that may have an older price', () => {
  async function backdate(rig, server) {
    server.created = Date.parse('2026-01-01T00:00:00Z');
    await rig.restart();
  }

  it('is not traded for a purchase', async () => {
    const rig = await startPoolWithPods(['cpx22'], {}, { serverTypes: ['cx23', 'cpx22'] });
    await backdate(rig, rig.ours()[0]);
    await rig.runUntilRest();
    expect(rig.listTypes()).toEqual(['cpx22']);
    expect(await listKeptDetails(rig)).toEqual([expect.stringContaining('older, lower price')]);
  });

  it('is removed last', async () => {
    const rig = await startPoolWithPods(
      ['cpx22', 'cx23'],
      { cpu: 500 },
      { serverTypes: ['cx23', 'cpx22'] },
    );
    await backdate(rig, rig.ours()[0]);
    await rig.runUntilRest();
    expect(rig.listTypes()).toEqual(['cpx22']);
  });
});
