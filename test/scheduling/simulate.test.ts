// The filters themselves are compared with kube-scheduler in test/system/scheduling.test.ts.
import { describe, expect, it } from 'vitest';
import { describeFailure } from '../../src/scheduling/failure.ts';
import { createSuccessor, readPodInfo } from '../../src/scheduling/pod-info.ts';
import {
  checkFit,
  findViolatedPreferences,
  schedulePendingPods,
  simulateScheduling,
} from '../../src/scheduling/simulate.ts';
import { createSharedObjects } from '../support/random-cluster.ts';
import { createSnapshot } from '../support/snapshot.ts';

const HOSTNAME = 'kubernetes.io/hostname';
const LOCATION = 'csi.hetzner.cloud/location';
const labelSelector = { matchLabels: { app: 'web' } };

const createNode = (name, { cpu = '2', location = 'fsn1', ...status } = {}) => ({
  metadata: { name, labels: { [HOSTNAME]: name, [LOCATION]: location } },
  status: { allocatable: { cpu, memory: '8Gi', pods: '110' }, ...status },
});
const createPod = (name, { cpu = '0', metadata = {}, status = {}, ...spec } = {}) => ({
  metadata: { name, namespace: 'alpha', labels: { app: 'web' }, ...metadata },
  spec: { containers: [{ name: 'app', resources: { requests: { cpu } } }], ...spec },
  status,
});
const readPod = (name, fields) => readPodInfo(createPod(name, fields));
const createCluster = (nodes, pods = [], objects = {}) =>
  createSnapshot({ ...createSharedObjects(), nodes, pods, ...objects });
const useClaim = (claimName) => ({
  volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }],
});
const toNames = (placements) =>
  Object.fromEntries([...placements].map(([pod, nodeName]) => [pod.name, nodeName]));
const listFailures = (snapshot, pod, nodeName = 'a') =>
  checkFit(snapshot, pod, nodeName).map(describeFailure);

describe('checkFit', () => {
  it.each([
    [{ resourceClaims: [{ name: 'gpu' }] }, 'resource claims'],
    [{ schedulerName: 'volcano' }, 'the scheduler volcano'],
    [{ schedulingGroup: { podGroupName: 'job' } }, 'gang scheduling'],
    [{ volumes: [{ name: 'disk', iscsi: {} }] }, 'an inline iscsi volume'],
    [{ schedulingGates: [{ name: 'queue' }] }, 'scheduling gates: queue'],
    [{ nodeName: 'b' }, 'nodeName binds the pod to b'],
  ])('rejects %j and names the cause', (spec, cause) => {
    expect(listFailures(createCluster([createNode('a')]), readPod('p', spec))).toEqual([
      expect.stringContaining(cause),
    ]);
  });

  it.each([
    [
      'RestartAllContainersOnContainerExits',
      { initContainers: [{ restartPolicyRules: [{ action: 'RestartAllContainers' }] }] },
    ],
    ['UserNamespacesHostNetworkSupport', { hostNetwork: true, hostUsers: false }],
    [
      'VolumeBindMountOptions',
      { containers: [{ volumeMounts: [{ bindMountOptions: ['noexec'] }] }] },
    ],
  ])('requires the declared feature %s', (feature, spec) => {
    const snapshot = createCluster([
      createNode('a'),
      createNode('b', { declaredFeatures: [feature] }),
    ]);
    expect(checkFit(snapshot, readPod('p', spec), 'a')).toEqual([
      { kind: 'declared-feature', feature },
    ]);
    expect(checkFit(snapshot, readPod('p', spec), 'b')).toEqual([]);
  });

  it('counts the allocated CPU of a pod that is being resized down', () => {
    const status = { containerStatuses: [{ name: 'app', allocatedResources: { cpu: '1500m' } }] };
    const snapshot = createCluster(
      [createNode('a')],
      [createPod('old', { cpu: '100m', nodeName: 'a', status })],
    );
    expect(listFailures(snapshot, readPod('p', { cpu: '1' }))).toEqual([
      'insufficient cpu: the pod requests 1, and 500m is free',
    ]);
  });

  it('does not count a pod against itself, but counts it against its successor', () => {
    const raw = createPod('p', { nodeName: 'a', ...useClaim('exclusive-0') });
    const snapshot = createCluster([createNode('a')], [raw]);
    expect(listFailures(snapshot, readPodInfo(raw))).toEqual([]);
    expect(listFailures(snapshot, createSuccessor(readPodInfo(raw)))).toEqual([
      'the claim alpha/exclusive-0 is ReadWriteOncePod, and used by alpha/p',
    ]);
  });

  it('counts a nominated pod for a spread constraint with an empty selector', () => {
    const constraint = {
      topologyKey: HOSTNAME,
      maxSkew: 1,
      whenUnsatisfiable: 'DoNotSchedule',
      labelSelector: {},
    };
    const pods = [
      createPod('nominated', { status: { nominatedNodeName: 'a' } }),
      createPod('bound', { nodeName: 'b' }),
    ];
    const snapshot = createCluster([createNode('a'), createNode('b'), createNode('c')], pods);
    const pod = readPod('p', { topologySpreadConstraints: [constraint] });
    expect(checkFit(snapshot, pod, 'a')).toMatchObject([{ kind: 'topology-spread', skew: 2 }]);
    expect(checkFit(snapshot, pod, 'b')).toEqual([]);
  });

  it.each([
    ['waiting', []],
    ['immediate', [expect.stringContaining('the volume fsn1 requires')]],
  ])("predicts a successor's ephemeral volume of the class %s", (storageClassName, expected) => {
    const ephemeral = { volumeClaimTemplate: { spec: { storageClassName } } };
    const pod = readPod('p', { volumes: [{ name: 'tmp', ephemeral }] });
    const claim = {
      metadata: {
        name: 'p-tmp',
        namespace: 'alpha',
        ownerReferences: [{ kind: 'Pod', controller: true }],
      },
      spec: { storageClassName, volumeName: 'fsn1' },
    };
    const snapshot = createCluster([createNode('a', { location: 'hel1' })], [], {
      persistentvolumeclaims: [claim],
    });
    expect(checkFit(snapshot, pod, 'a')).toMatchObject([{ kind: 'volume-topology' }]);
    expect(listFailures(snapshot, createSuccessor(pod))).toEqual(expected);
  });
});

describe('simulateScheduling', () => {
  const createNodes = () => [createNode('a'), createNode('b', { cpu: '16' })];

  it('prefers the least allocated Node', () => {
    const { placements } = simulateScheduling(createCluster(createNodes()), [
      readPod('p', { cpu: '1' }),
    ]);
    expect(toNames(placements)).toEqual({ p: 'b' });
  });

  it('spreads the replicas of a ReplicaSet by default', () => {
    const placeThirdPod = (metadata) => {
      const pods = ['p', 'q'].map((name) => createPod(name, { nodeName: 'b', metadata }));
      return toNames(
        simulateScheduling(createCluster(createNodes(), pods), [
          readPod('r', { cpu: '500m', metadata }),
        ]).placements,
      ).r;
    };
    const ownerReferences = [{ kind: 'ReplicaSet', controller: true }];
    expect({ bare: placeThirdPod({}), replica: placeThirdPod({ ownerReferences }) }).toEqual({
      bare: 'b',
      replica: 'a',
    });
  });

  it('keeps the users of an unbound claim on one Node', () => {
    const pods = [
      readPod('p', { ...useClaim('waiting'), nodeSelector: { [HOSTNAME]: 'a' } }),
      readPod('q', useClaim('waiting')),
    ];
    expect(toNames(simulateScheduling(createCluster(createNodes()), pods).placements)).toEqual({
      p: 'a',
      q: 'a',
    });
  });
});

describe('schedulePendingPods', () => {
  it('goes by priority and then age, and continues after addNode', () => {
    const createPending = (name, priority, creationTimestamp) =>
      createPod(name, { cpu: '2', priority, metadata: { creationTimestamp } });
    const snapshot = createCluster(
      [createNode('a')],
      [
        createPending('new', 0, '2026-01-02'),
        createPending('old', 0, new Date('2026-01-01')),
        createPending('urgent', 1, '2026-01-03'),
      ],
    );
    expect(toNames(schedulePendingPods(snapshot))).toEqual({ urgent: 'a' });
    snapshot.addNode({ ...snapshot.getNode('a').node, name: 'b' });
    expect(toNames(schedulePendingPods(snapshot))).toEqual({ old: 'b' });
    expect(snapshot.pendingPods.map(({ name }) => name)).toEqual(['new']);
  });

  it('reserves capacity for nominated, volume-reserved and unsupported pods, but not for gated ones', () => {
    const pods = [
      createPod('nominated', { cpu: '2', status: { nominatedNodeName: 'node-1' } }),
      createPod('reserved', { cpu: '1', ...useClaim('selected') }),
      createPod('unsupported', { schedulerName: 'volcano' }),
      createPod('gated', { schedulingGates: [{ name: 'queue' }] }),
      createPod('terminating', { metadata: { deletionTimestamp: '2026-01-01' } }),
    ];
    expect(
      toNames(schedulePendingPods(createCluster([createNode('a'), createNode('node-1')], pods))),
    ).toEqual({
      nominated: 'node-1',
      reserved: 'node-1',
      unsupported: 'a',
    });
  });
});

it('findViolatedPreferences names the soft constraints that do not hold on a Node', () => {
  const podAffinityTerm = { topologyKey: HOSTNAME, labelSelector };
  const spec = {
    affinity: {
      podAntiAffinity: {
        preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, podAffinityTerm }],
      },
    },
    topologySpreadConstraints: [
      { ...podAffinityTerm, maxSkew: 1, whenUnsatisfiable: 'ScheduleAnyway' },
    ],
  };
  const pods = ['a', 'b'].map((nodeName) => createPod(`on-${nodeName}`, { ...spec, nodeName }));
  const snapshot = createCluster([createNode('a'), createNode('b')], pods);
  expect(findViolatedPreferences(snapshot, readPodInfo(pods[0]), 'a')).toEqual([]);
  expect(findViolatedPreferences(snapshot, readPodInfo(pods[0]), 'b')).toEqual([
    'podAntiAffinity[0]',
    'topologySpread[0]',
  ]);
});
