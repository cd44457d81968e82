import type { ManagedServer } from '../fleet/managed-server.ts';
import { HOUR, MINUTE } from '../time/clock.ts';
import { holdMark, readMarks, type Hold } from './marks.ts';
import {
  SCALE_DOWN_DISABLED,
  isBeingRemoved,
  type Changes,
  type ClusterNode,
} from '../kubernetes/node.ts';

/**
 * Beyond its unneeded time, the autoscaler takes two loops of 10 s and waits 5 s after tainting. The
 * rest is for our own sweep, a drain, and bursts, which it removes ten Nodes at a time.
 */
const RELEASE_MARGIN = 3 * MINUTE;

/**
 * When the hold for the current paid hour ends. Undefined when the Node is not to be held now. A
 * replacement is held from hour to hour, since the autoscaler would remove it while it is still empty.
 */
export function holdEnd(node: ClusterNode, server: ManagedServer, now: number): number | undefined {
  const { keepPaidHour, outdated, createdAt, isReplacement, annotations } = server;
  if (isBeingRemoved(node) || SCALE_DOWN_DISABLED in annotations) return undefined;
  const paidUntil = createdAt + (Math.floor(Math.max(0, now - createdAt) / HOUR) + 1) * HOUR;
  // The autoscaler would evict the pods that a drain is waiting for.
  if (readMarks(node.annotations).drain) return paidUntil;
  if (node.cordoned) return undefined;
  if (isReplacement) return paidUntil;
  if (!keepPaidHour || outdated || !node.ready) return undefined;
  const end = paidUntil - keepPaidHour.unneededTime - RELEASE_MARGIN;
  return now < end ? Math.floor(end) : undefined;
}

/** Whether a person has told the autoscaler to keep the Node. */
export function isPinned(node: ClusterNode): boolean {
  return node.annotations[SCALE_DOWN_DISABLED] === 'true' && !isOurHold(node);
}

function isOurHold({ annotations, pinnedByOthers }: ClusterNode): boolean {
  const isMarked = readMarks(annotations).hold !== undefined;
  return isMarked && annotations[SCALE_DOWN_DISABLED] === 'true' && !pinnedByOthers;
}

/** The annotations that place `wanted` on a Node or, without one, release it. */
export function holdAnnotations(node: ClusterNode, wanted: Hold | undefined): Changes {
  const { hold } = readMarks(node.annotations);
  if (SCALE_DOWN_DISABLED in node.annotations && !isOurHold(node)) return holdMark(undefined);
  // If a person has removed this hour's hold, it stays removed.
  if (hold?.until === wanted?.until) return {};
  return { [SCALE_DOWN_DISABLED]: wanted ? 'true' : null, ...holdMark(wanted) };
}
