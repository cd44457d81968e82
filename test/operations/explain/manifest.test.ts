import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { readManifest } from '../../../src/operations/explain/manifest.ts';

const spec = { containers: [{ name: 'app' }] };
const template = { template: { spec } };
const object = (kind, rest) => ({ kind, metadata: { name: 'a' }, ...rest });
const kindsIn = (text) => readManifest(text, 'm').workloads.map(({ kind }) => kind);
const podWith = (lines) => `kind: Pod\nmetadata: {name: a}\nspec:\n  containers: [{}]\n  ${lines}`;

describe('a manifest', () => {
  const objects = [
    object('Pod', { spec }),
    object('PodTemplate', template),
    object('CronJob', { spec: { jobTemplate: { spec: template } } }),
    object('ScaledJob', { spec: { jobTargetRef: template } }),
    ...['Deployment', 'StatefulSet', 'DaemonSet', 'Job', 'Rollout'].map((kind) =>
      object(kind, { spec: template }),
    ),
  ];
  const items = [object('Service', { spec: {} }), ...objects];
  const documents = items.map((item) => `---\n# Source: x\n${stringify(item)}`).join('---\n');

  it.each([
    ["helm's output", documents],
    ['CRLF', documents.replaceAll('\n', '\r\n')],
    ['a List', stringify({ kind: 'List', items })],
    ['JSON with tabs', JSON.stringify({ kind: 'List', items }, undefined, '\t')],
    ['an array', JSON.stringify(items)],
  ])('may be %s', (_form, text) => {
    expect(kindsIn(text)).toEqual(objects.map(({ kind }) => kind));
    expect(readManifest(text, 'm').otherKinds).toEqual(['Service']);
  });

  it("may be the API server's own list", () => {
    expect(kindsIn(stringify({ kind: 'PodList', items: [object(undefined, { spec })] }))).toEqual([
      'Pod',
    ]);
  });

  it('keeps values as typed, and takes merges, tags and keys without a value', () => {
    const lines = 'tolerations:\n  affinity: ~\n  nodeSelector: {<<: {a: 1.10}, b: !!str 07, c: }';
    const { tolerations, constraints } = readManifest(podWith(lines), 'm').workloads[0].pod;
    expect(tolerations).toEqual([]);
    expect(constraints.nodeSelectors[0].terms[0].matchExpressions).toMatchObject([
      { key: 'a', values: ['1.10'] },
      { key: 'b', values: ['07'] },
      { key: 'c', values: [''] },
    ]);
  });

  it('yields its valid workloads whatever its other objects are', () => {
    const resources = { requests: { memory: '64Gi' } };
    const others = [
      object('Runner', { spec: { template: { spec: { containers: [] } } } }),
      object('Kafka', { spec: { kafka: { resources } } }),
      object('Job', { apiVersion: 'batch.volcano.sh/v1alpha1', spec: { tasks: [{ resources }] } }),
      object('PersistentVolumeClaim', { spec: { resources: { requests: { storage: '1Gi' } } } }),
      object('Deployment', { spec: {} }),
      { name: 'no kind' },
    ];
    expect(readManifest(JSON.stringify([...others, object('Pod', { spec })]), 'm')).toMatchObject({
      workloads: [{ kind: 'Pod' }],
      errors: [
        expect.stringContaining('Deployment a is not valid'),
        expect.stringContaining('Object 6 has no kind'),
      ],
      objectsWithRequests: ['Kafka a', 'Job a'],
      otherKinds: ['Runner', 'PersistentVolumeClaim'],
    });
  });

  const resources = { requests: { cpu: '1', memory: '64Gi' } };
  const placement = { nodeSelector: { role: 'db' }, tolerations: [{ key: 'db' }] };
  const containers = [
    { name: 'prometheus', resources: { requests: { cpu: '2' } } },
    { name: 'proxy', resources: { requests: { cpu: '100m' } } },
  ];
  it.each([
    ['Cluster', 'postgresql.cnpg.io/v1', { resources, affinity: placement }, 1000],
    ['Prometheus', 'monitoring.coreos.com/v1', { resources, ...placement, containers }, 2100],
    ['Alertmanager', 'monitoring.coreos.com/v1', { resources, ...placement }, 1000],
  ])('gives the pod of a %s of %s', (kind, apiVersion, spec, cpu) => {
    const [{ pod }] = readManifest(stringify(object(kind, { apiVersion, spec })), 'm').workloads;
    expect(Object.fromEntries(pod.requests)).toEqual({ cpu, memory: 64 * 2 ** 30, pods: 1 });
    expect(pod).toMatchObject({
      tolerations: [{ key: 'db' }],
      constraints: { nodeSelectors: [{ terms: [{ matchExpressions: [{ key: 'role' }] }] }] },
    });
  });

  it.each([
    ['', 'm has no Pod or workload.'],
    ['kind: Service', 'only Service'],
    ['cluster: prod', 'Object 1 has no kind'],
    ['kind: Secret\ndata: "hunter2\n x: [', /^m:\d: Not valid YAML or JSON. Check [a-z ,-]+\.$/],
    ['{{- if .Values.on }}\nkind: Pod\n{{- end }}', 'helm template'],
    ['['.repeat(100_000), 'Not valid YAML'],
    ['a: &a [*a, *a]', 'too many aliases'],
    ['kind: Job\nmetadata: {name: a}\nspec: {}', /Job a is not valid:\n +spec.template.spec:/],
    [podWith('overhead: {memory: 1GB}'), 'spec.overhead.memory: Write a quantity'],
    [podWith('tolerations: [{key: a, operator: exists}]'), 'spec.tolerations[0].operator'],
    [podWith('tolerations: [{effect: NoSchedule}]'), 'Name a key'],
  ])('is refused with the cause: %#', (text, cause) => {
    expect(() => readManifest(text, 'm')).toThrow(cause);
  });
});
