// The lasting format: every later release must understand what this file writes on Nodes.
// docs/reference/labels-and-marks.md lists the marks.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { REPLACEMENT_REASONS } from '../fleet/state/replacement.ts';
import { DRAIN_ANNOTATION } from '../kubernetes/node.ts';
import { OUTDATED_LABEL, OWN_PREFIX, labelPairs, type Labels } from '../pools/labels.ts';
import { isoDate } from '../time/iso-date.ts';

const CHECKED = `${OWN_PREFIX}checked`;
const IMPORTED = `${OWN_PREFIX}imported-labels`;
const HOLD = `${OWN_PREFIX}hold`;
const ADDED_LABELS = `${OWN_PREFIX}added-labels`;
const ANNOTATIONS = `${OWN_PREFIX}annotations`;
const COMMAND = `${OWN_PREFIX}command`;
const BACKOFF = `${OWN_PREFIX}replace-backoff`;
/** A person sets this one. */
export const REPLACE = `${OWN_PREFIX}replace`;

/** Each candidate of a disruption command carries the whole of it. */
const commandSchema = z.object({
  owner: z.string(),
  reason: z.enum(REPLACEMENT_REASONS),
  /** Server ids, in the order in which they are drained. */
  candidates: z.array(z.number()),
  /** Server names. A purchase has its name before it has an id. */
  replacements: z.array(z.string()),
  /** Whether its replacements must stay Ready for a while before the drain. */
  hasProbation: z.boolean(),
  /** Whether its candidates had pods that run to completion when it was planned. */
  awaitsCompletion: z.boolean().optional(),
  /** Whether its candidate's server is rebuilt, and not deleted. */
  isRebuild: z.boolean().optional(),
  startedAt: isoDate,
});

/** `cordoned` and `excluded` (from load balancers) say that we did so, and not a person before us. */
const drainSchema = z.object({
  owner: z.string(),
  evictAt: isoDate,
  cordoned: z.boolean(),
  excluded: z.boolean(),
  /** By `kind/namespace/name`: how many ready pods each workload with one on the Node had before. */
  readyCounts: z.record(z.string(), z.number()).optional(),
  /** The uids of the pods that would come back after an eviction, and so are evicted once. */
  finalPods: z.array(z.string()).optional(),
  /** When the Node was last found empty, just before its server's delete. */
  verifiedAt: isoDate.optional(),
});

const backoffSchema = z.object({
  reason: z.string(),
  tries: z.number(),
  until: isoDate,
  detail: z.string(),
  action: z.string().optional(),
  /** After a failed replacement: a hash of the pool's settings. It pauses the pool while those hold. */
  launchSettings: z.string().optional(),
});

export type CommandMark = z.output<typeof commandSchema>;
export type DrainMark = z.output<typeof drainSchema>;
export type Backoff = z.output<typeof backoffSchema>;

type Mark = Record<string, string | null>;

export interface Hold {
  /** The config's `cluster`, since two installations may share one Kubernetes cluster. */
  readonly owner: string;
  /** NaN when a person has garbled it. */
  readonly until: number;
}

export interface Marks {
  /** The Node has been given what its server was launched with. */
  readonly checked: boolean;
  /** The labels that we imported, with the values that we gave them. */
  readonly imported: ReadonlyMap<string, string>;
  /** Present when hcloud-pools set scale-down-disabled. */
  readonly hold?: Hold;
  /** The keys of the labels that we added after its launch. */
  readonly addedLabels: readonly string[];
  /** The keys of the `nodeAnnotations` that we set, each with the hash of its value. */
  readonly annotations: ReadonlyMap<string, string>;
  /** Present while it is a candidate of a running command. */
  readonly command?: CommandMark;
  /** Present while we have it cordoned. */
  readonly drain?: DrainMark;
  /** Present once its replacement has been given up. */
  readonly backoff?: Backoff;
}

/** Each loop reads every Node's marks, and a Node's annotations are never changed in place. */
const marksByAnnotations = new WeakMap<Labels, Marks>();

export function readMarks(annotations: Labels): Marks {
  return marksByAnnotations.getOrInsertComputed(annotations, parseMarks);
}

function parseMarks(annotations: Labels): Marks {
  const [owner, until = ''] = annotations[HOLD]?.split(' until ') ?? [];
  return {
    checked: CHECKED in annotations,
    imported: readPairs(annotations[IMPORTED]),
    hold: owner === undefined ? undefined : { owner, until: Date.parse(until) },
    addedLabels: annotations[ADDED_LABELS]?.split(',') ?? [],
    annotations: readPairs(annotations[ANNOTATIONS]),
    command: readJson(commandSchema, annotations[COMMAND]),
    drain: readJson(drainSchema, annotations[DRAIN_ANNOTATION]),
    backoff: readJson(backoffSchema, annotations[BACKOFF]),
  };
}

function readPairs(text = ''): Map<string, string> {
  const pairs = text.matchAll(/([^,=]+)=([^,]*)/g);
  return new Map(Array.from(pairs, ([, key = '', value = '']) => [key, value]));
}

/** Undefined when a person has garbled it. */
function readJson<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  try {
    return text === undefined ? undefined : schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function valueHash(value: string): string {
  return createHash('sha256').update(value).digest('hex').slice(0, 8);
}

export function addedLabelsMark(keys: readonly string[]): Mark {
  return { [ADDED_LABELS]: keys.join(',') || null };
}

export function annotationsMark(annotations: Labels): Mark {
  const pairs = Object.entries(annotations).map(([key, value]) => `${key}=${valueHash(value)}`);
  return { [ANNOTATIONS]: pairs.sort().join(',') || null };
}

export function commandMark(command: Marks['command']): Mark {
  return { [COMMAND]: command ? JSON.stringify(commandSchema.encode(command)) : null };
}

export function drainMark(drain: Marks['drain']): Mark {
  return { [DRAIN_ANNOTATION]: drain ? JSON.stringify(drainSchema.encode(drain)) : null };
}

export function backoffMark(backoff: Marks['backoff']): Mark {
  return { [BACKOFF]: backoff ? JSON.stringify(backoffSchema.encode(backoff)) : null };
}

export function checkedMark(): Mark {
  return { [CHECKED]: 'true' };
}

export function importedMark(labels: Labels): Mark {
  return { [IMPORTED]: labelPairs(labels).join(',') || null };
}

export function holdMark(hold: Hold | undefined): Mark {
  return { [HOLD]: hold ? `${hold.owner} until ${new Date(hold.until).toISOString()}` : null };
}

/** A label, unlike the others, so that `kubectl drain -l` can select it. */
export function outdatedMark(reason: string | undefined): Mark {
  return { [OUTDATED_LABEL]: reason ?? null };
}
