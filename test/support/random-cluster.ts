// Seeded API objects that mix the constraints of every scheduler filter.
import { LOCATIONS } from './random-pods.ts';

const HOSTNAME = 'kubernetes.io/hostname';
const ZONE = 'topology.kubernetes.io/zone';
const CSI_LOCATION = 'csi.hetzner.cloud/location';
const RACK = 'example.com/rack';
const DRIVER = 'csi.hetzner.cloud';
const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';
const APPS = ['api', 'cache', 'db', 'queue', 'web'];
const NAMESPACE_TEAMS = { alpha: 'a', beta: 'a', gamma: 'b' };
const PRIORITIES = { low: 0, medium: 10, high: 20 };
const TAINTS = [
  { key: 'dedicated', value: 'db', effect: 'NoSchedule' },
  { key: 'dedicated', value: 'web', effect: 'NoExecute' },
  { key: 'spot', effect: 'PreferNoSchedule' },
];

export const NODE_NAMES = Array.from({ length: 10 }, (_, index) => `node-${index}`);
/** The namespace that has the claims. */
const STORAGE_NAMESPACE = 'alpha';
const BULK_CLAIMS = Array.from({ length: 18 }, (_, index) => `bulk-${index}`);
const BOUND_CLAIMS = [...LOCATIONS, 'exclusive-0', 'exclusive-1', 'zonal', 'other-driver'];
const UNBOUND_CLAIMS = [
  'waiting',
  'finland',
  'immediate',
  'no-class',
  'selected',
  'prebound',
  'lost',
];

const createList = ({ int }, min, max, create) => Array.from({ length: int(min, max) }, create);
const toClaimVolume = (claimName) => ({ name: claimName, persistentVolumeClaim: { claimName } });
const createClaimSpec = (spec) => ({
  accessModes: ['ReadWriteOnce'],
  resources: { requests: { storage: '1' } },
  ...spec,
});

/** The objects that all random clusters share, by the plural name of their resource. */
export function createSharedObjects() {
  const createClaim = (name, spec, annotations) => ({
    metadata: { name, namespace: STORAGE_NAMESPACE, annotations },
    spec: createClaimSpec(spec),
  });
  const createClass = (name, fields) => ({
    metadata: { name },
    provisioner: DRIVER,
    volumeBindingMode: 'WaitForFirstConsumer',
    ...fields,
  });
  const createVolume = (name) => ({
    metadata: { name, labels: name === 'zonal' ? { [ZONE]: 'fsn1__nbg1' } : {} },
    spec: {
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '1' },
      csi: { driver: name === 'other-driver' ? 'example.com' : DRIVER, volumeHandle: name },
      nodeAffinity: LOCATIONS.includes(name)
        ? {
            required: {
              nodeSelectorTerms: [
                { matchExpressions: [{ key: CSI_LOCATION, operator: 'In', values: [name] }] },
              ],
            },
          }
        : undefined,
    },
  });
  const volumeNames = [...BOUND_CLAIMS, ...BULK_CLAIMS];
  return {
    namespaces: Object.entries(NAMESPACE_TEAMS).map(([name, team]) => ({
      metadata: { name, labels: { team } },
    })),
    priorityclasses: Object.entries(PRIORITIES).map(([name, value]) => ({
      metadata: { name },
      value,
      preemptionPolicy: 'Never',
    })),
    csinodes: NODE_NAMES.map((name) => ({
      metadata: { name },
      spec: { drivers: [{ name: DRIVER, nodeID: name, allocatable: { count: 16 } }] },
    })),
    storageclasses: [
      createClass('waiting'),
      createClass('finland', {
        allowedTopologies: [{ matchLabelExpressions: [{ key: CSI_LOCATION, values: ['hel1'] }] }],
      }),
      createClass('immediate', { volumeBindingMode: 'Immediate' }),
    ],
    persistentvolumes: volumeNames.map(createVolume),
    persistentvolumeclaims: [
      ...[...volumeNames, 'lost'].map((name) =>
        createClaim(
          name,
          {
            volumeName: name,
            ...(name.startsWith('exclusive') && { accessModes: ['ReadWriteOncePod'] }),
          },
          { 'pv.kubernetes.io/bind-completed': 'yes' },
        ),
      ),
      ...['waiting', 'finland', 'immediate', 'no-class'].map((name) =>
        createClaim(name, { storageClassName: name }),
      ),
      createClaim(
        'selected',
        { storageClassName: 'waiting' },
        { 'volume.kubernetes.io/selected-node': NODE_NAMES[1] },
      ),
      createClaim('prebound', { storageClassName: 'waiting', volumeName: 'prebound' }),
    ],
  };
}

function createRandomNode({ pick, chance }, name) {
  const location = pick(LOCATIONS);
  const allocatable = {
    cpu: pick(['2', '4', '8']),
    memory: pick(['4Gi', '8Gi', '16Gi']),
    pods: pick(['4', '110', '110', '110']),
    ...(chance(0.3) && { 'example.com/gpu': '1' }),
  };
  const unschedulable = chance(0.1);
  const taints = [
    ...(chance(0.3) ? [pick(TAINTS)] : []),
    ...(unschedulable && chance(0.7)
      ? [{ key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' }]
      : []),
  ];
  const labels = {
    [HOSTNAME]: name,
    [CSI_LOCATION]: location,
    ...(chance(0.9) && { [ZONE]: location }),
    ...(chance(0.8) && { [RACK]: pick(['1', '2', '3', '']) }),
  };
  return {
    metadata: { name, labels },
    spec: { taints, unschedulable },
    status: { capacity: allocatable, allocatable },
  };
}

function createLabelSelector({ pick, chance }, labels) {
  if (chance(0.06)) return pick([undefined, {}]);
  if (chance(0.7)) return { matchLabels: { app: chance(0.5) ? labels.app : pick(APPS) } };
  const requirement = pick([
    { key: 'app', operator: 'In', values: [pick(APPS), pick(APPS)] },
    { key: 'app', operator: 'NotIn', values: [pick(APPS), pick(APPS)] },
    { key: 'canary', operator: 'Exists' },
    { key: 'canary', operator: 'DoesNotExist' },
  ]);
  return { matchExpressions: [requirement] };
}

function createPodAffinityRules(random, labels, requiredChance) {
  const { int, pick, chance } = random;
  const createTerm = () => {
    const labelSelector = createLabelSelector(random, labels);
    return {
      labelSelector,
      topologyKey: pick([HOSTNAME, HOSTNAME, ZONE, RACK]),
      ...(chance(0.2) && { namespaces: [pick(Object.keys(NAMESPACE_TEAMS))] }),
      ...(chance(0.25) && {
        namespaceSelector: pick([{}, { matchLabels: { team: pick(['a', 'b']) } }]),
      }),
      ...(labelSelector &&
        chance(0.2) && { [pick(['matchLabelKeys', 'mismatchLabelKeys'])]: ['revision'] }),
    };
  };
  return {
    [REQUIRED]: chance(requiredChance) ? createList(random, 1, pick([1, 1, 2]), createTerm) : [],
    [PREFERRED]: chance(0.15) ? [{ weight: int(1, 100), podAffinityTerm: createTerm() }] : [],
  };
}

function createNodeSelectorTerm({ pick }) {
  return pick([
    {
      matchExpressions: [
        { key: ZONE, operator: pick(['In', 'NotIn']), values: [pick(LOCATIONS), pick(LOCATIONS)] },
      ],
    },
    { matchExpressions: [{ key: RACK, operator: pick(['Gt', 'Lt']), values: ['2'] }] },
    { matchExpressions: [{ key: RACK, operator: pick(['Exists', 'DoesNotExist']) }] },
    {
      matchFields: [
        { key: 'metadata.name', operator: pick(['In', 'NotIn']), values: [pick(NODE_NAMES)] },
      ],
    },
  ]);
}

function createSpreadConstraint(random, labels, topologyKey) {
  const { int, pick, chance } = random;
  const labelSelector = createLabelSelector(random, labels);
  const isRequired = chance(0.75);
  return {
    topologyKey,
    labelSelector,
    maxSkew: pick([1, 1, 1, 2]),
    whenUnsatisfiable: isRequired ? 'DoNotSchedule' : 'ScheduleAnyway',
    nodeAffinityPolicy: pick([undefined, 'Honor', 'Ignore']),
    nodeTaintsPolicy: pick([undefined, 'Honor', 'Ignore']),
    ...(isRequired && chance(0.3) && { minDomains: int(2, 5) }),
    ...(labelSelector && chance(0.25) && { matchLabelKeys: ['revision'] }),
  };
}

function createContainer({ int, pick, chance }, name, containerPort, hostNetwork) {
  const port = {
    containerPort,
    hostPort: hostNetwork ? undefined : containerPort,
    protocol: pick([undefined, 'TCP', 'UDP']),
    hostIP: pick([undefined, '0.0.0.0', '10.0.0.1', '10.0.0.2']),
  };
  const amounts = {
    ...(chance(0.7) && { cpu: `${int(1, 6) * 100}m` }),
    ...(chance(0.7) && { memory: `${int(1, 5) * 256}Mi` }),
  };
  const resources = chance(0.03)
    ? { limits: { 'example.com/gpu': '1' } }
    : { [pick(['requests', 'limits'])]: amounts };
  return { name, image: 'app', resources, ports: chance(0.2) ? [port] : [] };
}

function createVolumes(random, isBound) {
  const { int, pick, chance } = random;
  if (isBound) {
    const names = chance(0.3) ? BULK_CLAIMS.slice(0, int(14, 17)) : [pick(BOUND_CLAIMS)];
    return names.map(toClaimVolume);
  }
  if (chance(0.15)) {
    const spec = createClaimSpec({ storageClassName: pick(['waiting', 'finland']) });
    return [{ name: 'scratch', ephemeral: { volumeClaimTemplate: { spec } } }];
  }
  const pickName = () =>
    pick(pick([BOUND_CLAIMS, BOUND_CLAIMS, BULK_CLAIMS, [...UNBOUND_CLAIMS, 'absent']]));
  return [...new Set(createList(random, 1, 3, pickName))].map(toClaimVolume);
}

/** With `nodeName`, a pod that is bound there whether it fits or not. */
export function createRandomPod(random, name, { nodeName = undefined, hasVolumes = true } = {}) {
  const { int, pick, chance } = random;
  const namespace = pick([STORAGE_NAMESPACE, STORAGE_NAMESPACE, ...Object.keys(NAMESPACE_TEAMS)]);
  const labels = {
    app: pick(APPS),
    revision: pick(['1', '2']),
    ...(chance(0.2) && { canary: 'true' }),
  };
  const hostNetwork = chance(0.1);
  const [firstPort, secondPort] = pick([
    [80, 443],
    [443, 80],
  ]);
  const spec = {
    nodeName,
    hostNetwork,
    priorityClassName: pick(Object.keys(PRIORITIES)),
    containers: [createContainer(random, 'app', firstPort, hostNetwork)],
    initContainers: chance(0.3)
      ? [
          {
            ...createContainer(random, 'init', secondPort, hostNetwork),
            restartPolicy: pick([undefined, 'Always']),
          },
        ]
      : [],
    nodeSelector: chance(0.1) ? { [CSI_LOCATION]: pick(LOCATIONS) } : {},
    tolerations: createList(random, 0, 2, () =>
      pick([...TAINTS, { operator: 'Exists' }, { key: 'dedicated', operator: 'Exists' }]),
    ),
    affinity: {
      nodeAffinity: {
        [REQUIRED]: chance(0.2)
          ? { nodeSelectorTerms: createList(random, 1, 2, () => createNodeSelectorTerm(random)) }
          : undefined,
        [PREFERRED]: chance(0.2)
          ? [{ weight: int(1, 100), preference: createNodeSelectorTerm(random) }]
          : [],
      },
      podAffinity: createPodAffinityRules(random, labels, 0.2),
      podAntiAffinity: createPodAffinityRules(random, labels, nodeName ? 0.1 : 0.25),
    },
    topologySpreadConstraints: [HOSTNAME, ZONE, RACK]
      .filter(() => chance(0.2))
      .map((key) => createSpreadConstraint(random, labels, key)),
    volumes:
      hasVolumes && namespace === STORAGE_NAMESPACE && chance(0.35)
        ? createVolumes(random, Boolean(nodeName))
        : [],
  };
  return { metadata: { name, namespace, labels }, spec };
}

export function createRandomCluster(random) {
  return {
    nodes: NODE_NAMES.map((name) => createRandomNode(random, name)),
    pods: createList(random, 10, 45, (_, index) =>
      createRandomPod(random, `bound-${index}`, { nodeName: random.pick(NODE_NAMES) }),
    ),
  };
}
