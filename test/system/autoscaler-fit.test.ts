import { expect } from 'vitest';
import { KNOWN_STARTUP_TAINT_KEYS } from '../../src/pools/taints.ts';
import { it } from '../support/autoscaler-test.ts';
import { waitFor } from '../support/programs.ts';
import { filledTo, kubeHetznerWith } from '../userdata/shapes.ts';

/** Waits until the autoscaler has weighed the pod and found no group for it. */
const waitForRefusal = ({ request }, pod) =>
  waitFor('the autoscaler to turn the pod down', async () => {
    const selector = `reason=NotTriggerScaleUp,involvedObject.name=${pod.metadata.name}`;
    return (await request('GET', `/api/v1/events?fieldSelector=${selector}`)).items.length > 0;
  });

async function addVolume({ request }, name, location) {
  const storage = { storage: '10Gi' };
  const shared = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
  const inLocation = { key: 'csi.hetzner.cloud/location', operator: 'In', values: [location] };
  await request('POST', '/api/v1/persistentvolumes', {
    metadata: { name },
    spec: {
      ...shared,
      capacity: storage,
      csi: { driver: 'csi.hetzner.cloud', volumeHandle: '1' },
      claimRef: { namespace: 'default', name },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [inLocation] }] } },
    },
  });
  await request('POST', '/api/v1/namespaces/default/persistentvolumeclaims', {
    metadata: { name, annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } },
    spec: { ...shared, volumeName: name, resources: { requests: storage } },
  });
  return { name, persistentVolumeClaim: { claimName: name } };
}

it("grows only the location that a pod's volume is in", async ({ cluster }) => {
  const volume = await addVolume(cluster, 'data', 'nbg1');
  const { autoscaler } = await cluster.scale({
    a: { location: 'fsn1' },
    b: { location: ['hel1', 'NBG1'] },
  });

  await cluster.addPods(1, { volumes: [volume] });
  await cluster.waitUntilScheduled();
  await autoscaler.waitForLoops(3);

  expect(cluster.bought()).toEqual({ 'b cx23 nbg1': 1 });
});

it('fits 10Gi of ephemeral storage on an 80 GB type, and not 79Gi', async ({ cluster }) => {
  await cluster.scale({ workers: { serverType: 'cx33' } });

  const [tooLarge] = await cluster.addPods(1, { requests: { 'ephemeral-storage': '79Gi' } });
  await waitForRefusal(cluster, tooLarge);
  expect(cluster.bought()).toEqual({});

  await cluster.deletePods();
  await cluster.addPods(1, { requests: { 'ephemeral-storage': '10Gi' } });
  await cluster.waitUntilScheduled();
  expect(cluster.bought()).toEqual({ 'workers cx33 fsn1': 1 });
});

it('buys no 4 GB server for a pod of 3900Mi, and one for a pod of 3600Mi', async ({ cluster }) => {
  await cluster.scale({ workers: {} });

  const [tooLarge] = await cluster.addPods(1, { requests: { memory: '3900Mi' } });
  await waitForRefusal(cluster, tooLarge);
  expect(cluster.bought()).toEqual({});

  await cluster.deletePods();
  await cluster.addPods(1, { requests: { memory: '3600Mi' } });
  await cluster.waitUntilScheduled();
  expect(cluster.bought()).toEqual({ 'workers cx23 fsn1': 1 });
});

it("buys one round at most for pods that the user's own reservations leave no room for", async ({
  cluster,
}) => {
  cluster.nodes.ownSettings = { kubeReserved: { memory: '600Mi' } };
  const pods = await cluster.addPods(2, { requests: { memory: '3500Mi' } });
  const { autoscaler } = await cluster.scale({ workers: {} });

  await waitFor('the first round', async () => (await cluster.listNodes()).length >= 2);
  await Promise.all(pods.map((pod) => waitForRefusal(cluster, pod)));
  await autoscaler.waitForLoops(5);

  expect(cluster.bought()).toEqual({ 'workers cx23 fsn1': 2 });
});

it('picks the cheapest among offerings of one size with --expander=price', async ({ cluster }) => {
  await cluster.scale({ intel: { serverType: ['cpx22', 'cx23'] }, arm: { serverType: 'cax11' } }, [
    '--expander=price',
  ]);

  await cluster.addPods(1);
  await cluster.waitUntilScheduled();
  expect(cluster.bought()).toEqual({ 'intel cx23 fsn1': 1 });

  cluster.simulator.project.setStock('cx23', 'fsn1', { remaining: 0 });
  await cluster.addPods(1);
  await cluster.waitUntilScheduled();
  expect(cluster.bought()).toEqual({ 'intel cx23 fsn1': 1, 'arm cax11 fsn1': 1 });
});

it('buys nothing for a pod that the reservations in a Talos config leave no room for', async ({
  cluster,
}) => {
  const userData = 'machine: {kubelet: {extraConfig: {kubeReserved: {cpu: 500m, memory: 1Gi}}}}';
  await cluster.scale({ workers: { bootstrap: 'talos', userData } });

  const [tooLarge] = await cluster.addPods(1, { requests: { cpu: '1600m' } });
  await waitForRefusal(cluster, tooLarge);
  expect(cluster.bought()).toEqual({});
});

const CILIUM = { key: 'node.cilium.io/agent-not-ready', effect: 'NoExecute' };

it.for([
  ['the pool declares', { taints: [CILIUM] }, []],
  ['the user-data sets', {}, [CILIUM]],
])(
  'buys one server for one pod, with a startup taint that %s',
  async ([, pool, own], { cluster }) => {
    cluster.nodes.ownTaints = own;
    const flags = KNOWN_STARTUP_TAINT_KEYS.map((key) => `--startup-taint=${key}`);
    const { autoscaler } = await cluster.scale({ workers: pool }, flags);

    await cluster.addPods(1);
    const { metadata } = await waitFor("a Ready Node with only Cilium's taint", async () =>
      (await cluster.listNodes()).find(({ spec }) =>
        spec.taints.every(({ key }) => key === CILIUM.key),
      ),
    );
    await autoscaler.waitForLoops(8);
    await cluster.request('PATCH', `/api/v1/nodes/${metadata.name}`, { spec: { taints: null } });
    await cluster.waitUntilScheduled();
    await autoscaler.waitForLoops(3);

    expect(cluster.bought()).toEqual({ 'workers cx23 fsn1': 1 });
    expect((await cluster.listNodes())[0].spec.taints).toBeUndefined();
  },
);

it('lands a pod on a labelled pool whose user-data is sent alone, and names its Nodes', async ({
  cluster,
}) => {
  cluster.nodes.nodeName = ({ name }) => `${name}.example.com`;
  // Such a Node is labelled between getting its providerID and becoming Ready: a tenth of the boot.
  cluster.nodes.bootTime = 10_000;
  const taint = { key: 'db', value: 'only', effect: 'NoExecute' };
  const userData = filledTo(32_768, kubeHetznerWith);
  const { autoscaler } = await cluster.scale({
    db: { bootstrap: 'k3s', userData, labels: { tier: 'db' }, taints: [taint] },
  });

  const [pod] = await cluster.addPods(1, { nodeSelector: { tier: 'db' }, tolerations: [taint] });
  await cluster.waitUntilScheduled();
  await autoscaler.waitForLoops(3);

  expect((await cluster.nodeOf(pod)).spec.taints).toEqual([taint]);
  expect(cluster.simulator.servers.ledger().map((server) => server.userData)).toEqual([userData]);
});
