import { expect, it, onTestFinished } from 'vitest';
import { DURATIONS } from '../../src/fleet/durations.ts';
import { startCluster } from '../support/cluster.ts';
import { CONTROL_PLANE_PROGRAMS } from '../support/control-plane.ts';
import { createFakeKubelet } from '../support/fake-kubelet.ts';
import { hasPrograms } from '../support/programs.ts';
import { createAccount } from '../support/synced-provider.ts';
import { startWatch } from '../support/watch.ts';

const CONTROLLERS = ['replicaset', 'statefulset', 'daemonset', 'job'];
const PROGRAMS = [...CONTROL_PLANE_PROGRAMS, 'kube-scheduler', 'kube-controller-manager'];
const ADMISSION = '/apis/admissionregistration.k8s.io/v1';
const buildContainers = (cpu) => [
  { name: 'main', image: 'none', resources: { requests: { cpu } } },
];
const containers = buildContainers('10m');

it.runIf(hasPrograms(...PROGRAMS))(
  'drains the pods of real controllers, once no volume, admission policy or Job blocks it',
  async () => {
    const cluster = await startCluster({ controllerManager: CONTROLLERS });
    const { request, simulator } = cluster;
    onTestFinished(cluster.stop);
    // A Node that has been Ready this long needs no probation.
    cluster.nodes.readyFor = DURATIONS.probation;
    const { signal } = cluster.controlPlane;
    const timing = { podStartTime: 0, podStopTime: 0, signal };
    const kubelet = createFakeKubelet(cluster.controlPlane, timing);
    await startWatch(cluster.controlPlane, '/api/v1/pods', kubelet.onPodEvent, signal);
    cluster.writeConfig({ web: { max: 1 } });
    const account = await createAccount(cluster.controlPlane, 'provider');
    await account.grant();
    const provider = await cluster.startProvider({ env: { KUBECONFIG: account.kubeconfig } });
    const waitUntil = (description, check) =>
      provider.waitFor(description, () => provider.client.Refresh().then(check), { interval: 200 });
    const waitUntilLogged = (pattern) => waitUntil(pattern, () => pattern.test(provider.logs()));
    await provider.client.Refresh();
    await provider.client.NodeGroupIncreaseSize({ id: 'web', delta: 1 });

    const addWorkload = (group, plural, name, spec = {}) => {
      const labels = { app: name };
      return request('POST', `/apis/${group}/v1/namespaces/default/${plural}`, {
        metadata: { name },
        spec: {
          selector: group === 'apps' ? { matchLabels: labels } : undefined,
          template: { metadata: { labels }, spec: { containers, ...spec } },
        },
      });
    };
    await addWorkload('apps', 'statefulsets', 'db');
    await addWorkload('apps', 'replicasets', 'web', { containers: buildContainers('1500m') });
    await addWorkload('apps', 'daemonsets', 'agent');
    await addWorkload('batch', 'jobs', 'report', { restartPolicy: 'Never' });
    // As cilium-operator does. The scheduler puts it back on the cordoned Node, which is the emptier.
    await addWorkload('apps', 'replicasets', 'operator', {
      priorityClassName: 'system-cluster-critical',
      tolerations: [{ operator: 'Exists' }],
    });
    const listPodsOn = async (name) => cluster.pods(`?fieldSelector=spec.nodeName=${name}`);
    const candidate = await waitUntil('a server', () => simulator.servers.all()[0]);
    await waitUntil('its pods', async () => (await listPodsOn(candidate.name)).length === 5);
    await request('POST', '/api/v1/namespaces/default/pods', {
      metadata: { name: 'static', annotations: { 'kubernetes.io/config.mirror': 'hash' } },
      spec: { nodeName: candidate.name, containers },
    });
    const hostname = { key: 'kubernetes.io/hostname', operator: 'In', values: [candidate.name] };
    await request('POST', '/api/v1/persistentvolumes', {
      metadata: { name: 'data' },
      spec: {
        accessModes: ['ReadWriteOnce'],
        capacity: { storage: '1Gi' },
        claimRef: { namespace: 'default', name: 'unused' },
        hostPath: { path: '/var/lib/rancher/k3s/storage/data' },
        nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [hostname] }] } },
      },
    });
    const metadata = { name: 'keep-db' };
    const evictions = { apiGroups: [''], apiVersions: ['v1'], resources: ['pods/eviction'] };
    await request('POST', `${ADMISSION}/validatingadmissionpolicies`, {
      metadata,
      spec: {
        matchConstraints: { resourceRules: [{ ...evictions, operations: ['CREATE'] }] },
        validations: [{ expression: "request.name != 'db-0'", message: 'it is the primary' }],
      },
    });
    await request('POST', `${ADMISSION}/validatingadmissionpolicybindings`, {
      metadata,
      spec: { policyName: metadata.name, validationActions: ['Deny'] },
    });

    const annotations = { 'hcloud-pools/replace': 'true' };
    await request('PATCH', `/api/v1/nodes/${candidate.name}`, { metadata: { annotations } });
    await waitUntilLogged(/PersistentVolume data \(claim default\/unused\) is tied to its Node/);
    expect(simulator.servers.ledger()).toHaveLength(1);
    await request('PATCH', '/api/v1/persistentvolumes/data', { spec: { claimRef: null } });
    await waitUntilLogged(/default\/db-0 cannot be evicted: .*it is the primary/);
    await request('DELETE', `${ADMISSION}/validatingadmissionpolicybindings/${metadata.name}`);
    await waitUntilLogged(/waiting for the pod default\/report-\w+ to finish/);
    await kubelet.completeJobs(candidate.name);
    await waitUntil('the delete', () => !simulator.servers.get(candidate.id));

    const [, replacement, ...more] = simulator.servers.ledger();
    const apps = (await listPodsOn(replacement.name)).map((pod) => pod.metadata.labels.app);
    expect(apps).toEqual(expect.arrayContaining(['agent', 'db', 'web']));
    expect(more).toEqual([]);
  },
);
