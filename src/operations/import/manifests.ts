// The parts of Kubernetes manifests that say how a container is started.
import { z } from 'zod';
import { readObjects } from '../manifest-objects.ts';

const text = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const list = <T>(item: z.ZodType<T>): z.ZodType<T[]> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const reference = z.object({ name: text, optional: z.boolean().nullish() });
const keyReference = reference.extend({ key: text }).nullish();
const items = list(z.object({ key: text, path: text }));
const files = z.object({ name: text.optional(), secretName: text.optional(), items }).nullish();
const volumeSource = z.object({ secret: files, configMap: files });

const anyMap = z.record(z.string(), z.unknown());
const textMap = z.record(z.string(), text);

const container = z.object({
  name: text.optional(),
  resources: z.object({ requests: textMap.nullish(), limits: textMap.nullish() }).nullish(),
  command: list(text),
  args: list(text),
  env: list(
    z.object({
      name: text,
      value: text.nullish(),
      valueFrom: z.object({ secretKeyRef: keyReference, configMapKeyRef: keyReference }).nullish(),
    }),
  ),
  envFrom: list(
    z.object({
      prefix: text.nullish(),
      secretRef: reference.nullish(),
      configMapRef: reference.nullish(),
    }),
  ),
  volumeMounts: list(z.object({ name: text, mountPath: text, subPath: text.nullish() })),
});

// Loose, so that the settings which are not carried over can be named.
const podSpec = z.looseObject({
  affinity: anyMap.nullish(),
  nodeSelector: textMap.nullish(),
  tolerations: list(anyMap),
  priorityClassName: text.nullish(),
  dnsPolicy: text.nullish(),
  containers: list(container),
  volumes: list(
    volumeSource.extend({
      name: text,
      projected: z.object({ sources: list(volumeSource) }).nullish(),
    }),
  ),
});

const metadata = z.object({ name: text, namespace: text.nullish() });
const values = z.record(z.string(), text.nullable()).nullish();
const template = z.object({
  metadata: z.object({ labels: textMap.nullish(), annotations: textMap.nullish() }).nullish(),
  spec: podSpec,
});
const workload = z.object({
  kind: text,
  metadata,
  spec: z.object({ replicas: z.int().nullish(), template }),
});
const store = z.object({
  kind: text,
  metadata,
  data: values,
  stringData: values,
  binaryData: values,
});

export type Container = z.output<typeof container>;
export type Workload = z.output<typeof workload>;
/** A Secret or a ConfigMap. */
type Store = z.output<typeof store>;

export function readManifests(
  yaml: string,
  name: string,
): { workloads: Workload[]; stores: Store[] } {
  const objects = readObjects(yaml, name, 'typed');
  const read = <T>(schema: z.ZodType<T>, ...kinds: unknown[]): T[] =>
    objects
      .filter(({ kind }) => kinds.includes(kind))
      .map((object) => {
        const { data, error } = schema.safeParse(object);
        if (!error) return data;
        throw new Error(
          `${name} has a ${String(object.kind)} that is not valid:\n${z.prettifyError(error)}`,
        );
      });
  return {
    workloads: read(workload, 'Deployment', 'StatefulSet'),
    stores: read(store, 'Secret', 'ConfigMap'),
  };
}

export function valuesOf({ kind, data, stringData, binaryData }: Store): Map<string, string> {
  const [encoded, plain] = kind === 'Secret' ? [data, stringData] : [binaryData, data];
  const decode = (map: Store['data'], encoding: BufferEncoding): [string, string][] =>
    Object.entries(map ?? {}).map(([key, value]) => [
      key,
      Buffer.from(value ?? '', encoding).toString(),
    ]);
  return new Map([...decode(encoded, 'base64'), ...decode(plain, 'utf8')]);
}
