import { z } from 'zod';
import { invalidInput } from './api-error.ts';
import { areValidLabels } from './labels.ts';

const MAX_USER_DATA = 32_768;
export const MAX_FIREWALLS = 5;
const HOST_NAME = /^(?=.{1,63}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/i;

const id = z.int().positive();
const idOrName = z.union([id, z.string()]);
const labels = z.record(z.string(), z.string()).refine(areValidLabels, 'invalid label');
const userData = z
  .string()
  .refine((text) => Buffer.byteLength(text) <= MAX_USER_DATA, 'user_data is too long');

export const createServerBody = z.object({
  name: z.string().regex(HOST_NAME, 'name must be a valid host name'),
  server_type: idOrName,
  image: idOrName,
  location: z.string().default('fsn1'),
  labels: labels.default({}),
  user_data: userData.default(''),
  ssh_keys: z.array(idOrName).default([]),
  firewalls: z
    .array(z.object({ firewall: id }))
    .max(MAX_FIREWALLS, 'too many firewalls')
    .default([]),
  networks: z.array(id).default([]),
  placement_group: id.optional(),
  public_net: z
    .object({
      enable_ipv4: z.boolean().default(true),
      enable_ipv6: z.boolean().default(true),
      ipv4: id.nullish(),
    })
    .prefault({}),
  start_after_create: z.boolean().default(true),
});

export const rebuildServerBody = z.object({ image: idOrName, user_data: userData.optional() });

export const updateServerBody = z.object({ labels: labels.optional() });

const firewallTargets = z.array(z.object({ type: z.literal('server'), server: z.object({ id }) }));
export const applyFirewallBody = z.object({ apply_to: firewallTargets });
export const removeFirewallBody = z.object({ remove_from: firewallTargets });

export const attachBody = z.object({ network: id, ip_range: z.cidrv4().optional() });

export const placementGroupBody = z.object({
  name: z.string().min(1),
  type: z.literal('spread'),
  labels: labels.default({}),
});

export function parseBody<T>(schema: z.ZodType<T>, body: unknown): T {
  const result = schema.safeParse(body);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw invalidInput(String(issue?.path[0] ?? 'body'), issue?.message ?? 'invalid input');
}
