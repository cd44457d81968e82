// Validates the scheduling fields of a manifest's pod spec, in which every scalar is text.
import { z } from 'zod';
import { amountOf } from '../../pools/requests.ts';
import { TAINT_EFFECTS } from '../../pools/taints.ts';

/** Templates leave keys without a value, which Kubernetes reads as absent. */
const withDefault = <T>(schema: z.ZodType<T>, absent: NoInfer<T>): z.ZodType<T> =>
  schema.nullish().transform((value) => value ?? absent);
export const optional = <T>(schema: z.ZodType<T>): z.ZodType<T | undefined> =>
  withDefault<T | undefined>(schema, undefined);
export const list = <T>(item: z.ZodType<T>): z.ZodType<T[]> => withDefault(z.array(item), []);
export const text = withDefault(z.string(), '');
export const labels = withDefault(z.record(z.string(), text), {});
const integer = withDefault(z.coerce.number().int(), 0);
const boolean = optional(z.union([z.boolean(), z.stringbool()]));

function isQuantity(quantity: string): boolean {
  try {
    return quantity.length < 50 && amountOf('memory', quantity) >= 0;
  } catch {
    return false;
  }
}

const quantity = text.refine(isQuantity, 'Write a quantity, such as 250m, 2 or 512Mi');
const quantities = optional(z.record(z.string(), quantity));
const resources = optional(z.object({ requests: quantities, limits: quantities }));

const container = z.object({
  name: text,
  resources,
  restartPolicy: text,
  restartPolicyRules: list(z.object({ action: text })),
  ports: list(
    z.object({ containerPort: integer, hostPort: integer, hostIP: text, protocol: text }),
  ),
  volumeMounts: list(z.object({ name: text, mountPath: text, bindMountOptions: list(text) })),
});

const requirement = z
  .object({
    key: z.string(),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt']),
    values: list(text),
  })
  .refine(({ operator, values }) => {
    if (operator === 'In' || operator === 'NotIn') return values.length > 0;
    return values.length === (operator === 'Gt' || operator === 'Lt' ? 1 : 0);
  }, 'In and NotIn take values, Gt and Lt one value, and Exists and DoesNotExist none');

const nodeSelectorTerm = z.object({
  matchExpressions: list(requirement),
  matchFields: list(requirement),
});
const labelSelector = optional(
  z.object({ matchLabels: labels, matchExpressions: list(requirement) }),
);

const toleration = z
  .object({
    key: text,
    operator: text.pipe(z.enum(['', 'Equal', 'Exists', 'Gt', 'Lt'])),
    value: text,
    effect: text.pipe(z.enum(['', ...TAINT_EFFECTS])),
  })
  .refine(({ key, operator }) => key || operator === 'Exists', 'Name a key, or use Exists');

const podAffinity = optional(
  z.object({
    requiredDuringSchedulingIgnoredDuringExecution: list(
      z.object({
        topologyKey: z.string(),
        labelSelector,
        namespaces: list(text),
        namespaceSelector: labelSelector,
        matchLabelKeys: list(text),
        mismatchLabelKeys: list(text),
      }),
    ),
  }),
);

export const podSpec = z.object({
  containers: z.array(container).min(1),
  initContainers: list(container),
  resources,
  overhead: quantities,
  nodeName: text,
  nodeSelector: labels,
  affinity: optional(
    z.object({
      nodeAffinity: optional(
        z.object({
          requiredDuringSchedulingIgnoredDuringExecution: optional(
            z.object({ nodeSelectorTerms: z.array(nodeSelectorTerm).min(1) }),
          ),
        }),
      ),
      podAffinity,
      podAntiAffinity: podAffinity,
    }),
  ),
  tolerations: list(toleration),
  topologySpreadConstraints: list(
    z.object({ topologyKey: z.string(), maxSkew: integer, whenUnsatisfiable: text, labelSelector }),
  ),
  volumes: list(
    z.object({
      name: text,
      persistentVolumeClaim: optional(z.object({ claimName: text })),
      ephemeral: optional(z.object({})),
    }),
  ),
  hostNetwork: boolean,
  hostUsers: boolean,
  priority: integer,
  resourceClaims: list(z.object({ name: text })),
  runtimeClassName: text,
  schedulerName: text,
  schedulingGates: list(z.object({ name: text })),
});
