import type { ManagedServer } from '../fleet/managed-server.ts';
import type { Labels } from '../pools/labels.ts';
import { addedLabelsPatch, annotationsPatch } from './edits.ts';
import { holdAnnotations, holdEnd } from './hold.ts';
import { importPatch } from './imported.ts';
import { launchPatch } from './launched.ts';
import { outdatedMark, readMarks } from './marks.ts';
import type { Changes, ClusterNode, NodeEvent, NodePatch } from '../kubernetes/node.ts';

interface Decision {
  readonly patch: NodePatch;
  /** To be reported once the patch has gone through. */
  readonly repair?: NodeEvent;
}

/** The one patch that makes a Node true to its server, or undefined when it already is. */
export function decide(
  node: ClusterNode,
  server: ManagedServer | undefined,
  owner: string,
  now: number,
): Decision | undefined {
  // A pool that leaves the config takes its servers out of sight, but not its holds.
  if (!server) return decideRelease(node, owner);
  const until = holdEnd(node, server, now);
  const launch = launchPatch(node, server);
  const imports = importPatch(node, server);
  const hold = holdAnnotations(node, until === undefined ? undefined : { owner, until });
  const marks = { labels: outdatedMark(server.outdated), annotations: hold };
  const edits = [addedLabelsPatch(node, server), annotationsPatch(node, server)];
  const patch = trimmed(node, merged([imports, launch, marks, ...edits]));
  return patch && { patch, repair: launch.repair };
}

/** Takes back `owner`'s hold, or without one any installation's, and touches nothing else. */
export function decideRelease(node: ClusterNode, owner?: string): Decision | undefined {
  if (owner !== undefined && readMarks(node.annotations).hold?.owner !== owner) return undefined;
  const patch = trimmed(node, { annotations: holdAnnotations(node, undefined) });
  return patch && { patch };
}

/** Of two changes to one key, the later counts. */
export function merged(patches: readonly (NodePatch | undefined)[]): NodePatch {
  return patches.reduce<NodePatch>(
    (all, patch) => ({
      ...all,
      ...patch,
      labels: { ...all.labels, ...patch?.labels },
      annotations: { ...all.annotations, ...patch?.annotations },
    }),
    {},
  );
}

function trimmed(node: ClusterNode, wanted: NodePatch): NodePatch | undefined {
  const labels = differences(node.labels, wanted.labels);
  const annotations = differences(node.annotations, wanted.annotations);
  const { taints } = wanted;
  return (labels ?? annotations ?? taints) && { labels, annotations, taints };
}

function differences(current: Labels, wanted: Changes = {}): Changes | undefined {
  const changes = Object.entries(wanted).filter(([key, value]) =>
    value === null ? Object.hasOwn(current, key) : current[key] !== value,
  );
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}
