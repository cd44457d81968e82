// A scale-up that the autoscaler could make, and what it would cost.
import { GIBIBYTE, type Resources } from '../pools/capacity.ts';
import type { Pool } from '../pools/pool.ts';

export interface PendingPod {
  readonly uid: string;
  readonly requests: Resources;
}

/** A scale-up that the autoscaler has simulated: this many servers of one group place these pods. */
export interface ExpansionOption {
  readonly groupId: string;
  readonly nodeCount: number;
  readonly pods: readonly PendingPod[];
}

export interface Candidate extends ExpansionOption {
  readonly pool: Pick<Pool, 'name' | 'priority' | 'pick'>;
  readonly location: string;
  /** The pool's nodes in `location`. Absent for a pool without `spread`. */
  readonly locationNodeCount?: number;
  /** The offering's place in its pool's order of preference, from 0. */
  readonly preference: number;
  /** Of one Node. */
  readonly allocatable: Resources;
  /** Of one server and its IPv4 address. */
  readonly hourlyPrice?: number;
  /** By how much the pool's demand is expected to grow beyond these pods. Default: not at all. */
  readonly expectedGrowth?: Pick<Resources, 'cpu' | 'memory'>;
}

/** Hetzner's shared types have 2 GB for each core, so that much memory weighs as much as a core. */
const BYTES_PER_MILLICORE = (2 * GIBIBYTE) / 1000;
/** A pod that requests nothing still takes one of a Node's 110 places. */
const LEAST_WORK = 20;

/** In millicores. Whole numbers, so that the order in which pods are listed cannot break a tie. */
const workOf = ({ requests: { cpu, memory } }: PendingPod): number =>
  Math.max(LEAST_WORK, Math.round(cpu + memory / BYTES_PER_MILLICORE));

/** Options place different pods, so their prices compare only for each unit of what is requested. */
export function costOfWork(candidate: Candidate): number {
  const { hourlyPrice, nodeCount, pods } = candidate;
  const work = pods.reduce((sum, pod) => sum + workOf(pod), 0);
  if (hourlyPrice === undefined || work === 0) return Infinity;
  return hourlyPrice * (nodeCount / (work + getFutureWork(candidate, work)));
}

/** The part of the expected growth that its servers would hold, if later pods resemble these. */
function getFutureWork(
  { allocatable, expectedGrowth, nodeCount, pods }: Candidate,
  work: number,
): number {
  if (!expectedGrowth) return 0;
  const getShare = (name: 'cpu' | 'memory'): number =>
    pods.reduce((sum, { requests }) => sum + requests[name], 0) / (allocatable[name] * nodeCount);
  const usedShare = Math.max(getShare('cpu'), getShare('memory'));
  const growth = expectedGrowth.cpu + expectedGrowth.memory / BYTES_PER_MILLICORE;
  return usedShare > 0 ? Math.min(work / usedShare - work, growth) : 0;
}

/** No packing needs fewer Nodes: pods that take over half of one cannot share it. */
function fewestNodes(pods: readonly PendingPod[], allocatable: Resources): number {
  const needs = (['cpu', 'memory'] as const).flatMap((name) => {
    const shares = pods.map(({ requests }) => requests[name] / allocatable[name]);
    const total = shares.reduce((sum, share) => sum + share, 0);
    return [Math.ceil(total), shares.filter((share) => share > 0.5).length];
  });
  return Math.max(...needs);
}

/**
 * Whether `wider` places the pods of `narrow` and more, and buying `narrow` first would save
 * nothing. Small pods can often fill the gaps on servers that large ones need anyway.
 */
export function isCoveredBy(narrow: Candidate, wider: Candidate): boolean {
  if (wider.pods.length <= narrow.pods.length || wider.hourlyPrice === undefined) return false;
  const placed = new Set(narrow.pods.map(({ uid }) => uid));
  const rest = wider.pods.filter(({ uid }) => !placed.has(uid));
  if (wider.pods.length - rest.length < narrow.pods.length) return false;
  const nodesSaved = wider.nodeCount - fewestNodes(rest, wider.allocatable);
  return nodesSaved * wider.hourlyPrice <= narrow.nodeCount * (narrow.hourlyPrice ?? Infinity);
}
