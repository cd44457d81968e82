// Edits of a pool that reach its running Nodes. Each is made once, so a person's later change stays.
import type { ManagedServer } from '../fleet/managed-server.ts';
import type { ClusterNode, NodePatch } from '../kubernetes/node.ts';
import { pickLabels } from '../pools/labels.ts';
import { addedLabelsMark, annotationsMark, readMarks, valueHash } from './marks.ts';

/** A label that the Node has with another value is left as it is, since its kubelet may set it again. */
export function addedLabelsPatch(node: ClusterNode, { addedLabels }: ManagedServer): NodePatch {
  const given = readMarks(node.annotations).addedLabels;
  const labels = pickLabels(
    addedLabels,
    (key) => !given.includes(key) && !Object.hasOwn(node.labels, key),
  );
  return { labels, annotations: addedLabelsMark([...given, ...Object.keys(labels)]) };
}

/** Removes an annotation only while it has the value that we gave it. */
export function annotationsPatch(node: ClusterNode, { annotations }: ManagedServer): NodePatch {
  const given = readMarks(node.annotations).annotations;
  const isGiven = (key: string, value: string): boolean => given.get(key) === valueHash(value);
  const dropped = [...given.keys()].filter(
    (key) => !Object.hasOwn(annotations, key) && isGiven(key, node.annotations[key] ?? ''),
  );
  const ours = pickLabels(
    annotations,
    (key, value) => given.has(key) || node.annotations[key] !== value,
  );
  return {
    annotations: {
      ...Object.fromEntries(dropped.map((key) => [key, null])),
      ...pickLabels(ours, (key, value) => !isGiven(key, value)),
      ...annotationsMark(ours),
    },
  };
}
