import pLimit from 'p-limit';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { canGrowPool, createExplainer } from '../../src/operations/explain/explain.ts';
import { readManifest } from '../../src/operations/explain/manifest.ts';
import { formatResources } from '../../src/pools/capacity.ts';
import { PUBLISHED_TYPES } from '../../src/pools/published-types.ts';
import { templateOf } from '../../src/pools/template.ts';
import { readClaimInfo, readVolumeInfo } from '../../src/scheduling/storage.ts';
import { createRandom } from '../simulation/random.ts';
import { CONTROL_PLANE_PROGRAMS, startControlPlane } from '../support/control-plane.ts';
import { labelsOf, startOperator } from '../support/operator.ts';
import { aPlan } from '../support/pools.ts';
import { hasPrograms, waitFor } from '../support/programs.ts';
import { LOCATIONS, OVERHEAD, randomPodSpec, randomPool } from '../support/random-pods.ts';

const PAIRS = 1200;
const SEED = Number(process.env.SEED ?? 1);
const DEFAULT = '/api/v1/namespaces/default';
const LOCATION = 'csi.hetzner.cloud/location';

describe.runIf(hasPrograms(...CONTROL_PLANE_PROGRAMS, 'kube-scheduler'))('explain', () => {
  let plane;
  const post = (path, body) => plane.request('POST', path, body);
  const claim = (name, spec, annotations = {}) =>
    post(`${DEFAULT}/persistentvolumeclaims`, {
      metadata: { name, annotations },
      spec: { accessModes: ['ReadWriteMany'], resources: { requests: { storage: 1 } }, ...spec },
    });

  beforeAll(async () => {
    plane = await startControlPlane({
      scheduler: true,
      apiServerArgs: ['--disable-admission-plugins=TaintNodesByCondition'],
    });
    for (const name of LOCATIONS) {
      const matchExpressions = [{ key: LOCATION, operator: 'In', values: [name] }];
      await post('/api/v1/persistentvolumes', {
        metadata: { name },
        spec: {
          accessModes: ['ReadWriteMany'],
          capacity: { storage: 1 },
          csi: { driver: 'csi.hetzner.cloud', volumeHandle: name },
          nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } },
        },
      });
      await claim(name, { volumeName: name }, { 'pv.kubernetes.io/bind-completed': 'yes' });
    }
  });
  afterAll(() => plane?.stop());

  describe('of a live pod', () => {
    const podSpec = (memory, more = {}) => ({
      containers: [{ name: 'app', image: 'app', resources: { requests: { memory } } }],
      ...more,
    });
    /** The scheduler leaves it alone. */
    const pending = (name, memory, ...claims) =>
      post(`${DEFAULT}/pods`, {
        metadata: { name },
        spec: podSpec(memory, {
          schedulerName: 'none',
          volumes: claims.map((claimName) => ({
            name: claimName,
            persistentVolumeClaim: { claimName },
          })),
        }),
      });
    const start = (pools, env = {}) =>
      startOperator(pools, { KUBECONFIG: plane.kubeconfig, ...env });

    it("adds DaemonSets, the volume's location, max, stock and conditions", async () => {
      const labels = { app: 'logs' };
      const nodeSelector = { 'hcloud/node-group': 'logged' };
      await post('/apis/apps/v1/namespaces/kube-system/daemonsets', {
        metadata: { name: 'logs' },
        spec: {
          selector: { matchLabels: labels },
          template: { metadata: { labels }, spec: podSpec('1Gi', { nodeSelector }) },
        },
      });
      await pending('db', '3Gi', 'fsn1');
      const { run, servers, project, writes } = await start({
        open: { location: ['fsn1', 'nbg1'] },
        logged: {},
        full: { max: 1 },
        broken: { network: 'k8' },
        scarce: { serverType: 'cpx22' },
      });
      servers.add({ name: 'only', labels: labelsOf('full') });
      project.setStock('cpx22', 'fsn1', { announced: false });

      const { code, stdout, stderr } = await run('explain', 'pod/db');
      expect([code, stderr]).toEqual([0, '']);
      expect(stdout).toContain('Pod default/db can grow 1 of 5 pools.');
      expect(stdout).toMatch(/open +yes +fsn1: the pod fits/);
      expect(stdout).toContain(
        `nbg1: the volume fsn1 requires ${LOCATION}=fsn1, but it is nbg1 here`,
      );
      expect(stdout).toMatch(/logged +no +memory is 428Mi too much.*DaemonSets take 1Gi/);
      expect(stdout).toMatch(/full +no +the pool has 1 servers?, and its max is 1/);
      expect(stdout).toMatch(/broken +no +network "k8" does not exist/);
      expect(stdout).toMatch(/scarce +maybe +Hetzner announces no stock/);
      expect(writes()).toEqual([]);
    });

    it('follows a claim that has no volume yet, and fails for one that blocks the pod', async () => {
      const storageClass = (name, more) =>
        post('/apis/storage.k8s.io/v1/storageclasses', {
          metadata: { name },
          provisioner: 'csi.hetzner.cloud',
          ...more,
        });
      await storageClass('at-once', {});
      await storageClass('finland', {
        volumeBindingMode: 'WaitForFirstConsumer',
        allowedTopologies: [{ matchLabelExpressions: [{ key: LOCATION, values: ['hel1'] }] }],
      });
      for (const name of ['at-once', 'finland', 'typo']) {
        await claim(name, { storageClassName: name });
      }
      await pending('claims', '1Gi', 'absent', 'at-once', 'finland', 'typo');
      const { run } = await start({ de: {}, fi: { location: 'hel1' } });

      const { code, stdout, stderr } = await run('explain', 'claims', '-n', 'default');
      expect([code, stderr]).toEqual([1, 'No pool for Pod default/claims.\n']);
      expect(stdout).toContain('the claim default/absent does not exist');
      expect(stdout).toContain('the claim default/at-once still waits for a volume');
      expect(stdout).toContain('names the StorageClass typo, which does not exist');
      expect(stdout).toMatch(/fi +yes\n +de +no +the StorageClass finland requires/);
    });

    it("believes the pool's real Nodes when they reserve more", async () => {
      const capacity = { cpu: '2', memory: '3800Mi', pods: '110' };
      await post('/api/v1/nodes', {
        metadata: {
          name: 'lean-1',
          labels: { 'hcloud/node-group': 'lean', 'node.kubernetes.io/instance-type': 'cx23' },
        },
        spec: { providerID: 'hcloud://1' },
        status: { capacity, allocatable: { ...capacity, memory: '2Gi' } },
      });
      await pending('big', '3Gi');
      const { stdout } = await (await start({ lean: {} })).run('explain', 'big');
      expect(stdout).toMatch(/lean +no +memory is 1Gi too much/);
    });

    it("judges anti-affinity against the cluster's other pods", async () => {
      const topologyKey = 'topology.kubernetes.io/region';
      const labels = { app: 'quorum' };
      const term = { topologyKey, labelSelector: { matchLabels: labels } };
      const affinity = {
        podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] },
      };
      await post('/api/v1/nodes', {
        metadata: { name: 'fsn1-1', labels: { [topologyKey]: 'fsn1' } },
      });
      await post(`${DEFAULT}/pods`, {
        metadata: { name: 'quorum-0', labels },
        spec: podSpec('1Gi', { nodeName: 'fsn1-1' }),
      });
      await post(`${DEFAULT}/pods`, {
        metadata: { name: 'quorum-1', labels },
        spec: podSpec('1Gi', { affinity }),
      });
      const { run } = await start({ de: {}, fi: { location: 'hel1' } });

      const { workloads, unjudged } = JSON.parse(
        (await run('explain', 'quorum-1', '--json')).stdout,
      );
      expect(unjudged).toEqual([]);
      expect(workloads[0].pools).toEqual([
        { pool: 'fi', verdict: 'yes', reasons: [] },
        {
          pool: 'de',
          verdict: 'no',
          reasons: [`pod anti-affinity excludes the ${topologyKey} of default/quorum-0`],
        },
      ]);
    });

    it('says what it cannot judge without rights or a token, and needs only the pod', async () => {
      const rbac = '/apis/rbac.authorization.k8s.io/v1/namespaces/default';
      const metadata = { name: 'developer' };
      const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }];
      await post(`${rbac}/roles`, { metadata, rules });
      await post(`${rbac}/rolebindings`, {
        metadata,
        roleRef: { kind: 'Role', ...metadata },
        subjects: [{ kind: 'User', ...metadata }],
      });
      await pending('mine', '1Gi', 'hel1');
      const env = { KUBECONFIG: plane.kubeconfigFor('developer'), HCLOUD_TOKEN: '' };
      const { run } = await start({ web: {} }, env);

      const { code, stdout } = await run('explain', 'mine');
      expect(code).toBe(0);
      expect(stdout).toMatch(/not judged: the claim default\/hel1 \(.*403/);
      expect(stdout).toMatch(/not judged: DaemonSets' share \(.*403/);
      expect(stdout).toMatch(/not judged: the pools' size.*No Hetzner token/);
      const refused = await start({ web: {} }, { HCLOUD_TOKEN: 'refused' });
      expect(await refused.run('explain', 'mine')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('Hetzner refused the token'),
      });
      expect(await run('explain', 'gone')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('No pod gone in namespace default'),
      });
    });
  });

  it(`agrees with kube-scheduler on ${PAIRS} random pairs of pod and pool`, async () => {
    await post('/apis/node.k8s.io/v1/runtimeclasses', {
      metadata: { name: 'sandbox' },
      handler: 'sandbox',
      overhead: { podFixed: OVERHEAD },
    });
    const random = createRandom(SEED);
    const pairs = Array.from({ length: PAIRS }, (_, index) => {
      const name = `pair-${index}`;
      const plan = aPlan([randomPool(random, name)]);
      const [{ pool, description }] = plan.pools;
      const hardware = PUBLISHED_TYPES.find((type) => type.name === pool.serverTypes[0]);
      const template = templateOf(description, hardware, pool.locations[0]);
      const spec = randomPodSpec(random, template);
      // Each pod may only go to the Node of its own pair.
      spec.nodeSelector['hcloud/node-group'] = name;
      const metadata = { name, namespace: 'default', labels: { random: 'yes' } };
      return { name, plan, template, pod: { apiVersion: 'v1', kind: 'Pod', metadata, spec } };
    });
    const limit = pLimit(8);
    await limit.map(pairs, ({ template: { name, labels, taints, capacity, allocatable } }) =>
      post('/api/v1/nodes', {
        metadata: { name, labels },
        spec: { taints },
        status: { capacity: formatResources(capacity), allocatable: formatResources(allocatable) },
      }),
    );
    await limit.map(pairs, ({ pod }) => post(`${DEFAULT}/pods`, pod));
    const decided = await waitFor(
      "the scheduler's verdicts",
      async () => {
        const { items } = await plane.request('GET', `${DEFAULT}/pods?labelSelector=random`);
        const isDecided = ({ spec, status }) =>
          spec.nodeName || status.conditions?.[0].reason === 'Unschedulable';
        return items.every(isDecided) && new Map(items.map((pod) => [pod.metadata.name, pod]));
      },
      { interval: 3000, timeout: 240_000 },
    );

    const listItems = async (path) => (await plane.request('GET', path)).items;
    const objects = {
      claims: (await listItems(`${DEFAULT}/persistentvolumeclaims`)).map(readClaimInfo),
      volumes: (await listItems('/api/v1/persistentvolumes')).map(readVolumeInfo),
    };
    const checkedClaimKeys = new Set(objects.claims.map(({ key }) => key));
    const disagreements = [];
    const soleReasons = [];
    for (const { name, plan, pod } of pairs) {
      const admitted = decided.get(name);
      const explain = createExplainer({
        plan,
        types: PUBLISHED_TYPES,
        daemonSets: [],
        objects,
        checkedClaimKeys,
      });
      // As its author wrote it, and as the API server has completed it.
      const { workloads } = readManifest(
        `${stringify(pod)}---\n${JSON.stringify({ kind: 'Pod', ...admitted })}`,
        name,
      );
      const explanations = workloads.map(explain);
      const { reasons } = explanations[0].pools[0];
      if (explanations.some((each) => canGrowPool(each) !== Boolean(admitted.spec.nodeName))) {
        disagreements.push(stringify({ pod, reasons, scheduler: admitted.status.conditions }));
      }
      if (reasons.length === 1) soleReasons.push(reasons[0]);
    }
    expect(disagreements.slice(0, 3)).toEqual([]);

    const scheduled = [...decided.values()].filter(({ spec }) => spec.nodeName).length;
    expect(scheduled).toBeGreaterThan(PAIRS / 5);
    const kinds = ['nodeSelector', 'node affinity', 'the taint', 'the volume', 'cpu', 'memory'];
    for (const kind of kinds) {
      const decidedAlone = soleReasons.filter((reason) => reason.startsWith(kind));
      expect(decidedAlone.length, kind).toBeGreaterThan(15);
    }
  });
});
