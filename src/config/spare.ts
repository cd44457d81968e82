import { z } from 'zod';
import { Document, isMapping } from './document.ts';
import { readText } from './files.ts';
import { checkShape } from './issues.ts';
import { Problems } from './problems.ts';
import * as v from './values.ts';

const MAX_REPLICAS = 1000;

const sparePods = z.looseObject(
  { replicas: v.wholeNumber(0, MAX_REPLICAS).nullish(), cpu: v.cpu, memory: v.bytes },
  'Write a map such as {replicas: 2, cpu: 1500m, memory: 2Gi}.',
);
const values = z.looseObject({
  spare: z
    .record(z.string(), sparePods.nullish(), "Write a map from a pool's name to its spare pods.")
    .nullish(),
});

/** The chart's placeholder pods for one pool. `cpu` and `memory` are Kubernetes quantities. */
export interface SparePods {
  readonly replicas: number;
  readonly cpu: string;
  readonly memory: string;
}

/** The chart value `spare`, by pool name. It is empty unless `file` is a values file. */
export function loadSparePods(file: string): Map<string, SparePods> {
  const problems = new Problems(file);
  const document = Document.parse(readText(file), problems);
  const root = isMapping(document.value) ? document.value : {};
  checkShape(values, root, (path, message) => problems.add(document.lineOf(path), path, message));
  problems.throwIfAny();
  return new Map(
    Object.entries(values.parse(root).spare ?? {}).flatMap(([pool, pods]) =>
      pods ? [[pool, { replicas: pods.replicas ?? 1, cpu: pods.cpu, memory: pods.memory }]] : [],
    ),
  );
}
