import { allocatableOf, capacityOf, type Hardware, type Resources } from './capacity.ts';
import type { NodeDescription } from './description.ts';
import { INSTANCE_TYPE_LABEL, REGION_LABEL, type Labels } from './labels.ts';
import type { Taint } from './taints.ts';

/** The Node that the autoscaler simulates for a group. */
export interface TemplateNode {
  readonly name: string;
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  readonly capacity: Resources;
  readonly allocatable: Resources;
  readonly declaredFeatures: readonly string[];
}

/**
 * Of the features that the scheduler filters Nodes by, those that every kubelet declares by default
 * since 1.36. An older API server accepts no pod that needs one.
 */
const DEFAULT_DECLARED_FEATURES = ['RestartAllContainersOnContainerExits'];

// The cloud controller's own fixed map.
const ZONES = new Map([
  ['fsn1', 'fsn1-dc14'],
  ['nbg1', 'nbg1-dc3'],
  ['hel1', 'hel1-dc2'],
  ['ash', 'ash-dc1'],
  ['hil', 'hil-dc1'],
  ['sin', 'sin-dc1'],
]);

/** The labels that the kubelet, the cloud controller and the CSI driver give every real Node. */
export function platformLabels(
  name: string,
  hardware: Pick<Hardware, 'name' | 'architecture'>,
  location: string,
  zoneLabel: boolean,
): Labels {
  const zone = ZONES.get(location) ?? location;
  return {
    'kubernetes.io/hostname': name,
    'kubernetes.io/os': 'linux',
    'beta.kubernetes.io/os': 'linux',
    'kubernetes.io/arch': hardware.architecture,
    'beta.kubernetes.io/arch': hardware.architecture,
    [INSTANCE_TYPE_LABEL]: hardware.name,
    'beta.kubernetes.io/instance-type': hardware.name,
    [REGION_LABEL]: location,
    'failure-domain.beta.kubernetes.io/region': location,
    ...(zoneLabel && {
      'topology.kubernetes.io/zone': zone,
      'failure-domain.beta.kubernetes.io/zone': zone,
    }),
    'instance.hetzner.cloud/provided-by': 'cloud',
    'csi.hetzner.cloud/location': location,
  };
}

/** From the declaration alone. `buildNodeTemplate` adds what real Nodes have shown. */
export function templateOf(
  description: NodeDescription,
  hardware: Hardware,
  location: string,
): TemplateNode {
  const name = `${description.pool}-${hardware.name}-${location}-template`.toLowerCase();
  const capacity = capacityOf(hardware, description.effectiveKubelet);
  return {
    name,
    labels: {
      ...description.importedLabels,
      ...description.nodeLabels,
      ...platformLabels(name, hardware, location, description.zoneLabel),
    },
    taints: description.taints,
    capacity,
    allocatable: allocatableOf(capacity, description.effectiveKubelet),
    declaredFeatures: DEFAULT_DECLARED_FEATURES,
  };
}
