import { describe, expect, onTestFinished, test } from 'vitest';
import { createKubernetes } from '../../src/kubernetes/client.ts';
import { JOIN, valuesWith } from '../support/chart.ts';
import { canRunContainers } from '../support/container.ts';
import { CONTROL_PLANE_PROGRAMS } from '../support/control-plane.ts';
import { connect } from '../support/grpc-client.ts';
import { createNode } from '../support/fake-nodes.ts';
import { startPod } from '../support/pod.ts';
import { hasPrograms, waitFor } from '../support/programs.ts';
import { NAMESPACE, prepareRelease } from '../support/release.ts';

const HOLD = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
const JOBS = `/apis/batch/v1/namespaces/${NAMESPACE}/jobs`;
const canRun =
  hasPrograms('helm', 'kubectl', 'kube-scheduler', ...CONTROL_PLANE_PROGRAMS) && canRunContainers();

/** The installed provider, with this test in the place of the autoscaler. */
async function runProvider(cluster) {
  const pod = await cluster.runPod(await cluster.podSpec(), { without: 'autoscaler' });
  await pod.waitUntilHealthy();
  const client = connect(`127.0.0.1:${pod.ports[8086]}`);
  onTestFinished(() => client.close());
  const until = (what, check) =>
    pod.containers.provider.waitFor(what, async () => (await client.Refresh({}), check()));
  return { pod, client, until };
}

const waitForJob = (cluster) =>
  waitFor('the Job', async () => (await cluster.request('GET', JOBS)).items[0]);

/** What the Job controller would do. */
async function runJob(cluster) {
  const job = await waitForJob(cluster);
  const pod = await cluster.runPod(job.spec.template.spec);
  expect(await Object.values(pod.containers)[0].exited, pod.logs()).toBe(0);
  const now = new Date().toISOString();
  const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
  await cluster.request('PATCH', `${JOBS}/${job.metadata.name}/status`, {
    status: { startTime: now, completionTime: now, succeeded: 1, conditions },
  });
}

describe.runIf(canRun)('the installed chart', () => {
  test('an upgrade reaches the running provider, and changes no pod', async () => {
    const cluster = await prepareRelease();
    const values = valuesWith({ old: { max: 1 } });
    values.defaults.labels = { tier: 'base', gone: 'yes' };
    await cluster.install(values);
    const before = await cluster.deployment();
    const { pod, client, until } = await runProvider(cluster);

    const labels = { version: '1.10', gone: null };
    values.pools.added = { max: 1, labels, userData: '#!/bin/sh\necho new\n' };
    await cluster.install(values);
    await pod.syncVolumes();
    await until('the new pool', async () => (await client.NodeGroups({})).nodeGroups.length === 2);
    await client.NodeGroupIncreaseSize({ id: 'added', delta: 1 });
    const node = await until('a Node', async () => (await cluster.readyNodes())[0]);

    expect(node.metadata.labels).toMatchObject({ tier: 'base', version: '1.10' });
    expect(node.metadata.labels).not.toHaveProperty('gone');
    expect((await cluster.deployment()).spec).toEqual(before.spec);
    expect(pod.logs()).not.toMatch(/forbidden/i);
  });

  test("uninstalling releases our holds, keeps others', and leaves nothing behind", async () => {
    const cluster = await prepareRelease();
    await cluster.install(valuesWith({ workers: { max: 1, keepPaidHour: true } }));
    const mark = { 'hcloud-pools/hold': 'staging until 2100-01-01T00:00:00.000Z' };
    for (const [name, marks] of Object.entries({ manual: {}, staging: mark })) {
      const annotations = { [HOLD]: 'true', ...marks };
      await createNode(cluster.request, { metadata: { name, annotations } });
    }
    const held = async () =>
      (await cluster.listNodes())
        .filter((node) => node.metadata.annotations?.[HOLD])
        .map((node) => node.metadata.name);

    const { pod, client, until } = await runProvider(cluster);
    await client.NodeGroupIncreaseSize({ id: 'workers', delta: 1 });
    await until('a hold', async () => (await held()).length === 3);
    expect(pod.logs()).not.toMatch(/forbidden/i);
    // Killed, so that it cannot release the hold by itself.
    await pod.stop('SIGKILL');

    await Promise.all([cluster.uninstall(), runJob(cluster)]);
    expect(await held()).toEqual(['manual', 'staging']);
    const kinds = [
      'clusterroles,clusterrolebindings,roles,rolebindings,sa,cm,secrets,jobs,deploy',
      'validatingadmissionpolicies,validatingadmissionpolicybindings',
    ].join();
    const ours = '--selector=app.kubernetes.io/name=hcloud-pools';
    expect(await cluster.kubectl(['get', kinds, '-A', '-oname', ours])).toBe('');
    expect(cluster.simulator.servers.all()).toHaveLength(1);
  });

  test("the uninstall Job's account can reattach a pod, but not change its image", async () => {
    const cluster = await prepareRelease();
    await cluster.install(valuesWith());
    const podsPath = '/api/v1/namespaces/default/pods';
    const { spec } = await cluster.request('POST', podsPath, {
      metadata: { name: 'web', labels: { 'hcloud-pools/detached': 'abc' } },
      spec: { containers: [{ name: 'main', image: 'none' }] },
    });
    const uninstalling = cluster.uninstall();
    await waitForJob(cluster);

    const account = 'hcloud-pools-release-holds';
    const patch = { spec: { containers: [{ ...spec.containers[0], image: 'other' }] } };
    const headers = { 'impersonate-user': `system:serviceaccount:${NAMESPACE}:${account}` };
    const patchImage = () =>
      cluster.request('PATCH', `${podsPath}/web?dryRun=All`, patch, headers).catch(String);
    await expect.poll(patchImage, { timeout: 30_000 }).toContain('denied request');

    const KUBECONFIG = await cluster.controlPlane.kubeconfigForServiceAccount(NAMESPACE, account);
    const kubernetes = createKubernetes({ KUBECONFIG });
    const [detachedPod] = await kubernetes.listDetachedPods();
    await kubernetes.reattachPod(detachedPod);
    const { metadata } = await cluster.request('GET', `${podsPath}/web`);
    expect(metadata.labels).toEqual({ 'pod-template-hash': 'abc' });
    await Promise.all([uninstalling, runJob(cluster)]);
  });

  test('its account can read no Secret and edit no workload, and a second release fits', async () => {
    const cluster = await prepareRelease();
    await cluster.install(valuesWith(undefined, { autoscaler: { replicas: 2 } }));
    await cluster.install(valuesWith(), 'kube-system');
    const account = `--as=system:serviceaccount:${NAMESPACE}:hcloud-pools`;
    const can = (action) =>
      cluster.kubectl(['auth', 'can-i', account, ...action.split(' ')]).catch((e) => e.stdout);

    for (const action of ['patch nodes', 'create events -n default']) {
      expect(await can(action), action).toBe('yes\n');
    }
    for (const action of [
      `get secrets -n ${NAMESPACE}`,
      `list secrets -n ${NAMESPACE}`,
      `update configmaps/hcloud-pools -n ${NAMESPACE}`,
      `create pods -n ${NAMESPACE}`,
      `list configmaps -n ${NAMESPACE}`,
      'list configmaps -n kube-system',
      'update leases/cluster-autoscaler -n kube-system',
      'delete pods',
      'patch deployments',
    ]) {
      expect(await can(action), action).toBe('no\n');
    }
  });

  test('the plain manifests, with the objects that the guide adds, give a ready provider', async () => {
    const cluster = await prepareRelease();
    const { defaults } = valuesWith();
    const config = {
      cluster: 'prod',
      defaults: { ...defaults, userData: undefined, userDataFile: 'join.yaml' },
      pools: { workers: { max: 1 } },
    };
    for (const [object, content] of [
      ['secret generic hcloud', `token=${cluster.simulator.token}`],
      ['secret generic hcloud-pools-user-data', `join.yaml=${JOIN}`],
      ['configmap hcloud-pools', `pools.yaml=${JSON.stringify(config)}`],
    ]) {
      const literal = `--from-literal=${content}`;
      await cluster.kubectl(['-n', 'kube-system', 'create', ...object.split(' '), literal]);
    }
    await cluster.kubectl(['apply', '--validate=strict', '-f', 'deploy/manifests/sidecar.yaml']);

    const path = '/apis/apps/v1/namespaces/kube-system/deployments/hcloud-pools';
    const { spec } = (await cluster.request('GET', path)).spec.template;
    spec.initContainers[0].env.push({ name: 'HCLOUD_ENDPOINT', value: cluster.endpoint });
    const pod = await startPod(cluster.controlPlane, 'kube-system', spec, {
      without: 'autoscaler',
    });
    await pod.waitUntilHealthy();
    expect(pod.logs()).not.toMatch(/forbidden/i);
  });
});
