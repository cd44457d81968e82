import { OWN_PREFIX, type Labels } from '../pools/labels.ts';
import { syntaxProblem } from './labels.ts';
import type { Layers } from './layers.ts';
import type { Report } from './problems.ts';

/** Half of what Kubernetes allows on a Node, which others annotate too. */
const MAX_BYTES = 128 * 1024;

export function readAnnotations(layers: Layers, report: Report): Labels {
  const merged = new Map<string, string>();
  for (const { value: written, path } of layers.all('nodeAnnotations')) {
    for (const [key, value = ''] of Object.entries(written)) {
      const problem = key.startsWith(OWN_PREFIX)
        ? `${key} is under ${OWN_PREFIX}, which is reserved for hcloud-pools. Use another prefix.`
        : syntaxProblem(key, '');
      if (problem) report([...path, key], problem);
      else if (value === null) merged.delete(key);
      else merged.set(key, value);
    }
  }
  const bytes = Buffer.byteLength([...merged].flat().join(''));
  if (bytes > MAX_BYTES) {
    report(
      layers.pathOf('nodeAnnotations'),
      `The annotations total ${bytes} bytes. The limit is ${MAX_BYTES}.`,
    );
  }
  return Object.fromEntries(merged);
}
