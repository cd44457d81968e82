import { syntaxProblem } from '../config/labels.ts';
import type { ManagedServer } from '../fleet/managed-server.ts';
import { POOL_LABEL, pickLabels } from '../pools/labels.ts';
import { platformLabels } from '../pools/template.ts';
import { importedMark, readMarks } from './marks.ts';
import type { ClusterNode, NodePatch } from '../kubernetes/node.ts';

const RESERVED_KEYS = new Set([
  POOL_LABEL,
  ...Object.keys(platformLabels('', { name: '', architecture: 'amd64' }, '', true)),
]);

/** Makes the imported labels follow the server's. A label is ours while it has the value we gave it. */
export function importPatch(node: ClusterNode, server: ManagedServer): NodePatch {
  const { imported } = readMarks(node.annotations);
  const isFree = (key: string): boolean =>
    !RESERVED_KEYS.has(key) &&
    !Object.hasOwn(server.launched.labels, key) &&
    !Object.hasOwn(server.addedLabels, key) &&
    (!Object.hasOwn(node.labels, key) || node.labels[key] === imported.get(key));
  // One label that Kubernetes refuses would fail the whole patch, and keep the startup taint on.
  const wanted = pickLabels(
    server.importedLabels,
    (key, value) => isFree(key) && !syntaxProblem(key, value),
  );
  const removals = [...imported.keys()].filter(isFree).map((key) => [key, null] as const);
  return {
    labels: { ...Object.fromEntries(removals), ...wanted },
    annotations: importedMark(wanted),
  };
}
