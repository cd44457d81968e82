// The source of chart/values.schema.json. The four config keys come from the config's own schema.
import { readFileSync } from 'node:fs';
import { z } from 'zod';

const name = z.string().min(1);
const anyMap = z.record(z.string(), z.unknown());
const textMap = z.record(z.string(), z.string());
const image = z.strictObject({
  repository: z.string(),
  tag: z.string().optional(),
  pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']),
});

const objectName = z
  .string()
  .regex(/^([a-z]([a-z0-9-]{0,61}[a-z0-9])?)?$/)
  .optional();
const monitoring = z.strictObject({ enabled: z.boolean(), labels: textMap.optional() });
const container = {
  extraEnv: z.array(z.looseObject({ name, value: z.string().optional() })).optional(),
  extraVolumeMounts: z.array(z.looseObject({ name, mountPath: name })).optional(),
  resources: anyMap.optional(),
};

const spare = z.strictObject({
  replicas: z.int().min(0).max(1000).optional(),
  cpu: z.union([z.number().min(0), z.string().regex(/^\d+(\.\d+)?m?$/)]),
  // With its unit, since nobody means 512 bytes.
  memory: z.string().regex(/^\d+(\.\d+)?([kMGT]|[KMGT]i)$/),
  tolerations: z.array(anyMap).optional(),
  image: name.optional(),
});

const flagValue = z.union([z.string(), z.number(), z.boolean()]);
const flagName = z
  .string()
  .regex(/^[a-z]/)
  .meta({
    // The pod, its probes and its permissions depend on these.
    not: { enum: ['address', 'cloud-config', 'cloud-provider', 'leader-elect', 'namespace'] },
  });

// Helm drops a key that is set to null, so whatever may be switched off that way is optional.
const chartValues = z.strictObject({
  existingConfigMap: z.string().optional(),
  userDataSecret: z.string().optional(),
  token: z.strictObject({ secret: name, key: name }),
  joinTokens: z.strictObject({ enabled: z.boolean() }),
  image,
  imagePullSecrets: z.array(z.strictObject({ name })).optional(),
  mode: z.enum(['sidecar', 'standalone']),
  provider: z.strictObject({
    logLevel: z.enum(['debug', 'info', 'warn', 'error']),
    ...container,
  }),
  autoscaler: z.strictObject({
    replicas: z.int().min(0).max(100),
    image,
    extraArgs: z.record(flagName, z.union([flagValue, z.array(flagValue), z.null()])),
    extraStartupTaints: z.array(z.string().regex(/^[\w./-]+$/)).optional(),
    extraRules: z.array(anyMap).optional(),
    ...container,
  }),
  spare: z.record(z.string(), spare.nullable()).optional(),
  tls: z.strictObject({ existingSecret: z.string().optional() }),
  networkPolicy: z.strictObject({
    enabled: z.boolean(),
    // An empty map would select every pod.
    autoscalerLabels: z.array(textMap.meta({ minProperties: 1 })),
    extraPeers: z.array(anyMap).optional(),
  }),
  podMonitor: monitoring,
  prometheusRule: monitoring,
  releaseHolds: z.strictObject({ enabled: z.boolean() }),
  nameOverride: objectName,
  fullnameOverride: objectName,
  commonLabels: textMap.optional(),
  extraVolumes: z.array(z.looseObject({ name })).optional(),
  extraObjects: z.array(z.union([z.string(), anyMap])).optional(),
  podAnnotations: textMap.optional(),
  podLabels: textMap.optional(),
  priorityClassName: z.string().optional(),
  dnsPolicy: z.enum(['Default', 'ClusterFirst']),
  nodeSelector: textMap.optional(),
  affinity: anyMap.optional(),
  tolerations: z.array(anyMap).optional(),
  // For an umbrella chart: the condition of its dependency, and what Helm hands to every subchart.
  enabled: z.boolean().optional(),
  global: anyMap.optional(),
});

// Helm prints no description with an error, but it prints what a `const` asks for.
const quotedText = {
  if: { type: ['number', 'boolean'] },
  then: { const: 'quoted, since Helm reads 1.10 as 1.1 and yes as true' },
};
const quotedKeys = {
  if: { enum: ['true', 'false'] },
  then: { const: 'quoted, since Helm reads the keys y, n, yes, no, on and off as true or false' },
};

const TEXT_KEYS = ['cluster', 'importServerLabels', 'labels', 'taints'];
const AMOUNT_KEYS = ['kubelet', 'reserved'];

/** The config takes every scalar as it was typed. Helm has already read it as a number or a flag. */
function forHelm(node: unknown, path: string[] = []): unknown {
  if (Array.isArray(node)) return node.map((item) => forHelm(item, path));
  if (typeof node !== 'object' || node === null) return node;
  const schema = Object.fromEntries(
    Object.entries(node).map(([key, value]) => [key, forHelm(value, [...path, key])]),
  );
  const isUnder = (keys: string[]): boolean => path.some((key) => keys.includes(key));
  if (schema.propertyNames) schema.propertyNames = quotedKeys;
  // Go has no look-ahead, and a failed pattern is printed with the value, which may be user-data.
  if (String(schema.pattern).includes('(?') || isUnder(['userDataFile'])) delete schema.pattern;
  const types: unknown[] = Array.isArray(schema.type) ? schema.type : [];
  if (!types.includes('string') || !types.includes('number') || isUnder(AMOUNT_KEYS)) return schema;
  if (isUnder(TEXT_KEYS)) return { ...schema, ...quotedText };
  // A name or an id. Helm rounds an id past this.
  const type = [...types.filter((name) => name === 'string' || name === 'null'), 'integer'];
  return { ...schema, type, maximum: Number.MAX_SAFE_INTEGER };
}

const chart = z.toJSONSchema(chartValues, { target: 'draft-7' });
const config = forHelm(
  JSON.parse(readFileSync(new URL('../schema/pools.schema.json', import.meta.url), 'utf8')),
) as typeof chart;

export const valuesSchema = {
  ...chart,
  properties: { ...config.properties, ...chart.properties },
  patternProperties: config.patternProperties,
  definitions: config.definitions,
};
