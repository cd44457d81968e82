import { describe, expect, test } from 'vitest';
import { CHART, helm, umbrellaChart, valuesWith } from '../support/chart.ts';
import { canRunContainers } from '../support/container.ts';
import { CONTROL_PLANE_PROGRAMS } from '../support/control-plane.ts';
import { hasPrograms } from '../support/programs.ts';
import { NAMESPACE, prepareRelease } from '../support/release.ts';

const canRun =
  hasPrograms('helm', 'kubectl', 'kube-scheduler', ...CONTROL_PLANE_PROGRAMS) && canRunContainers();

async function expectProviderToStart(cluster, spec) {
  const pod = await cluster.runPod(spec, { without: 'autoscaler' });
  await pod.waitUntilHealthy();
  expect(pod.logs()).not.toMatch(/forbidden/i);
}

describe.runIf(canRun)('the chart under GitOps', () => {
  test.each(['--server-side=false', '--server-side'])(
    'helm template | kubectl apply %s works again and again, as the values change',
    async (flag) => {
      const cluster = await prepareRelease();
      const applyTwice = async (...values) => {
        const manifests = await helm(
          ['template', 'hcloud-pools', CHART, `--namespace=${NAMESPACE}`],
          [valuesWith(), cluster.onSimulator, ...values],
        );
        const apply = () => cluster.kubectl(['apply', flag, '-f', '-'], manifests);
        await apply();
        const { spec } = await cluster.deployment();
        await apply();
        expect((await cluster.deployment()).spec).toEqual(spec);
      };

      await applyTwice();
      const holds = { pools: { added: { max: 1, keepPaidHour: true, userData: '#!/bin/sh\n' } } };
      await applyTwice(holds);
      await applyTwice(holds, { mode: 'standalone', tls: { existingSecret: 'mine' } });
      await applyTwice(holds, {
        image: { tag: 'next' },
        commonLabels: { team: 'infra' },
        autoscaler: { replicas: 2 },
        extraObjects: [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'extra' } }],
      });

      await cluster.request('GET', `/api/v1/namespaces/${NAMESPACE}/configmaps/extra`);
      const spec = await cluster.podSpec();
      expect(spec.initContainers[0].image).toMatch(/:next$/);
      await expectProviderToStart(cluster, spec);
    },
  );

  test('an umbrella chart installs it under an alias, and switches it off', async () => {
    const cluster = await prepareRelease();
    const chart = umbrellaChart(
      { global: { domain: 'example.com' }, nodePools: valuesWith(undefined, cluster.onSimulator) },
      { alias: 'nodePools', condition: 'nodePools.enabled' },
    );
    const install = async (enabled) => {
      const command = ['upgrade', '--install', 'platform', chart, `--namespace=${NAMESPACE}`];
      await helm(command, [{ nodePools: { enabled } }], cluster.kubeconfig);
      return (await cluster.request('GET', '/apis/apps/v1/deployments')).items;
    };

    const [{ metadata, spec }] = await install(true);
    expect(metadata.name).toBe('platform-nodepools');
    await expectProviderToStart(cluster, spec.template.spec);
    expect(await install(false)).toEqual([]);
  });
});
