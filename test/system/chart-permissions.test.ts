// The Kubernetes client, with the chart's ServiceAccount, against real controllers.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createKubernetes } from '../../src/kubernetes/client.ts';
import { CHART, helm, valuesWith } from '../support/chart.ts';
import { CONTROL_PLANE_PROGRAMS, startControlPlane } from '../support/control-plane.ts';
import { hasPrograms, waitFor } from '../support/programs.ts';

const canRun = hasPrograms('helm', 'kube-controller-manager', ...CONTROL_PLANE_PROGRAMS);

const PODS = '/api/v1/namespaces/default/pods';
const NODES = '/api/v1/nodes';
const DEPLOYMENTS = '/apis/apps/v1/namespaces/default/deployments';
const BUDGETS = '/apis/policy/v1/namespaces/default/poddisruptionbudgets';
const SLICES = '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices';
const HASH = 'pod-template-hash';
const DETACHED = 'hcloud-pools/detached';
const CONTAINERS = [{ name: 'main', image: 'none' }];
const ACCOUNT_HEADERS = { 'impersonate-user': 'system:serviceaccount:kube-system:hcloud-pools' };

const installChart = ({ kubeconfig }) =>
  helm(['install', 'hcloud-pools', CHART, '--namespace=kube-system'], [valuesWith()], kubeconfig);

describe.runIf(canRun)("the chart's ServiceAccount", () => {
  let controlPlane, request, kubernetes;
  let podCount = 0;

  beforeAll(async () => {
    controlPlane = await startControlPlane({
      controllerManager: [
        'deployment',
        'replicaset',
        'disruption',
        'endpointslice',
        'garbagecollector',
      ],
    });
    ({ request } = controlPlane);
    await installChart(controlPlane);
    const KUBECONFIG = await controlPlane.kubeconfigForServiceAccount(
      'kube-system',
      'hcloud-pools',
    );
    kubernetes = createKubernetes({ KUBECONFIG });

    // The API server loads a new policy within about a second.
    await request('POST', NODES, { metadata: { name: 'node' } });
    await request('POST', PODS, { metadata: { name: 'probe' }, spec: { containers: CONTAINERS } });
    const isDenied = (method, path, body) =>
      request(method, `${path}?dryRun=All`, body, ACCOUNT_HEADERS).then(
        () => false,
        ({ status }) => status === 422,
      );
    await waitFor('the pod policy', () => isDenied('PATCH', `${PODS}/probe`, {}));
    await waitFor('the Node policy', () => isDenied('DELETE', `${NODES}/node`));
  });
  afterAll(() => controlPlane?.stop());

  const listRawPods = async (app) =>
    (await request('GET', `${PODS}?labelSelector=app=${app}`)).items;
  const readPod = async (name) =>
    (await kubernetes.listNodePods('node')).find((pod) => pod.name === name);

  /** Binds the app's pending pod and makes it ready, as the scheduler and the kubelet would. */
  async function startPendingPod(app) {
    const { metadata } = await waitFor('a pending pod', async () =>
      (await listRawPods(app)).find(({ spec }) => !spec.nodeName),
    );
    const path = `${PODS}/${metadata.name}`;
    const binding = { metadata: { name: metadata.name }, target: { kind: 'Node', name: 'node' } };
    await request('POST', `${path}/binding`, binding);
    await request('PATCH', `${path}/status`, {
      status: {
        phase: 'Running',
        podIP: `10.1.0.${++podCount}`,
        conditions: [{ type: 'Ready', status: 'True' }],
      },
    });
    return readPod(metadata.name);
  }

  async function startDeployment(app) {
    const labels = { app };
    const { metadata } = await request('POST', DEPLOYMENTS, {
      metadata: { name: app },
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: CONTAINERS } },
      },
    });
    return { deployment: metadata, pod: await startPendingPod(app) };
  }

  test('tells a preset nodeName from a binding', async () => {
    const spec = { nodeName: 'node', containers: CONTAINERS };
    await request('POST', PODS, { metadata: { name: 'preset' }, spec });
    const { pod } = await startDeployment('bound');
    expect(pod).toMatchObject({ nodeName: 'node', hasPresetNodeName: false, isReady: true });
    expect(await readPod('preset')).toMatchObject({ hasPresetNodeName: true, isReady: false });
  });

  test.each([
    ['min-available', { minAvailable: 1 }],
    ['max-unavailable', { maxUnavailable: 0 }],
  ])('a detached pod serves until its successor is ready, under %s', async (app, limit) => {
    const metadata = { name: app };
    await request('POST', BUDGETS, {
      metadata,
      spec: { ...limit, selector: { matchLabels: { app } } },
    });
    await request('POST', '/api/v1/namespaces/default/services', {
      metadata,
      spec: { selector: { app }, ports: [{ port: 80 }] },
    });
    const waitForHealthyCount = (count) =>
      waitFor(`${count} healthy pods in the budget and the Service`, async () => {
        const { status } = await request('GET', `${BUDGETS}/${app}`);
        const query = `labelSelector=kubernetes.io/service-name=${app}`;
        const { items } = await request('GET', `${SLICES}?${query}`);
        const endpoints = items.flatMap((slice) => slice.endpoints ?? []);
        const readyCount = endpoints.filter(({ conditions }) => conditions.ready).length;
        return status.currentHealthy === count && readyCount === count;
      });
    const { deployment, pod } = await startDeployment(app);
    await waitForHealthyCount(1);

    expect(await kubernetes.detachPod(pod, deployment)).toBeUndefined();
    await waitFor('the successor', async () => (await listRawPods(app)).length === 2);
    await waitForHealthyCount(1);
    expect(await kubernetes.evictPod(pod)).toContain('disruption budget');
    expect((await kubernetes.listDetachedPods()).find(({ uid }) => uid === pod.uid)).toMatchObject({
      controller: undefined,
      detached: { templateHash: pod.labels[HASH], deploymentName: app },
    });

    await startPendingPod(app);
    await waitForHealthyCount(2);
    expect(await kubernetes.evictPod(pod)).toBeUndefined();
    expect((await readPod(pod.name)).deletionDeadline).toBeGreaterThan(Date.now());
  });

  test('a reattached pod is as before, and its pending successor is deleted', async () => {
    const { deployment, pod } = await startDeployment('reattached');
    const [{ metadata: before }] = await listRawPods('reattached');
    await kubernetes.detachPod(pod, deployment);
    await waitFor('the successor', async () => (await listRawPods('reattached')).length === 2);
    expect(await kubernetes.detachPod(await readPod(pod.name), deployment)).toBeUndefined();

    await kubernetes.reattachPod(pod);
    await waitFor('one pod', async () => (await listRawPods('reattached')).length === 1);
    await kubernetes.reattachPod(pod);

    const [{ metadata: after }] = await listRawPods('reattached');
    expect(after.uid).toBe(before.uid);
    expect(after.labels).toEqual(before.labels);
    expect(after.ownerReferences).toEqual(before.ownerReferences);
  });

  test('a detached pod is deleted with its Deployment', async () => {
    const { deployment, pod } = await startDeployment('deleted');
    await kubernetes.detachPod(pod, deployment);
    await waitFor('the release', async () => !(await readPod(pod.name)).controller);
    await request('DELETE', `${DEPLOYMENTS}/deleted`);
    await expect
      .poll(() => readPod(pod.name), { timeout: 60_000 })
      .toMatchObject({
        isTerminating: true,
      });
  });

  test('a write to a pod that is gone, or has another uid, has no effect', async () => {
    const { deployment, pod } = await startDeployment('stale');
    const stalePods = [
      { ...pod, uid: 'another' },
      { ...pod, name: 'gone' },
    ];
    for (const stalePod of stalePods) {
      expect(await kubernetes.detachPod(stalePod, deployment)).toBeUndefined();
      expect(await kubernetes.evictPod(stalePod)).toBeUndefined();
    }
    expect(await readPod(pod.name)).toEqual(pod);

    await kubernetes.detachPod(pod, deployment);
    for (const stalePod of stalePods) await kubernetes.reattachPod(stalePod);
    expect((await readPod(pod.name)).detached).toBeDefined();
  });

  test('the policy denies every other change to a pod', async () => {
    const { deployment, pod } = await startDeployment('guarded');
    const [{ metadata, spec }] = await listRawPods('guarded');
    const path = `${PODS}/${pod.name}?dryRun=All`;
    const labels = { [HASH]: null, [DETACHED]: pod.labels[HASH] };
    const owner = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'a', uid: deployment.uid };
    const detachWith = (fields) => ({ metadata: { labels, ...fields } });
    const deniedPatches = {
      image: { ...detachWith(), spec: { containers: [{ ...spec.containers[0], image: 'other' }] } },
      deadline: { ...detachWith(), spec: { activeDeadlineSeconds: 1 } },
      annotation: detachWith({ annotations: { a: 'b' } }),
      finalizer: detachWith({ finalizers: ['example.com/hold'] }),
      addedLabel: detachWith({ labels: { ...labels, added: 'a' } }),
      changedLabel: detachWith({ labels: { ...labels, app: 'other' } }),
      removedLabel: detachWith({ labels: { ...labels, app: null } }),
      changedHash: detachWith({ labels: { ...labels, [DETACHED]: 'other' } }),
      removedHash: detachWith({ labels: { [HASH]: null } }),
      removedController: detachWith({ ownerReferences: [owner] }),
      addedController: detachWith({ ownerReferences: [{ ...owner, controller: true }] }),
      otherOwnerKind: detachWith({
        ownerReferences: [...metadata.ownerReferences, { ...owner, kind: 'StatefulSet' }],
      }),
      ownerWithoutDetaching: {
        metadata: { ownerReferences: [...metadata.ownerReferences, owner] },
      },
    };
    await request('PATCH', path, detachWith(), ACCOUNT_HEADERS);
    for (const [name, patch] of Object.entries(deniedPatches)) {
      await expect(request('PATCH', path, patch, ACCOUNT_HEADERS), name).rejects.toThrow(
        'denied request: hcloud-pools may',
      );
    }
    // The policy applies to no other user.
    await request('PATCH', path, deniedPatches.image);
  });

  test('deletes only a Node that is annotated as drained, and only that uid', async () => {
    await request('POST', NODES, { metadata: { name: 'rebuilt' } });
    const findNode = async () =>
      (await kubernetes.listNodes()).find(({ name }) => name === 'rebuilt');
    const node = await findNode();
    await expect(kubernetes.deleteNode(node)).rejects.toThrow('annotation hcloud-pools/drain');

    await kubernetes.patchNode(node, { annotations: { 'hcloud-pools/drain': 'prod' } });
    await kubernetes.deleteNode({ ...node, uid: 'another' });
    expect(await findNode()).toBeDefined();
    await kubernetes.deleteNode(node);
    expect(await findNode()).toBeUndefined();
    await kubernetes.deleteNode(node);
  });

  test('watches every kind, and its cache equals a listing', async () => {
    const controller = new AbortController();
    onTestFinished(() => controller.abort());
    const errors = [];
    const listener = { onSync() {}, onError: (error) => errors.push(error) };
    const cache = kubernetes.watchObjects(listener, controller.signal);
    await waitFor('the cache', () => cache.isCurrent || errors.length > 0);

    const { pod } = await startDeployment('watched');
    const isCached = () => cache.read().pods.some(({ uid, isReady }) => uid === pod.uid && isReady);
    await waitFor('the pod', isCached);
    const findWorkload = () => cache.read().workloads.find(({ name }) => name === 'watched');
    await expect
      .poll(findWorkload, { timeout: 30_000 })
      .toMatchObject({ kind: 'Deployment', replicas: 1, maySurge: true, isRollingOut: false });

    const toSets = (objects) =>
      Object.fromEntries(Object.entries(objects).map(([field, items]) => [field, new Set(items)]));
    await expect
      .poll(async () => toSets(await kubernetes.listObjects()))
      .toEqual(toSets(cache.read()));

    await request('PATCH', `${PODS}/${pod.name}/status`, { status: { phase: 'Succeeded' } });
    await waitFor('the finished pod to leave the cache', () => !isCached());
    expect(errors).toEqual([]);
  });
});

test.runIf(canRun)('nothing is granted where admission policies cannot be installed', async () => {
  const controlPlane = await startControlPlane({
    apiServerArgs: [
      '--runtime-config=admissionregistration.k8s.io/v1/validatingadmissionpolicies=false',
      '--disable-admission-plugins=ValidatingAdmissionPolicy',
    ],
  });
  onTestFinished(() => controlPlane.stop());

  await expect(installChart(controlPlane)).rejects.toThrow('ValidatingAdmissionPolicy');
  const query = 'labelSelector=app.kubernetes.io/name=hcloud-pools';
  const path = `/apis/rbac.authorization.k8s.io/v1/clusterrolebindings?${query}`;
  expect((await controlPlane.request('GET', path)).items).toEqual([]);
});
