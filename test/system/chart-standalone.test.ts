import { credentials } from '@grpc/grpc-js';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { hasAutoscaler } from '../support/autoscaler.ts';
import { createAuthority } from '../support/certificates.ts';
import { renderChart, valuesWith } from '../support/chart.ts';
import { canRunContainers } from '../support/container.ts';
import { CONTROL_PLANE_PROGRAMS } from '../support/control-plane.ts';
import { connect } from '../support/grpc-client.ts';
import { hasPrograms } from '../support/programs.ts';
import { NAMESPACE, prepareRelease } from '../support/release.ts';

const SERVICE = `hcloud-pools.${NAMESPACE}.svc`;
const canRun =
  hasPrograms('helm', 'openssl', 'kube-scheduler', ...CONTROL_PLANE_PROGRAMS) && canRunContainers();

async function startStandalone() {
  const cluster = await prepareRelease();
  const authority = createAuthority('test');
  const createTlsSecret = (name, { cert, key }) =>
    cluster.createSecret(name, { 'tls.crt': cert, 'tls.key': key, 'ca.crt': authority.cert });
  await createTlsSecret('server', authority.issue('provider', `DNS:${SERVICE},DNS:localhost`));
  const notes = await cluster.install(
    valuesWith(
      { workers: { min: 2, max: 3, serverType: ['cx33', 'cx23'] } },
      { mode: 'standalone', tls: { existingSecret: 'server' } },
    ),
  );
  const provider = await cluster.runPod(await cluster.podSpec());
  await provider.waitUntilHealthy();
  return { cluster, authority, createTlsSecret, notes, provider };
}

describe.runIf(canRun)('the chart in standalone mode', () => {
  test('the provider answers only a client with a certificate', async () => {
    const { authority, provider } = await startStandalone();
    const groupsWith = (...pem) => {
      const tls = credentials.createSsl(...pem.map((text) => Buffer.from(text)));
      const client = connect(`localhost:${provider.ports[8086]}`, tls);
      onTestFinished(() => client.close());
      return client.NodeGroups({});
    };
    const { cert, key } = authority.issue('autoscaler');

    const { nodeGroups } = await groupsWith(authority.cert, key, cert);
    expect(nodeGroups.map(({ id }) => id)).toEqual(['workers/cx33/fsn1', 'workers/cx23/fsn1']);
    await expect(groupsWith(authority.cert)).rejects.toThrow('UNAVAILABLE');
    expect(provider.logs()).not.toMatch(/forbidden/i);
  });

  test('an upgrade that would block a running autoscaler fails, and names its pod', async () => {
    const cluster = await prepareRelease();
    const install = (networkPolicy) =>
      cluster.install(
        valuesWith(undefined, {
          mode: 'standalone',
          tls: { existingSecret: 'tls' },
          networkPolicy,
        }),
      );
    await install({ enabled: false });
    const namespacePath = `/api/v1/namespaces/${NAMESPACE}`;
    await cluster.request('PATCH', namespacePath, { metadata: { labels: null } });
    const createPod = (name, labels, spec = {}) =>
      cluster.request('POST', `${namespacePath}/pods`, {
        metadata: { name, labels },
        spec: {
          serviceAccountName: 'hcloud-pools',
          containers: [{ name: 'main', image: 'none' }],
          volumes: [{ name: 'config', configMap: { name: 'hcloud-pools-cloud-config' } }],
          ...spec,
        },
      });

    await createPod('unrelated', undefined, { volumes: [] });
    await createPod('upstream', { app: 'cluster-autoscaler', team: 'infra' });
    await createPod('sidecar', (await cluster.deployment()).spec.template.metadata.labels);
    expect(await install({})).toContain('- app: cluster-autoscaler');

    await createPod('custom', { team: 'infra' });
    await expect(install({})).rejects.toThrow('pod custom, whose labels are {"team":"infra"}');
    const autoscalerLabels = [{ team: 'infra' }];
    await install({ autoscalerLabels });

    await createPod('host', { team: 'infra' }, { hostNetwork: true });
    await expect(install({ autoscalerLabels })).rejects.toThrow("pod host, which uses the host's");
    const extraPeers = [{ ipBlock: { cidr: '10.0.0.0/24' } }];
    await install({ autoscalerLabels, extraPeers });
    const policyPath = `/apis/networking.k8s.io/v1/namespaces/${NAMESPACE}/networkpolicies/hcloud-pools`;
    expect((await cluster.request('GET', policyPath)).spec.ingress[0].from).toEqual([
      ...extraPeers,
      { podSelector: { matchLabels: { team: 'infra' } } },
    ]);
  });

  test.runIf(hasAutoscaler())(
    'an autoscaler set up as the notes say reaches min, and asks our expander',
    async () => {
      const { cluster, authority, createTlsSecret, notes, provider } = await startStandalone();
      await createTlsSecret('client', authority.issue('autoscaler'));
      await cluster.request('POST', `/api/v1/namespaces/${NAMESPACE}/serviceaccounts`, {
        metadata: { name: 'own' },
      });
      await cluster.request('POST', '/apis/rbac.authorization.k8s.io/v1/clusterrolebindings', {
        metadata: { name: 'own' },
        roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
        subjects: [{ kind: 'ServiceAccount', name: 'own', namespace: NAMESPACE }],
      });

      const { autoscaler, template } = await renderChart(valuesWith());
      const spec = {
        serviceAccountName: 'own',
        securityContext: template.spec.securityContext,
        containers: [
          {
            ...autoscaler,
            args: parse(notes.split('these arguments:')[1]),
            volumeMounts: [
              { name: 'config', mountPath: '/etc/cluster-autoscaler' },
              { name: 'tls', mountPath: '/etc/cluster-autoscaler-tls' },
            ],
          },
        ],
        volumes: [
          { name: 'config', configMap: { name: 'hcloud-pools-cloud-config' } },
          { name: 'tls', secret: { secretName: 'client' } },
        ],
      };
      const ports = { 8086: provider.ports[8086], 8087: provider.ports[8087] };
      const pod = await cluster.runPod(spec, { hosts: [SERVICE], ports });

      await pod.containers.autoscaler.waitFor(
        'two Nodes',
        async () => (await cluster.readyNodes()).length === 2,
      );
      await cluster.addPods(5);
      await cluster.waitUntilScheduled();
      // For the fifth pod, least-waste would pick the smaller type.
      expect(cluster.bought()).toEqual({ 'workers cx33 fsn1': 3 });
      expect(provider.logs()).toContain('Chose 1 of workers/cx33/fsn1');
      expect(provider.logs()).not.toMatch(/forbidden/i);
    },
  );
});
