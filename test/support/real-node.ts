// What a real Hetzner Node looks like. It shares no code with the template, which it checks.
import { memoryParser as parseQuantity } from 'k8s-resource-parser';

/** The lowest MemTotal in Ki that SpareCores measured (sc-inspector-data, CC BY-SA 4.0). */
const MEMORY_KI = {
  2: 1_960_976,
  4: 3_897_792,
  8: 7_915_716,
  16: 15_951_588,
  32: 32_021_212,
  64: 64_291_372,
  192: 193_203_532,
};
const FILE_SYSTEM_BYTES_PER_GB = 1.024e9 * 0.97;
const ZONES = { fsn1: 'fsn1-dc14', nbg1: 'nbg1-dc3', hel1: 'hel1-dc2' };
const DEFAULT_EVICTION = { 'memory.available': '100Mi', 'nodefs.available': '10%' };

export function kubeletLabels({ name, type }) {
  const arch = type.architecture === 'arm' ? 'arm64' : 'amd64';
  return {
    'kubernetes.io/hostname': name,
    'kubernetes.io/os': 'linux',
    'beta.kubernetes.io/os': 'linux',
    'kubernetes.io/arch': arch,
    'beta.kubernetes.io/arch': arch,
  };
}

/** Those of the cloud controller and the CSI driver. */
export function cloudLabels({ type, location }) {
  const zone = ZONES[location.name] ?? `${location.name}-dc1`;
  return {
    'node.kubernetes.io/instance-type': type.name,
    'beta.kubernetes.io/instance-type': type.name,
    'topology.kubernetes.io/region': location.name,
    'failure-domain.beta.kubernetes.io/region': location.name,
    'topology.kubernetes.io/zone': zone,
    'failure-domain.beta.kubernetes.io/zone': zone,
    'instance.hetzner.cloud/provided-by': 'cloud',
    'csi.hetzner.cloud/location': location.name,
  };
}

/** As a kubelet with upstream's defaults reports them. */
export function resourcesOf({ type }, settings) {
  const { maxPods = 110, kubeReserved = {}, systemReserved = {}, evictionHard = {} } = settings;
  const eviction = Object.keys(evictionHard).length > 0 ? evictionHard : DEFAULT_EVICTION;
  const left = (name, total, threshold = '0') =>
    total -
    parseQuantity(kubeReserved[name] ?? '0') -
    parseQuantity(systemReserved[name] ?? '0') -
    (threshold.endsWith('%') ? (total * parseFloat(threshold)) / 100 : parseQuantity(threshold));
  const format = (cpu, memory, disk) => ({
    cpu: `${Math.round(cpu * 1000)}m`,
    memory: `${Math.floor(memory / 1024)}Ki`,
    'ephemeral-storage': `${Math.floor(disk / 1024)}Ki`,
    pods: String(maxPods),
  });

  const memory = (MEMORY_KI[type.memory] ?? (type.memory * MEMORY_KI[16]) / 16) * 1024;
  const disk = type.disk * FILE_SYSTEM_BYTES_PER_GB;
  return {
    capacity: format(type.cores, memory, disk),
    allocatable: format(
      left('cpu', type.cores),
      left('memory', memory, eviction['memory.available']),
      left('ephemeral-storage', disk, eviction['nodefs.available']),
    ),
  };
}
