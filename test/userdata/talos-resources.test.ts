import { describe, expect, it } from 'vitest';
import { userDataWarnings } from '../../src/operations/check/user-data-advice.ts';
import { NO_SETTINGS } from '../../src/pools/kubelet.ts';
import { PUBLISHED_TYPES } from '../../src/pools/published-types.ts';
import { templateOf } from '../../src/pools/template.ts';
import { registrationIn } from '../support/read-user-data.ts';
import { plan } from './pool.ts';

const MIB = 1024 ** 2;
const EVICTION_BYTES = 100 * MIB;
/** 4 cores and 8 GB. */
const CX33 = PUBLISHED_TYPES.find(({ name }) => name === 'cx33');

function planTalos(document, kubelet = {}, ownKubelet = '{}') {
  const userData = `machine: {type: worker, kubelet: ${ownKubelet}}\n---\n${document}\n`;
  const overrides = { serverTypes: ['cx33'], kubelet: { ...NO_SETTINGS, ...kubelet } };
  const poolPlan = plan('talos', userData, overrides);
  return {
    ...templateOf(poolPlan.description, CX33, 'fsn1'),
    sent: registrationIn(poolPlan.userData).settings,
    warnings: userDataWarnings(poolPlan),
  };
}

describe('WorkloadResourceConfig', () => {
  const workload = (body) => `kind: WorkloadResourceConfig\n${body}`;
  const RESERVED = workload('reserved: {memory: 2GiB}');
  const limit = (value) => `${RESERVED}\nkubepods: {memory: {limit: ${value}}}`;
  const getReservedBytes = ({ capacity, allocatable }) =>
    capacity.memory - allocatable.memory - EVICTION_BYTES;

  it.each([
    ['reserved: {memory: 2GiB}', 2048 * MIB],
    ['reserved: {memory: 1.5 gb}', 1.5e9],
    ['reserved: {memory: 512Mi}', 512 * MIB],
    ['reserved: {memory: 1000000}', 1e6],
    ['', 384 * MIB],
  ])('with %j reserves %d bytes', (body, expected) => {
    expect(getReservedBytes(planTalos(workload(body)))).toBe(expected);
  });

  it("gets no default memory reservation beside the pool's CPU reservation", () => {
    const result = planTalos(RESERVED, { systemReserved: { cpu: '200m' } });
    expect(result.sent.systemReserved).toEqual({
      cpu: '200m',
      'ephemeral-storage': '256Mi',
      pid: '100',
    });
    expect(getReservedBytes(result)).toBe(2048 * MIB);
  });

  it.each([
    ["the pool's memory", { systemReserved: { memory: '1Gi' } }, '{}', 1024],
    ["the kubelet's memory", {}, '{extraConfig: {systemReserved: {memory: 1Gi}}}', 1024],
    ["the kubelet's CPU", {}, '{extraConfig: {systemReserved: {cpu: 1}}}', 2048],
    ['a flag', {}, '{extraArgs: {system-reserved: cpu=1}}', 0],
  ])('and %s in systemReserved follow the precedence of Talos', (_, kubelet, own, mebibytes) => {
    expect(getReservedBytes(planTalos(RESERVED, kubelet, own))).toBe(mebibytes * MIB);
  });

  it('limits pods to an amount', () => {
    expect(planTalos(limit('3GiB')).allocatable.memory).toBe(3072 * MIB - EVICTION_BYTES);
  });

  it('limits pods to a percentage of the unreserved memory, also beside a CPU reservation', () => {
    const { capacity, allocatable, sent } = planTalos(limit('50%'), {
      systemReserved: { cpu: '200m' },
    });
    expect(sent.systemReserved).not.toHaveProperty('memory');
    expect(allocatable).toMatchObject({
      cpu: 3800,
      memory: Math.floor((capacity.memory - 2048 * MIB) / 2) - EVICTION_BYTES,
    });
  });

  it.each([
    [{ systemReserved: { memory: '1Gi' } }, '{}', "the pool's `kubelet.systemReserved.memory`"],
    [{ kubeReserved: { memory: '1Gi' } }, '{}', "the pool's `kubelet.kubeReserved.memory`"],
    [{}, '{extraConfig: {kubeReserved: {memory: 1Gi}}}', "the kubelet's `kubeReserved.memory`"],
    [{}, '{extraArgs: {kube-reserved: cpu=1}}', '`extraArgs.kube-reserved`'],
  ])('with a limit is refused beside %j %s', (kubelet, own, conflict) => {
    expect(() => planTalos(limit('50%'), kubelet, own)).toThrow(`together with ${conflict}`);
  });

  it("with a limit above a type's memory is named, and its template fits no pod", () => {
    const { allocatable, warnings } = planTalos(limit('16GiB'));
    expect(allocatable.pods).toBe(0);
    expect(warnings).toEqual([expect.stringMatching(/on a cx33: .*kubepods.memory.limit/)]);
  });

  it.each(['plenty', '12.5%', '-1GiB'])('with the limit %s is refused', (value) => {
    expect(() => planTalos(limit(value))).toThrow('kubepods.memory.limit: expected a size');
  });
});

describe('CPUPartitionConfig', () => {
  const partition = (body) => `kind: CPUPartitionConfig\n${body}`;

  it.each([
    ['kubepods: {cpus: 1-3}', 3000],
    ['kubepods: {cpus: "1,2-3,3"}', 3000],
    ['kubepods: {cpus: 2}', 1000],
    ['system: {cpus: 0}', 3950],
  ])('with %j leaves pods %dm', (body, expected) => {
    const { allocatable, warnings } = planTalos(partition(body));
    expect({ cpu: allocatable.cpu, warnings }).toEqual({ cpu: expected, warnings: [] });
  });

  it("overrides the pool's CPU reservation, which is named", () => {
    const { allocatable, warnings } = planTalos(partition('kubepods: {cpus: 1-3}'), {
      kubeReserved: { cpu: '500m' },
    });
    expect(allocatable.cpu).toBe(3000);
    expect(warnings).toEqual([expect.stringContaining("overrides the pool's CPU reservation")]);
  });

  it.each(['kubepods: {cpus: 0-3}', 'system: {cpus: 4}'])('with %j needs 5 cores', (body) => {
    const { allocatable, warnings } = planTalos(partition(body));
    expect(allocatable.pods).toBe(0);
    expect(warnings).toEqual([expect.stringMatching(/on a cx33: .* at least 5 cores/)]);
  });
});
