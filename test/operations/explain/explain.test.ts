import { describe, expect, it } from 'vitest';
import { canGrowPool, createExplainer } from '../../../src/operations/explain/explain.ts';
import { collectFleetFindings } from '../../../src/operations/explain/fleet-findings.ts';
import { readWorkload } from '../../../src/operations/explain/manifest.ts';
import { readNode } from '../../../src/kubernetes/node.ts';
import { PUBLISHED_TYPES } from '../../../src/pools/published-types.ts';
import { MINUTE } from '../../../src/time/clock.ts';
import { startRig } from '../../support/fleet-rig.ts';
import { aPlan, byRequirement } from '../../support/pools.ts';

const withRequests = (requests) => ({ containers: [{ resources: { requests } }] });
const pod = (spec, more = {}) =>
  readWorkload('Pod', { metadata: { name: 'p' }, spec: { ...withRequests({}), ...spec }, ...more });
const affinity = (...terms) => ({
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: terms.map((matchExpressions) => ({ matchExpressions })),
      },
    },
  },
});
const HOSTNAME = 'kubernetes.io/hostname';
const REGION = 'topology.kubernetes.io/region';
const requirePods = (type, topologyKey, app) => ({
  affinity: {
    [type]: {
      requiredDuringSchedulingIgnoredDuringExecution: [
        { topologyKey, labelSelector: { matchLabels: { app } } },
      ],
    },
  },
});
const explain = (workload, pool = {}, facts = {}) =>
  createExplainer({ plan: aPlan([pool]), types: PUBLISHED_TYPES, daemonSets: [], ...facts })(
    workload,
  );
const verdict = (spec, ...rest) => explain(pod(spec), ...rest).pools[0];

const getFleetFacts = ({ fleet }) => ({ fleet: collectFleetFindings(fleet.state, fleet.report()) });

describe('a near miss', () => {
  const pool = { labels: { 'example.com/tier': 'web' }, serverLabels: { team: 'a' } };

  it.each([
    [{ 'example.com/teir': 'web' }, 'no such label. Did you mean example.com/tier=web?'],
    [{ 'exampel.com/tier': 'web' }, 'Did you mean example.com/tier=web?'],
    [{ tier: 'web' }, 'Did you mean example.com/tier=web?'],
    [{ 'example.com/tier': 'db' }, 'requires example.com/tier=db, but it is web here'],
    [{ 'example.com/disk': 'ssd' }, /no such label$/],
    [{ constructor: 'x' }, /no such label$/],
    [{ team: 'a' }, 'Move it from serverLabels to labels'],
    [{ 'kubernetes.io/hostname': 'web-1' }, 'a new node gets a new name'],
  ])('of the selector %j says %s', (nodeSelector, reason) => {
    const { reasons } = verdict({ nodeSelector }, pool);
    expect(reasons).toHaveLength(1);
    expect(reasons[0]).toMatch(reason);
  });

  it('of node affinity is that of the nearest term', () => {
    const exists = (key) => ({ key, operator: 'Exists' });
    expect(verdict(affinity([exists('a'), exists('b')], [exists('c')])).reasons).toEqual([
      'node affinity (the nearest of 2 terms) requires the label c, but there is no such label',
    ]);
  });

  it.each([
    [{ key: 'levle', value: '5' }, 'a toleration has the key levle'],
    [{ key: 'level', value: '6' }, 'its toleration has the value 6'],
    [{ key: 'level' }, 'Add the value, or operator: Exists'],
    [{ key: 'level', value: '5', effect: 'NoExecute' }, 'its toleration is for NoExecute'],
    [{ key: 'level', operator: 'Gt', value: '5' }, 'its toleration has the value Gt 5'],
    [{ key: 'level', operator: 'Gt', value: '4' }, /^$/],
    [{ key: 'level', operator: 'Lt', value: '10' }, /^$/],
  ])('of the toleration %j says %s', (toleration, reason) => {
    const taints = [{ key: 'level', value: '5', effect: 'NoSchedule' }];
    expect(verdict({ tolerations: [toleration] }, { taints }).reasons.join()).toMatch(reason);
  });

  it('of a request says how much less would fit', () => {
    expect(verdict(withRequests({ memory: '3968Mi', cpu: '2.1' })).reasons).toEqual([
      'memory is 200Mi too much: the pod requests 3968Mi, and a node has 3768Mi',
      'cpu is 100m too much: the pod requests 2100m, and a node has 2',
    ]);
    expect(verdict(withRequests({ memory: '3768Mi', cpu: '2' })).verdict).toBe('yes');
  });
});

describe('a pool', () => {
  const arm = { nodeSelector: { 'kubernetes.io/arch': 'arm64' } };

  it('of an unknown type may fit, and is still judged by all else', () => {
    const pool = { serverTypes: ['cx99'] };
    expect(verdict({ ...arm, ...withRequests({ cpu: '40' }) }, pool)).toMatchObject({
      verdict: 'maybe',
      reasons: [
        'the size and architecture of cx99 are not known, and not judged',
        expect.stringMatching(/^warning: serverType "cx99" is not in the built-in table/),
      ],
    });
    expect(verdict(withRequests({ cpu: '64' }), pool)).toMatchObject({
      verdict: 'no',
      reasons: [expect.stringContaining('no known type holds 64 of cpu'), expect.any(String)],
    });
    expect(verdict({ nodeSelector: { a: 'b' } }, pool).verdict).toBe('no');
    expect(verdict(withRequests({ 'nvidia.com/gpu': '1' }), pool).verdict).toBe('no');
    expect(verdict(arm, { ...pool, image: { amd64: 'ubuntu' } }).verdict).toBe('no');
  });

  it('by requirement fits a pod that any matching type holds', () => {
    const pool = byRequirement({ minCores: 16, maxCores: 32 });
    const [fitting, tooLarge] = ['20', '40'].map((cpu) => verdict(withRequests({ cpu }), pool));
    expect([fitting.verdict, tooLarge.verdict]).toEqual(['yes', 'no']);
    expect(fitting.reasons[0]).toBe('ccx53: the pod fits');
    expect(verdict({}, byRequirement({ minCores: 64 })).reasons).toEqual([
      'no server type meets its serverType',
      expect.stringContaining('Nearest: ccx63'),
    ]);
  });

  it('cannot grow without an image for the type, or at max 0', () => {
    const pool = { serverTypes: ['cax11'], image: { amd64: 'ubuntu' }, max: 0 };
    expect(verdict({}, pool).reasons).toEqual(['its max is 0', 'the pool has no image for arm64']);
  });

  it('lists no limit for a pool that the pod does not fit', () => {
    expect(verdict({ nodeSelector: { role: 'db' } }, { max: 0 }).reasons).toEqual([
      expect.stringContaining('nodeSelector requires role=db'),
    ]);
  });

  it('lists no retired type for a pool by requirement', async () => {
    const pool = byRequirement({ cpuType: 'shared' });
    const rig = await startRig([pool]);
    const { offerings } = rig.fleet.state.pools.all()[0].resolved;
    expect(offerings.map(({ serverType }) => serverType)).toContain('cpx21');
    const types = offerings.map(({ hardware }) => hardware);
    expect(verdict({}, pool, { ...getFleetFacts(rig), types })).toMatchObject({
      verdict: 'yes',
      reasons: [],
    });
  });

  const startWithStock = async (pool, stock) => {
    const rig = await startRig([pool]);
    for (const [serverType, location] of stock)
      rig.simulator.project.setStock(serverType, location, { announced: false });
    await rig.idle(20 * MINUTE);
    return rig;
  };

  it("names the offerings that a reason concerns, and follows the leader's conditions", async () => {
    const pool = { serverTypes: ['cx23', 'cax11'], locations: ['fsn1', 'nbg1'] };
    const rig = await startRig([pool]);
    const condition = { pool: 'workers', severity: 'warning', message: 'old' };
    rig.fleet.setConditions('leader', [
      { ...condition, reason: 'SoldOut', groups: ['workers/cax11/fsn1'] },
      { ...condition, reason: 'UserDataMismatch' },
    ]);
    expect(verdict(arm, pool, getFleetFacts(rig))).toMatchObject({
      verdict: 'yes',
      reasons: [
        'cax11/nbg1: the pod fits',
        'cx23: nodeSelector requires kubernetes.io/arch=arm64, but it is amd64 here',
        'cax11/fsn1: sold out',
        'warning: old',
      ],
    });
  });

  it.each([
    ['no', [['cax11', 'fsn1']]],
    [
      'maybe',
      [
        ['cax11', 'fsn1'],
        ['cx23', 'fsn1'],
      ],
    ],
  ])('says %s if Hetzner announces no stock of %j', async (expected, stock) => {
    const pool = { serverTypes: ['cx23', 'cax11'] };
    expect(verdict(arm, pool, getFleetFacts(await startWithStock(pool, stock))).verdict).toBe(
      expected,
    );
  });

  it('cannot grow where it has no free primary IP', async () => {
    const pool = { primaryIPs: 'role=egress' };
    const { verdict: result, reasons } = verdict({}, pool, getFleetFacts(await startRig([pool])));
    expect(result).toBe('no');
    expect(reasons.join()).toMatch(/primary IP/);
  });

  it('loses room only to the DaemonSets that run on it', () => {
    const facts = {
      daemonSets: [pod(withRequests({ cpu: '1' }), { metadata: { name: 'agent' } })],
    };
    const spec = { ...withRequests({ cpu: '1.5' }), tolerations: [{ operator: 'Exists' }] };
    const taints = [{ key: 'a', value: '', effect: 'NoSchedule' }];
    expect(verdict(spec, {}, facts).reasons[0]).toMatch(/500m too much.*DaemonSets take 1$/);
    expect(verdict(spec, { taints }, facts).verdict).toBe('yes');
  });
});

describe('a pod', () => {
  it('grows no pool with a nodeName, unless the scheduler gave it that', () => {
    expect(canGrowPool(explain(pod({ nodeName: 'n' })))).toBe(false);
    const running = explain(pod({ nodeName: 'n' }, { status: { phase: 'Running' } }));
    expect([canGrowPool(running), running.notes[0]]).toEqual([
      true,
      expect.stringMatching(/node n/),
    ]);
  });

  it('grows no pool when a DaemonSet owns it', () => {
    const metadata = { name: 'p', ownerReferences: [{ kind: 'DaemonSet' }] };
    expect(canGrowPool(explain(pod({}, { metadata })))).toBe(false);
  });

  it('is told what else can keep it pending', () => {
    expect(explain(pod({}))).toMatchObject({ notes: [], unjudged: [] });
    const spec = {
      resourceClaims: [{ name: 'gpu' }],
      affinity: requirePods('podAffinity', HOSTNAME, 'db').affinity,
      topologySpreadConstraints: [
        { topologyKey: HOSTNAME, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' },
      ],
      volumes: [{ name: 'tmp', ephemeral: {} }],
      schedulingGates: [{ name: 'queue' }],
      priority: -11,
    };
    expect(explain(pod(spec))).toMatchObject({
      notes: [expect.stringContaining('queue'), expect.stringContaining('-11')],
      unjudged: [
        'inter-pod affinity and anti-affinity',
        'topology spread constraints',
        'the volume p-tmp',
        'resource claims',
      ],
      pools: [{ verdict: 'yes' }],
    });
  });
});

describe('a pod in a cluster', () => {
  const pool = { serverTypes: ['cx23'], locations: ['fsn1', 'nbg1'] };
  const createNode = (name, labels, status = {}) =>
    readNode({
      metadata: { name, labels: { [HOSTNAME]: name, ...labels } },
      spec: { providerID: 'hcloud://1' },
      status,
    });
  const createDbPod = (name, spec, status = undefined) =>
    pod(spec, { metadata: { name, labels: { app: 'db' } }, status });
  const facts = {
    nodes: [createNode('a', { [REGION]: 'fsn1' }), createNode('b', { [REGION]: 'hel1' })],
    objects: { pods: [createDbPod('db-0', { nodeName: 'a' }).pod] },
  };
  const spread = {
    topologyKey: REGION,
    maxSkew: 1,
    whenUnsatisfiable: 'DoNotSchedule',
    labelSelector: { matchLabels: { app: 'db' } },
  };

  it.each([
    [
      requirePods('podAntiAffinity', REGION, 'db'),
      `fsn1: pod anti-affinity excludes the ${REGION} of default/db-0`,
    ],
    [
      requirePods('podAffinity', REGION, 'db'),
      `nbg1: pod affinity requires a pod with app=db in the same ${REGION}`,
    ],
    [
      { topologySpreadConstraints: [spread] },
      `fsn1: topology spread over ${REGION} would have a skew of 2, and maxSkew is 1`,
    ],
  ])('is judged against the other pods: %#', (spec, reason) => {
    expect(explain(createDbPod('db-1', spec), pool, facts)).toMatchObject({
      pools: [{ verdict: 'yes', reasons: [expect.stringContaining('the pod fits'), reason] }],
      unjudged: [],
    });
  });

  it('does not conflict with itself once it runs', () => {
    const spec = { ...requirePods('podAntiAffinity', REGION, 'db'), nodeName: 'a' };
    expect(
      explain(createDbPod('db-0', spec, { phase: 'Running' }), pool, facts).pools[0].reasons,
    ).toEqual([]);
  });

  it("conflicts with a DaemonSet's host port", () => {
    const spec = { hostNetwork: 'true', containers: [{ ports: [{ containerPort: '80' }] }] };
    const daemonSet = readWorkload('DaemonSet', {
      metadata: { name: 'ingress' },
      spec: { template: { spec } },
    });
    expect(verdict(spec, {}, { daemonSets: [daemonSet] }).reasons).toEqual([
      'the host port 80/TCP is used by default/ingress',
    ]);
  });

  it("needs the pool's Nodes to declare the features that it uses", () => {
    const spec = { containers: [{ restartPolicyRules: [{ action: 'RestartAllContainers' }] }] };
    const labels = { 'hcloud/node-group': 'workers', 'node.kubernetes.io/instance-type': 'cx33' };
    const capacity = { cpu: '4', memory: '7Gi', pods: '110' };
    const getReasons = (declaredFeatures) =>
      verdict(
        spec,
        {},
        { nodes: [createNode('a', labels, { declaredFeatures, capacity, allocatable: capacity })] },
      ).reasons;
    expect(getReasons(['RestartAllContainersOnContainerExits'])).toEqual([]);
    expect(getReasons([])).toEqual([
      'the pod requires the feature RestartAllContainersOnContainerExits, which the node does not declare',
    ]);
  });

  it('requests nothing by a limit on pids or swap', () => {
    const resources = { limits: { pids: '1024', swap: '1Gi' } };
    expect(verdict({ resources, containers: [{ resources }] })).toMatchObject({
      verdict: 'yes',
      reasons: [],
    });
  });
});

it('a pod that fits only an offering which a quota has closed has no pool', async () => {
  const pool = { serverTypes: ['cx23', 'ccx23'] };
  const rig = await startRig([pool]);
  rig.simulator.servers.dedicatedCoreQuota = 0;
  await rig.call('increase', 'workers/ccx23/fsn1', 1);
  await rig.idle(MINUTE);
  const facts = getFleetFacts(rig);
  expect(verdict(withRequests({ cpu: '1' }), pool, facts).verdict).toBe('yes');
  const large = verdict(withRequests({ cpu: '3' }), pool, facts);
  expect(large.verdict).toBe('no');
  expect(large.reasons).toContain('ccx23: paused for QuotaExceeded');
});

describe('a live verdict follows what the autoscaler can ask for', () => {
  const live = (rig, pool) => verdict({}, pool, getFleetFacts(rig));

  it('a replacement does not count toward max', async () => {
    const pool = { min: 2, max: 3, replace: { when: ['outdated'] } };
    const rig = await startRig([pool], { uid: 'this', nodeSync: true });
    await rig.run(3 * MINUTE);
    await rig.edit([{ ...pool, userData: Buffer.from('#cloud-config\nruncmd: [anew]\n') }]);
    await rig.run(MINUTE / 2);
    expect([rig.ours().length, live(rig, pool).verdict]).toEqual([3, 'yes']);
    await rig.call('increase', 'workers', 1);
    expect(live(rig, pool).verdict).toBe('no');
  });

  it('a server that cannot be deleted keeps its place', async () => {
    const rig = await startRig([{ max: 1 }], { uid: 'this', nodeSync: true });
    const [{ id, name }] = await rig.grow('workers', 1);
    rig.simulator.servers.update(id, { locked: true });
    await rig.call('deleteNodes', 'workers', [{ name, providerID: `hcloud://${id}` }]);
    expect(live(rig, { max: 1 }).reasons).toEqual([
      expect.stringMatching(/^the pool has 1 servers?, and its max is 1$/),
    ]);
  });

  it('a wait for booting servers is a doubt', async () => {
    const rig = await startRig([{ max: 5 }], { uid: 'this', nodeSync: true });
    rig.demand.workers = 1;
    await rig.run(MINUTE / 3);
    rig.restartAutoscaler();
    await rig.run(MINUTE / 6);
    expect(live(rig, { max: 5 })).toMatchObject({
      verdict: 'maybe',
      reasons: [expect.stringContaining('until its booting servers have joined')],
    });
  });

  it("so is the autoscaler's own backoff", async () => {
    const rig = await startRig([{ max: 5 }], { uid: 'this', nodeSync: true });
    rig.simulator.project.setStock('cx23', 'fsn1', { announced: true, remaining: 0 });
    rig.demand.workers = 1;
    await rig.run(MINUTE);
    rig.demand.workers = 0;
    await rig.run(4 * MINUTE);
    expect(live(rig, { max: 5 })).toMatchObject({
      verdict: 'maybe',
      reasons: [expect.stringContaining('the autoscaler backs off from that group')],
    });
  });
});
