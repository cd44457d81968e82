// The config's shape. docs/reference/configuration.md and schema/ are generated from this file.
import { z } from 'zod';
import { BOOTSTRAPS, PICKS, REPLACE_TRIGGERS, SPREADS } from '../pools/pool.ts';
import { TAINT_EFFECTS } from '../pools/taints.ts';
import { HETZNER_NAME, requirementsSchema } from './server-type.ts';
import * as v from './values.ts';

export const MAX_POOLS = 1000;
// Each is compared with every label of every server.
export const MAX_PREFIXES = 100;
const MAX_SERVERS = 100_000;
const MAX_SURGE = 100;
const MAX_PRIORITY = 1_000_000;
// Their product is the number of ranks that priorities.ts has for each `priority`.
const MAX_TYPES = 50;
const MAX_LOCATIONS = 20;

/** Null removes what `defaults` set. */
function key<T extends z.ZodType>(schema: T, meaning: string, fallback?: number | boolean): Key<T> {
  const suffix = fallback === undefined ? '' : ` Default: \`${String(fallback)}\`.`;
  return schema.nullish().describe(meaning + suffix);
}
type Key<T extends z.ZodType> = z.ZodOptional<z.ZodNullable<T>>;

function choices(max: number, hint: string): z.ZodType<string[]> {
  return v
    .oneOrMany(v.text(hint, HETZNER_NAME), hint, max)
    .transform((names) => [...new Set(names.map((name) => name.toLowerCase()))]);
}

const SERVER_TYPE =
  'Write a server type such as cx23, a list such as [cx23, cpx22], or requirements such as {minCores: 2}.';
const serverType = z.union([choices(MAX_TYPES, SERVER_TYPE), requirementsSchema], SERVER_TYPE);

const IMAGE = 'Write a name, an id, a label selector, or {amd64: …, arm64: …}.';
const imageReference = v.text(IMAGE, /^\S.{0,999}$/);
const image = z.union(
  [imageReference, v.fields({ amd64: imageReference.nullish(), arm64: imageReference.nullish() })],
  IMAGE,
);

const LABELS = 'Write a list such as [a, b=1], or a map such as {a: "", b: 1}.';
const labelMap = z.record(z.string(), v.text('Write one value, or null to remove it.').nullish());
const labelItem = z.union([v.text(LABELS), labelMap], 'Write key or key=value.');
const labels = z.union([z.array(labelItem), labelMap, v.text(LABELS)], LABELS);

const TAINT = 'Write key=value:Effect, key:Effect or {key, value, effect}.';
const taintFields = v.fields({
  key: v.text("Write the taint's key."),
  value: v.text("Write the taint's value.").nullish(),
  effect: z.string(`Write one of ${TAINT_EFFECTS.join(', ')}.`).meta({ enum: [...TAINT_EFFECTS] }),
});
const taintMap = z.record(z.string(), v.text('Write value:Effect, Effect or null.').nullish());
/** In a list, `{name: null}` removes a default. */
const removals = z.record(z.string(), z.null('In a list, a map only removes: {name: null}.'));
const taints = z.union(
  [z.array(z.union([v.text(TAINT), taintFields, removals], TAINT)), v.text(TAINT), taintMap],
  TAINT,
);

const references = z.union(
  [
    v.reference,
    z.array(z.union([v.reference, removals], 'Write a name or an id.')),
    z.record(z.string(), v.flag.nullable()),
  ],
  'Write a list of names or ids, or a map such as {added: true, removed: null}.',
);

const reserved = v.fields({
  cpu: v.cpu.nullish(),
  memory: v.bytes.nullish(),
  'ephemeral-storage': v.bytes.nullish(),
  pid: v.count.nullish(),
});

const evictionHard = v.fields({
  'memory.available': v.threshold.nullish(),
  'nodefs.available': v.threshold.nullish(),
  'nodefs.inodesFree': v.threshold.nullish(),
  'imagefs.available': v.threshold.nullish(),
  'imagefs.inodesFree': v.threshold.nullish(),
  'pid.available': v.threshold.nullish(),
});

const kubelet = v.fields({
  maxPods: key(v.wholeNumber(1, 10_000), 'The most pods on a node.', 110),
  kubeReserved: key(reserved, "Reserved for Kubernetes' daemons, such as `{memory: 300Mi}`."),
  systemReserved: key(reserved, 'Reserved for the operating system.'),
  evictionHard: key(evictionHard, 'When pods are evicted: an amount or a percentage for a signal.'),
});

const autoscaling = v.fields({
  scaleDownUtilizationThreshold: key(
    v.share,
    'A node with a utilization below this (0 to 1) may be removed.',
  ),
  scaleDownGpuUtilizationThreshold: key(v.share, 'The same for GPUs.'),
  scaleDownUnneededTime: key(
    v.duration,
    'How long a node must be unneeded before it is removed, such as `5m`.',
  ),
  scaleDownUnreadyTime: key(v.duration, 'The same for a node that is not ready.'),
  maxNodeProvisionTime: key(
    v.duration.refine((time) => time > 0, 'Write a time above zero, or no server could ever join.'),
    'How long a server may take to join.',
  ),
  zeroOrMaxNodeScaling: key(v.flag, 'Scale all at once between 0 and `max`.'),
  ignoreDaemonSetsUtilization: key(v.flag, "Leave DaemonSets out of a node's utilization."),
});

const TRIGGERS = `Write any of ${REPLACE_TRIGGERS.join(', ')}.`;
const trigger = z.enum(REPLACE_TRIGGERS, TRIGGERS);
const lasting = v.duration.refine((time) => time > 0, 'Write a time above zero.');

const window = v.fields({
  start: v
    .text("Write when it opens, as in cron: '0 2 * * 1-5'.", /^.{1,200}$/)
    .describe('Required. When the window opens, as a cron expression with five fields.'),
  duration: lasting.describe('Required. How long it stays open.'),
  timeZone: key(v.text('Write a time zone such as Europe/Berlin.'), 'Default: `UTC`.'),
});

const replace = v.fields({
  when: key(
    z.union([trigger, z.array(trigger)], TRIGGERS),
    'Which nodes are replaced: the `outdated`, the `unhealthy`, `fallback` servers once a cheaper type is back, and the `underutilized`, whose pods cheaper servers would hold.',
  ),
  maxAge: key(lasting, 'Older servers are replaced, such as after `720h`.'),
  surge: key(
    v.wholeNumber(1, MAX_SURGE),
    'How many are replaced at once, and so by how many the pool may exceed `max`.',
    1,
  ),
  drainTimeout: key(
    lasting,
    'How long evictions may be refused, or moved pods stay unready, before the node is put back in service. Default: `15m`.',
  ),
  consolidateAfter: key(
    lasting,
    'With `underutilized`: how long a saving must last before it is taken. Default: `10m`.',
  ),
  window: key(window, 'When a replacement may begin. Unhealthy and annotated nodes do not wait.'),
});

export const poolSchema = v.fields({
  min: key(v.wholeNumber(0, MAX_SERVERS), 'The fewest servers.', 0),
  max: key(
    v.wholeNumber(0, MAX_SERVERS),
    'Required. The most servers, over all types and locations. `0` stops growth, ignores `min` and lets the pool shrink.',
  ),
  maxMonthlyCost: key(
    v.money,
    "The most that the pool's servers may [cost a month](../guides/cost.md#a-cost-limit): net, with IPv4 addresses, in the account's currency.",
  ),
  serverType: key(
    serverType,
    'Required. A server type, a list with the most preferred first, or a map of [requirements](#servertype). Names take any letter case.',
  ),
  location: key(
    choices(MAX_LOCATIONS, 'Write a location such as fsn1, or a list such as [fsn1, nbg1].'),
    'Required. A location, or a list with the most preferred first. Any letter case.',
  ),
  spread: key(
    z.enum(SPREADS, `Write ${SPREADS.join(' or ')}.`),
    "Keeps the pool's nodes [even over its locations](../guides/cost.md#spread-over-locations).",
  ),
  pick: key(
    z.enum(PICKS, `Write ${PICKS.join(' or ')}.`),
    'Which of the types and locations that fit is bought: the `first` in the order of the lists, or the `cheapest`. Default: `first`, or `cheapest` with requirements.',
  ),
  priority: key(
    v.wholeNumber(-MAX_PRIORITY, MAX_PRIORITY),
    'Among pools that fit a pod, the highest wins, and then the cheapest.',
    0,
  ),
  image: key(
    image,
    'Required. A name, an id or a label selector (the newest snapshot that matches), or one for each architecture.',
  ),
  bootstrap: key(
    z.enum(BOOTSTRAPS, `Write one of ${BOOTSTRAPS.join(', ')}.`),
    'Required. How the user-data joins the cluster, and so how labels reach the kubelet.',
  ),
  userDataFile: key(
    v.text('Write a path. The user-data itself goes under userData.', /^.{1,255}$/),
    'The file with the user-data that joins a server to the cluster, relative to the config. This or `userData` is required.',
  ),
  userData: key(
    z.string('Write "userData: |", with the text indented below it.'),
    'The user-data itself. It makes the config a secret.',
  ),
  network: key(v.reference, 'The name or id of a private network.'),
  subnet: key(v.ipRange, 'The subnet of `network` to join, as a CIDR.'),
  publicIPv4: key(v.flag, 'Whether servers get a public IPv4 address.', true),
  publicIPv6: key(v.flag, 'Whether servers get a public IPv6 network.', true),
  primaryIPs: key(
    v.text('Write one label selector, such as use=egress.', /^[\w!][\w!=(),./ -]{0,999}$/),
    'A label selector for [reserved primary IPv4 addresses](../guides/recipes.md#stable-addresses). Each server takes a free one in its location, and the pool stops growing when none is free.',
  ),
  sshKeys: key(
    references,
    'Names or ids. With none, Hetzner e-mails a root password for every server.',
  ),
  firewalls: key(references, 'Names or ids, at most 5.'),
  placementGroup: key(
    v.reference,
    '`auto` spreads servers over as many groups of 10 as needed. A name or id uses that group, and the `max` of its pools must sum to 10 or less.',
  ),
  labels: key(labels, 'Labels on the server, the template and the Node.'),
  serverLabels: key(labels, 'Labels on the server only.'),
  nodeLabels: key(labels, 'Labels on the template and the Node only.'),
  nodeAnnotations: key(
    z.record(
      z.string(),
      v.text('Write one value, with quotes around JSON, or null to remove it.').nullish(),
      'Write a map such as {example.com/owner: ops}.',
    ),
    'Annotations on the Node.',
  ),
  taints: key(taints, 'Taints on the template and the Node.'),
  kubelet: key(kubelet, 'Settings for the kubelet, which also apply to the template.'),
  autoscaling: key(
    autoscaling,
    "Overrides the autoscaler's flags of the same names for this pool.",
  ),
  keepPaidHour: key(v.flag, 'Keep an idle node until its paid hour is nearly over.', false),
  replace: key(
    replace,
    'When and how nodes are [replaced](../guides/keeping-current.md) automatically.',
  ),
  zoneLabel: key(
    v.flag,
    'Whether templates have `topology.kubernetes.io/zone`. Set it to `false` if your cloud controller gives Nodes none.',
    true,
  ),
});
// The JSON Schema then states each of these once, and refers to it.
for (const [id, schema] of Object.entries({ pool: poolSchema, labels, references, reserved })) {
  z.globalRegistry.add(schema, { id });
}

export type Settings = z.output<typeof poolSchema>;

const PREFIXES = 'Write a list of key prefixes, such as [example.com/].';
const prefix = v.text(PREFIXES, /^[A-Za-z0-9][\w./-]*$/);

const taintKey = v.text('Write a taint key, with no value or effect.', /^[\w./-]+$/);
// Not strict: a values file is a valid config, and the chart has more keys in this map.
const autoscaler = z.looseObject(
  {
    extraStartupTaints: key(
      z.array(taintKey, 'Write a list of taint keys, such as [example.com/agent-not-ready].'),
      'The keys of your own [startup taints](node-sync.md#startup-taints).',
    ),
  },
  'Write a map such as {extraStartupTaints: [example.com/agent-not-ready]}.',
);

export const configSchema = v.fields({
  cluster: v
    .text(`Write the cluster's name: ${v.LABEL_VALUE_RULE}.`, v.LABEL_VALUE)
    .min(1)
    .describe(
      'Required. Marks servers as belonging to this cluster. Unique in the Hetzner project, and never changed.',
    ),
  defaults: key(poolSchema, 'Any pool key, for every pool.'),
  pools: z
    .record(z.string(), poolSchema.nullish(), "Write a map from each pool's name to its keys.")
    .describe("Required. Each pool's name and its keys."),
  importServerLabels: key(
    z.union([z.array(prefix).max(MAX_PREFIXES, `List at most ${MAX_PREFIXES}.`), prefix], PREFIXES),
    'Key prefixes. A server label that starts with one is copied to the Node, and kept up to date.',
  ),
  autoscaler: key(
    autoscaler,
    'Its `extraStartupTaints` lists the keys of your own [startup taints](node-sync.md#startup-taints). Its other keys are chart values, and are ignored.',
  ),
});

/** Top-level keys that only hold anchors. */
export const EXTENSION_KEY = /^x-/;
