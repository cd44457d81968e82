// The conditions as they stand in the status ConfigMap, for people and for `status`.
import { parse, stringify } from 'yaml';
import { z } from 'zod';
import { isoDate } from '../../time/iso-date.ts';
import { conditionSchema, type Condition } from './condition.ts';

/** A ConfigMap holds 1 MiB. */
const MOST_CONDITIONS = 300;
export const LONGEST_MESSAGE = 1000;
const SEVERITIES = ['error', 'warning', 'info'];

const publishedSchema = z.object({
  updatedAt: isoDate,
  /** How many more there are. */
  omitted: z.number().optional(),
  conditions: z.array(
    conditionSchema.extend({ retryAt: isoDate.optional(), since: isoDate.optional() }),
  ),
});

export type Published = z.output<typeof publishedSchema>;

export function formatPublished(all: readonly Condition[], updatedAt: number): string {
  const conditions = all
    .toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))
    .slice(0, MOST_CONDITIONS)
    .map((each) => ({ ...each, message: each.message.slice(0, LONGEST_MESSAGE) }));
  const omitted = all.length - conditions.length || undefined;
  return stringify(publishedSchema.encode({ updatedAt, omitted, conditions }), { lineWidth: 0 });
}

/** Throws on text that we did not write. */
export function readPublished(text: string): Published {
  const { data } = publishedSchema.safeParse(parse(text));
  if (!data) throw new Error('The status ConfigMap does not contain a valid provider status.');
  return data;
}
