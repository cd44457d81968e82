// The JSON of HCLOUD_CLUSTER_CONFIG.
import { z } from 'zod';
import { isMapping } from '../../config/document.ts';
import { quote } from '../../config/problems.ts';
import type { Note } from './source.ts';

const text = z.string().nullish();
const labels = z.record(z.string(), text).nullish();

/** As Go reads JSON: keys match in any letter case, and unknown ones are passed over. */
function struct<Shape extends z.ZodRawShape>(
  shape: Shape,
  note: Note,
): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const known = new Map(Object.keys(shape).map((key) => [key.toLowerCase(), key]));
  return z.preprocess((value) => {
    if (!isMapping(value)) return value;
    const entries = Object.entries(value).flatMap(([written, item]) => {
      const key = known.get(written.toLowerCase());
      if (key) return [[key, item] as const];
      if (item) note(`Left out the unknown key ${quote(written)} of the cluster config.`);
      return [];
    });
    return Object.fromEntries(entries);
  }, z.object(shape));
}

// oxlint-disable-next-line typescript/explicit-function-return-type -- the type is its shape
function schemaOf(note: Note) {
  const imagesForArch = struct({ amd64: text, arm64: text }, note).nullish();
  const nodeConfig = struct(
    {
      cloudInit: text,
      imagesForArch,
      labels,
      serverLabels: labels,
      taints: z.array(struct({ key: text, value: text, effect: text }, note)).nullish(),
      subnetIPRange: text,
      firewalls: z.array(z.union([z.string(), z.int()]).transform(String)).nullish(),
      placementGroup: text,
    },
    note,
  );
  const nodeConfigs = z
    .record(z.string(), nodeConfig)
    .transform((all) => new Map(Object.entries(all)));
  return struct({ imagesForArch, defaultSubnetIPRange: text, nodeConfigs }, note);
}

export type ClusterConfig = z.output<ReturnType<typeof schemaOf>>;
export type NodeConfig = NonNullable<ReturnType<ClusterConfig['nodeConfigs']['get']>>;

export function parseClusterConfig(json: string, variable: string, note: Note): ClusterConfig {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    // The parser's message quotes the text, which holds user-data.
    throw new Error(`${variable} does not give valid JSON. Look for a comment or a stray comma.`);
  }
  const { data, error } = schemaOf(note).safeParse(value);
  if (error) throw new Error(`${variable} is not a cluster config:\n${z.prettifyError(error)}`);
  return data;
}
