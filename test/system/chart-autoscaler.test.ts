import { describe, expect, test } from 'vitest';
import { hasAutoscaler } from '../support/autoscaler.ts';
import { valuesWith } from '../support/chart.ts';
import { canRunContainers } from '../support/container.ts';
import { hasPrograms } from '../support/programs.ts';
import { NAMESPACE, prepareRelease } from '../support/release.ts';

const LEASE = `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases/cluster-autoscaler`;
const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';

const canRun = hasAutoscaler() && hasPrograms('helm') && canRunContainers();

describe.runIf(canRun)('the chart with the real autoscaler', () => {
  test('min: 2 with no pods gives two servers, and a standby takes over', async () => {
    const cluster = await prepareRelease();
    const pools = {
      workers: { min: 2, max: 3 },
      spare: { max: 3, serverType: ['cx43', 'cx23'], labels: ['abc.io/spare'] },
    };
    await cluster.install(valuesWith(pools, { autoscaler: { replicas: 2 } }));
    const spec = await cluster.podSpec();
    const leader = async () => (await cluster.request('GET', LEASE)).spec.holderIdentity;

    const first = await cluster.runPod(spec, { hostname: 'first' });
    await first.containers.autoscaler.waitFor('a leader', leader);
    const second = await cluster.runPod(spec, { hostname: 'second' });
    await Promise.all([first.waitUntilHealthy(), second.waitUntilHealthy()]);
    await first.containers.autoscaler.waitFor(
      'two Nodes',
      async () => (await cluster.readyNodes()).length === 2,
    );
    expect(await leader()).toBe('first');

    await first.stop();
    await cluster.addPods(1, { nodeSelector: { 'abc.io/spare': '' } });
    await cluster.waitUntilScheduled();

    expect(await leader()).toBe('second');
    // Without our expander, least-waste would pick the smaller type.
    const bought = cluster.simulator.servers.ledger().map((server) => server.type.name);
    expect(bought).toEqual(['cx23', 'cx23', 'cx43']);
    expect(await first.containers.provider.exited).toBe(0);
    expect(first.logs() + second.logs()).not.toMatch(/forbidden/i);
  });

  test('its permissions suffice to drain and remove a node', async () => {
    const cluster = await prepareRelease();
    const extraArgs = {
      'scan-interval': '1s',
      'scale-down-unneeded-time': '2s',
      'scale-down-delay-after-add': '0s',
      'unremovable-node-recheck-timeout': '1s',
      'node-delete-delay-after-taint': '1s',
      'leader-elect-resource-name': 'renamed',
      'status-config-map-name': 'renamed',
    };
    const install = (min) =>
      cluster.install(valuesWith({ workers: { min, max: 2 } }, { autoscaler: { extraArgs } }));
    await install(2);
    const pod = await cluster.runPod(await cluster.podSpec());
    const { waitFor } = pod.containers.autoscaler;
    await waitFor('two Nodes', async () => (await cluster.readyNodes()).length === 2);
    for (const { metadata } of await cluster.readyNodes()) {
      await cluster.request('POST', '/api/v1/namespaces/default/pods', {
        metadata: { name: metadata.name, annotations: { [SAFE_TO_EVICT]: 'true' } },
        spec: { nodeName: metadata.name, containers: [{ name: 'main', image: 'none' }] },
      });
    }

    await install(1);
    await pod.syncVolumes();
    await waitFor('a server to go', () => cluster.simulator.servers.all().length === 1);
    await pod.stop();

    expect(await cluster.pods()).toHaveLength(1);
    expect(pod.logs()).not.toMatch(/forbidden/i);
  });
});
