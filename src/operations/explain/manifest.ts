import { z } from 'zod';
import { isMapping } from '../../config/document.ts';
import { readObjects } from '../manifest-objects.ts';
import { buildOperatorPodSpec } from './operator-pods.ts';
import { labels, list, optional, podSpec, text } from './pod-schema.ts';
import { createWorkload, formatTitle, type Workload } from './workload.ts';

export interface Manifest {
  readonly workloads: readonly Workload[];
  /** One message for each invalid object. */
  readonly errors: readonly string[];
  /** The titles of the objects that request CPU or memory, but have no known pod template. */
  readonly objectsWithRequests: readonly string[];
  /** The kinds of all other objects. */
  readonly otherKinds: readonly string[];
}

const TEMPLATE_PATH = ['spec', 'template'];
/** Another API group may reuse the name of a kind, as Volcano does with Job. */
const KNOWN_GROUPS = ['', 'apps', 'batch', 'keda.sh'];
const TEMPLATE_PATHS = new Map([
  ['Pod', []],
  ['PodTemplate', ['template']],
  ['CronJob', ['spec', 'jobTemplate', ...TEMPLATE_PATH]],
  ['ScaledJob', ['spec', 'jobTargetRef', 'template']],
  ...['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'ReplicationController', 'Job'].map(
    (kind): [string, string[]] => [kind, TEMPLATE_PATH],
  ),
]);
const MAX_REPORTED_ISSUES = 10;

const metadata = z.object({
  name: text,
  generateName: text,
  namespace: text,
  ownerReferences: list(z.object({ kind: text })),
});
const envelopeSchema = z.object({
  metadata,
  spec: optional(z.object({ volumeClaimTemplates: list(z.object({ metadata })) })),
  status: optional(z.object({ phase: text })),
});

class InvalidObjectError extends Error {}

const getValue = (object: unknown, ...path: readonly string[]): unknown =>
  path.reduce((value, key) => (isMapping(value) ? value[key] : undefined), object);

function getText(object: unknown, ...path: readonly string[]): string {
  const value = getValue(object, ...path);
  return typeof value === 'string' ? value : '';
}

function formatObjectTitle(kind: string, object: unknown): string {
  const name = getText(object, 'metadata', 'name') || '(no name)';
  return formatTitle({ kind, name, namespace: getText(object, 'metadata', 'namespace') });
}

function findTemplatePath(
  group: string,
  kind: string,
  object: unknown,
): readonly string[] | undefined {
  if (KNOWN_GROUPS.includes(group) && TEMPLATE_PATHS.has(kind)) return TEMPLATE_PATHS.get(kind);
  // Custom resources, such as Argo's Rollout, mostly copy the layout of a Deployment. A template
  // without containers is a patch for a pod that the operator builds.
  const containers = getValue(object, ...TEMPLATE_PATH, 'spec', 'containers');
  return Array.isArray(containers) && containers.length > 0 ? TEMPLATE_PATH : undefined;
}

/** Undefined for an object with no known pod template. Throws if a workload is invalid. */
export function readWorkload(kind: string, object: unknown): Workload | undefined {
  const parseValue = <T>(
    schema: z.ZodType<T>,
    path: readonly string[],
    value = getValue(object, ...path),
  ): T => {
    const { data, error } = schema.safeParse(value);
    if (!error) return data;
    const lines = error.issues
      .slice(0, MAX_REPORTED_ISSUES)
      .map((issue) => `  ${z.core.toDotPath([...path, ...issue.path])}: ${issue.message}`);
    throw new InvalidObjectError(
      [`${formatObjectTitle(kind, object)} is not valid:`, ...lines].join('\n'),
    );
  };
  const group = getText(object, 'apiVersion').split('/').at(-2) ?? '';
  const operatorSpec = buildOperatorPodSpec(group, kind, getValue(object, 'spec'));
  if (operatorSpec) {
    const spec = parseValue(podSpec, ['pod', 'spec'], operatorSpec);
    const unjudged = ['the sidecars, volumes and anti-affinity that its operator adds'];
    return createWorkload(kind, parseValue(envelopeSchema, []), { spec }, unjudged);
  }
  const path = findTemplatePath(group, kind, object);
  if (!path) return undefined;
  const envelope = parseValue(envelopeSchema, []);
  const template = {
    metadata: { labels: parseValue(labels, [...path, 'metadata', 'labels']) },
    spec: parseValue(podSpec, [...path, 'spec']),
  };
  const unjudged = envelope.spec?.volumeClaimTemplates.map(
    (claim) => `the volume ${claim.metadata.name}`,
  );
  return createWorkload(kind, envelope, template, unjudged);
}

/** Whether a `requests` or `limits` at any depth has a CPU or memory quantity. */
function hasComputeRequests(object: unknown): boolean {
  const values = [object];
  for (const value of values) {
    if (typeof value !== 'object' || value === null) continue;
    const hasQuantity = (key: string): boolean =>
      Boolean(getText(value, key, 'cpu') || getText(value, key, 'memory'));
    if (hasQuantity('requests') || hasQuantity('limits')) return true;
    for (const child of Object.values(value)) values.push(child);
  }
  return false;
}

export function readManifest(content: string, name: string): Manifest {
  const workloads: Workload[] = [];
  const errors: string[] = [];
  const objectsWithRequests: string[] = [];
  const otherKinds = new Set<string>();
  for (const [index, object] of readObjects(content, name, 'text').entries()) {
    const kind = getText(object, 'kind');
    if (kind === '') {
      errors.push(`${name}: Object ${index + 1} has no kind, so it is not a Kubernetes object.`);
      continue;
    }
    try {
      const workload = readWorkload(kind, object);
      if (workload) workloads.push(workload);
      else if (hasComputeRequests(object))
        objectsWithRequests.push(formatObjectTitle(kind, object));
      else otherKinds.add(kind);
    } catch (error) {
      if (!(error instanceof InvalidObjectError)) throw error;
      errors.push(error.message);
    }
  }
  // A failed `helm template` leaves an empty pipe, which must not pass a CI.
  if (workloads.length === 0) {
    const others = [...objectsWithRequests, ...otherKinds].join(', ');
    throw new Error(
      errors.join('\n') || `${name} has no Pod or workload${others && `, only ${others}`}.`,
    );
  }
  return { workloads, errors, objectsWithRequests, otherKinds: [...otherKinds] };
}
