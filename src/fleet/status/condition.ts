import { z } from 'zod';

/** What needs a person's attention, or explains a wait. The log, Events, metrics and `status` show it. */
export const conditionSchema = z.object({
  /** One word for its kind. docs/reference/conditions.md lists them. */
  reason: z.string(),
  /** For a pool, `error` means that it cannot grow. */
  severity: z.enum(['info', 'warning', 'error']),
  pool: z.string().optional(),
  /** The node groups that it closes or, as an `info`, delays. */
  groups: z.array(z.string()).optional(),
  server: z.string().optional(),
  /** The cause. It stays the same while the condition lasts, since it tells repeats apart. */
  message: z.string(),
  /** What a person can do. */
  action: z.string().optional(),
  /** The date of the next try. */
  retryAt: z.number().optional(),
  /** The date at which the leader's provider first saw it. */
  since: z.number().optional(),
});

export type Condition = Readonly<z.output<typeof conditionSchema>>;

const MOST_OF_A_KIND = 5;

export function keyOf({ reason, pool, server, message }: Condition): string {
  return JSON.stringify([reason, pool, server, message]);
}

/** The cause, and what to do. */
export function textOf({ message, action }: Condition): string {
  return action ? `${message}. ${action}` : message;
}

/** One line that names its pool too. */
export function lineOf(condition: Condition): string {
  const { severity, pool, server } = condition;
  if (pool === undefined) return textOf(condition);
  const verb = severity === 'error' && !server ? ' cannot grow' : '';
  return `Pool ${pool}${verb}: ${textOf(condition)}`;
}

/** Keeps a pool's first few of each reason, and counts the rest in one more. */
export function aggregate(conditions: readonly Condition[]): Condition[] {
  const kinds = new Map<string, Condition[]>();
  for (const condition of conditions) {
    const kind = `${condition.pool ?? ''} ${condition.reason}`;
    if (!kinds.get(kind)?.push(condition)) kinds.set(kind, [condition]);
  }
  return [...kinds.values()].flatMap((all) => {
    const [first, ...others] = all.slice(MOST_OF_A_KIND);
    if (!first || others.length === 0) return all;
    const { reason, pool } = first;
    const message = `${others.length + 1} more have the condition ${reason}`;
    return [...all.slice(0, MOST_OF_A_KIND), { reason, severity: 'info', pool, message }];
  });
}
