import { formatResources } from '../../src/pools/capacity.ts';
import { PUBLISHED_TYPES } from '../../src/pools/published-types.ts';
import { TAINT_EFFECTS } from '../../src/pools/taints.ts';

export const LOCATIONS = ['fsn1', 'nbg1', 'hel1'];
export const OVERHEAD = { cpu: '250m', memory: '120Mi' };
const KEYS = ['role', 'example.com/tier', 'node-role.kubernetes.io/worker'];
const VALUES = ['', 'web', 'db', '3', '10', '007'];
const PLATFORM_KEYS = [
  'kubernetes.io/arch',
  'node.kubernetes.io/instance-type',
  'topology.kubernetes.io/region',
  'topology.kubernetes.io/zone',
];

const several = ({ int }, low, high, make) => Array.from({ length: int(low, high) }, make);

/** Overrides for `aPool`. */
export function randomPool(random, name) {
  const { pick, chance } = random;
  const taints = several(random, 0, 2, () => ({
    key: pick(KEYS),
    value: pick(VALUES),
    effect: pick(TAINT_EFFECTS),
  }));
  return {
    name,
    serverTypes: [pick(PUBLISHED_TYPES).name],
    locations: [pick(LOCATIONS)],
    bootstrap: pick(['kubeadm', 'k3s', 'talos']),
    zoneLabel: chance(0.7),
    labels: Object.fromEntries(several(random, 0, 3, () => [pick(KEYS), pick(VALUES)])),
    taints: [...new Map(taints.map((taint) => [taint.key + taint.effect, taint])).values()],
    kubelet: {
      kubeReserved: chance(0.5) ? { cpu: '150m', memory: '0.3Gi' } : {},
      systemReserved: {},
      evictionHard: {},
    },
  };
}

/** A valid pod spec that comes near to fitting `template`, so that one detail often decides. */
export function randomPodSpec(random, template) {
  const { int, pick, chance } = random;
  const anyKey = () => pick([...KEYS, ...PLATFORM_KEYS]);
  const valueFor = (key) => (chance(0.75) && template.labels[key]) || pick(VALUES);
  const expression = () => {
    const key = anyKey();
    const operator = pick(['In', 'In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt']);
    if (operator.endsWith('In')) {
      return { key, operator, values: several(random, 1, 2, () => valueFor(key)) };
    }
    if (operator.includes('Exist')) return { key, operator };
    return { key: pick(KEYS), operator, values: [pick(['0', '3', '7', '10', '11'])] };
  };
  const term = () => ({
    matchExpressions: several(random, 0, 2, expression),
    matchFields: chance(0.15)
      ? [{ key: 'metadata.name', operator: pick(['In', 'NotIn']), values: ['old-node'] }]
      : [],
  });
  const toleration = (taint) => {
    const effect = pick([taint.effect, taint.effect, '', '', pick(TAINT_EFFECTS)]);
    const key = chance(0.9) ? taint.key : pick(KEYS);
    if (chance(0.3)) return { key: chance(0.3) ? '' : key, operator: 'Exists', effect };
    const value = chance(0.85) ? taint.value : pick(VALUES);
    return { key, operator: pick(['Equal', undefined]), value, effect };
  };

  const { cpu, memory, 'ephemeral-storage': storage } = template.allocatable;
  const amounts = (percent) => {
    const share = (total) => Math.ceil((total * int(percent / 10, percent)) / 100);
    const all = {
      cpu: pick([`${share(cpu)}m`, share(cpu) / 1000]),
      memory: pick([`${share(memory / 2 ** 20)}Mi`, `${share(memory / 1e6)}e6`, share(memory)]),
      'ephemeral-storage': `${share(storage / 1e9)}G`,
    };
    return Object.fromEntries(Object.entries(all).filter(() => chance(0.6)));
  };
  const container = (name, percent) => {
    const resources = { [pick(['requests', 'requests', 'limits'])]: amounts(percent) };
    if (resources.requests && chance(0.2)) resources.limits = { cpu: '100' };
    if (chance(0.02)) resources.limits = { ...resources.limits, 'example.com/gpu': int(0, 1) };
    return { name, image: 'app', resources };
  };
  const spec = {
    containers: several(random, 1, 3, (_, i) => container(`app-${i}`, 50)),
    initContainers: several(random, 0, 3, (_, i) =>
      chance(0.5)
        ? { ...container(`sidecar-${i}`, 40), restartPolicy: 'Always' }
        : container(`init-${i}`, 100),
    ),
    nodeSelector: Object.fromEntries(
      (chance(0.3) ? [anyKey()] : []).map((key) => [key, valueFor(key)]),
    ),
    tolerations: template.taints.filter(() => chance(0.9)).map(toleration),
    ...(chance(0.15) && { runtimeClassName: 'sandbox', overhead: OVERHEAD }),
  };
  if (chance(0.45)) {
    const nodeSelectorTerms = several(random, 1, 3, term);
    spec.affinity = {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
    };
  }
  if (chance(0.15)) {
    spec.volumes = [{ name: 'data', persistentVolumeClaim: { claimName: pick(LOCATIONS) } }];
  }
  if (chance(0.25)) {
    // All that the Node has, to the byte or the millicore, or one more. For the pod or a container.
    const exact = pick([
      { cpu: `${cpu + int(0, 1)}m` },
      { memory: Number.parseInt(formatResources(template.allocatable).memory) * 1024 + int(0, 1) },
    ]);
    const resources = { [pick(['requests', 'limits'])]: exact };
    const small = chance(0.5) ? { requests: { cpu: '10m', memory: '10Mi' } } : {};
    const isForPod = chance(0.6);
    spec.initContainers = [];
    spec.containers = [{ name: 'app', image: 'app', resources: isForPod ? small : resources }];
    if (isForPod) spec.resources = resources;
  }
  return spec;
}
