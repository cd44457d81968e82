import { z } from 'zod';

// Only the fields that we use, so that Hetzner can add and drop others.
const id = z.number();
/** Only shown to people, so a server without one is no error. */
const ip = z.string().optional().catch(undefined);
const labels = z.record(z.string(), z.string());
const time = z.iso.datetime({ offset: true }).transform((text) => Date.parse(text));
const architecture = z.string().transform((name) => (name === 'arm' ? 'arm64' : 'amd64'));
const net = z.object({ net: z.string() }).transform((price) => Number(price.net));
const price = z.object({ location: z.string(), price_hourly: net, price_monthly: net });

const machine = z.object({
  name: z.string(),
  architecture,
  cpu_type: z.string().optional(),
  cores: z.number(),
  memory: z.number(),
  disk: z.number(),
});

export const serverType = machine.extend({
  id,
  prices: z.array(price),
  locations: z.array(
    z.object({
      name: z.string(),
      available: z.boolean().default(true),
      deprecation: z.object({ unavailable_after: time }).nullish(),
    }),
  ),
});

export const server = z.object({
  id,
  name: z.string(),
  status: z.string(),
  created: time,
  labels,
  server_type: machine,
  location: z.object({ name: z.string() }),
  image: z.object({ id }).nullish(),
  public_net: z.object({
    ipv4: z.object({ ip }).nullish(),
    ipv6: z.object({ ip }).nullish(),
    firewalls: z.array(z.object({ id, status: z.string() })).default([]),
  }),
  load_balancers: z.array(id).default([]),
  volumes: z.array(id).default([]),
  private_net: z.array(z.object({ network: id.optional(), ip })),
  placement_group: z.object({ id }).nullish(),
  protection: z.object({ delete: z.boolean() }),
});

export const action = z.object({
  id,
  command: z.string(),
  status: z.string(),
  error: z.object({ code: z.string(), message: z.string() }).nullish(),
});

export const image = z.object({
  id,
  name: z.string().nullish(),
  description: z.string().default(''),
  status: z.string(),
  architecture,
  created: time,
  disk_size: z.number(),
  labels: labels.optional(),
});

export const named = z.object({ id, name: z.string() });

export const location = named.extend({ network_zone: z.string() });

export const network = named.extend({
  subnets: z.array(z.object({ ip_range: z.string().optional(), network_zone: z.string() })),
  servers: z.array(id),
});

const selectorTargets = z
  .array(z.object({ label_selector: z.object({ selector: z.string() }).nullish() }))
  .transform((targets) => targets.flatMap((target) => target.label_selector?.selector ?? []));

/** `applied_to` and `targets` are cut down to their label selectors. */
export const firewall = named.extend({ applied_to: selectorTargets });
export const loadBalancer = named.extend({ targets: selectorTargets });

export const placementGroup = named.extend({ labels, servers: z.array(id) });

export const primaryIp = named.extend({
  ip: z.string(),
  type: z.string(),
  location: z.object({ name: z.string() }),
  assignee_id: id.nullish(),
  auto_delete: z.boolean(),
  blocked: z.boolean().default(false),
  labels,
});

export const pricing = z.object({
  currency: z.string(),
  primary_ips: z.array(z.object({ type: z.string(), prices: z.array(price) })),
});

export const pagination = z.object({
  meta: z.object({
    pagination: z.object({
      next_page: z.number().nullish(),
      last_page: z.number().nullish(),
      total_entries: z.number().nullish(),
    }),
  }),
});

const errorDetails = z
  .array(z.object({ name: z.string(), messages: z.array(z.string()).optional().catch(undefined) }))
  .nullish();

export const errorReply = z.object({
  error: z.object({
    code: z.string(),
    message: z.string(),
    details: z.object({ fields: errorDetails, limits: errorDetails }).optional().catch(undefined),
  }),
});

export type Server = z.infer<typeof server>;
export type ServerType = z.infer<typeof serverType>;
export type Action = z.infer<typeof action>;
export type Image = z.infer<typeof image>;
export type Named = z.infer<typeof named>;
export type Location = z.infer<typeof location>;
export type Network = z.infer<typeof network>;
export type Firewall = z.infer<typeof firewall>;
export type LoadBalancer = z.infer<typeof loadBalancer>;
export type PlacementGroup = z.infer<typeof placementGroup>;
export type PrimaryIp = z.infer<typeof primaryIp>;
export type ErrorReply = z.infer<typeof errorReply>;
export type Pricing = z.infer<typeof pricing>;
