import { describe, expect, it } from 'vitest';
import { describeNode } from '../../src/pools/description.ts';
import { kubeletMaySet } from '../../src/pools/labels.ts';
import { templateOf } from '../../src/pools/template.ts';
import { aPool } from '../support/pools.ts';

const [MEBIBYTE, GIBIBYTE] = [1024 ** 2, 1024 ** 3];
const CX = { name: 'cx23', architecture: 'amd64', cores: 2, memoryGb: 4, diskGb: 80 };
const config = { cluster: 'prod', importServerLabels: [], extraStartupTaints: [] };
const template = (pool = {}, machine = {}) =>
  templateOf(describeNode(config, aPool(pool)), { ...CX, ...machine }, 'nbg1');

describe('a template', () => {
  // The lowest MemTotal in Ki that SpareCores measured (sc-inspector-data, CC BY-SA 4.0).
  it.each([
    [2, 1_960_976],
    [4, 3_897_792],
    [8, 7_915_716],
    [16, 15_951_588],
    [32, 32_021_212],
    [64, 64_291_372],
    [192, 193_203_532],
  ])("of %i GB has at most a real server's memory, and within 3%%", (memoryGb, real) => {
    const share = template({}, { memoryGb }).capacity.memory / 1024 / real;
    expect(share).toBeLessThanOrEqual(1);
    expect(share).toBeGreaterThan(0.97);
  });

  it('fits 10Gi of storage on 80 GB, and neither 79Gi nor 3900Mi on 4 GB', () => {
    const { allocatable } = template();
    expect(allocatable['ephemeral-storage']).toBeGreaterThan(10 * GIBIBYTE);
    expect(allocatable['ephemeral-storage']).toBeLessThan(79 * GIBIBYTE);
    expect(allocatable.memory).toBeLessThan(3900 * MEBIBYTE);
  });

  it.each([
    ['k3s', 0, 2000],
    ['kubeadm', 100, 2000],
    ['talos', 484, 1950],
  ])("takes off what %s reserves, and the pool's own reservations", (bootstrap, mebibytes, cpu) => {
    const kubelet = {
      maxPods: 50,
      kubeReserved: { memory: '1.5Gi' },
      systemReserved: {},
      evictionHard: {},
    };
    const { capacity, allocatable } = template({ bootstrap, kubelet });
    expect(capacity.memory - allocatable.memory).toBe((1536 + mebibytes) * MEBIBYTE);
    expect(allocatable).toMatchObject({ cpu, pods: 50 });
  });

  it('has the labels of a real Hetzner Node, with the zone unless it is switched off', () => {
    expect(template().labels).toMatchObject({
      'hcloud/node-group': 'workers',
      'kubernetes.io/arch': 'amd64',
      'node.kubernetes.io/instance-type': 'cx23',
      'topology.kubernetes.io/region': 'nbg1',
      'topology.kubernetes.io/zone': 'nbg1-dc3',
      'csi.hetzner.cloud/location': 'nbg1',
      'instance.hetzner.cloud/provided-by': 'cloud',
    });
    expect(Object.keys(template({ zoneLabel: false }).labels).join()).not.toContain('zone');
  });
});

it.each([
  ['abc.io/l1', true],
  ['notkubernetes.io/a', true],
  ['node.kubernetes.io/exclude-from-external-load-balancers', true],
  ['x.kubelet.kubernetes.io/a', true],
  ['node-role.kubernetes.io/worker', false],
  ['node-restriction.kubernetes.io/a', false],
  ['k8s.io/a', false],
])('a kubelet may set %s: %s', (key, allowed) => {
  expect(kubeletMaySet(key)).toBe(allowed);
});

it.each([
  'node.cilium.io/agent-not-ready',
  'startup-taint.cluster-autoscaler.kubernetes.io/mine',
  'node.cloudprovider.kubernetes.io/uninitialized',
])('a pool registers with the startup taint %s, and its template lacks it', (key) => {
  const taints = [{ key, value: '', effect: 'NoExecute' }];
  const description = describeNode(config, aPool({ taints }));
  expect(description.registration.taints).toEqual(taints);
  expect(templateOf(description, CX, 'nbg1').taints).toEqual([]);
});
