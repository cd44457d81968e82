import type { NodeDescription } from '../../pools/description.ts';
import { POOL_LABEL, pickLabels, type Labels } from '../../pools/labels.ts';
import type { PoolPlan } from '../../pools/plan.ts';
import { shapeOf } from '../stored-labels.ts';
import { entriesOf, entryOf, hasKey, ofKind, type Entry } from '../stored-record.ts';
import type { MachineSpec } from './machine.ts';

/** How the Node labels that a machine has been given relate to those that its pool declares now. */
export interface LabelHistory {
  /** What it was launched with. Empty when that is not known. */
  readonly launched: readonly Entry[];
  /** The declared labels that came after its launch. */
  readonly added: Labels;
  /** It was launched as its pool is declared, but for `added`, and has no label that has since changed. */
  readonly isCompatible: boolean;
  /** Its server's record says that its Node gets all of `added`. */
  readonly isRecorded: boolean;
}

/** `descriptions` are the declarations that this process has seen, by shape. */
export function labelHistory(
  { shape, record = [] }: Pick<MachineSpec, 'shape' | 'record'>,
  { pool, description }: PoolPlan,
  descriptions: ReadonlyMap<string | undefined, NodeDescription>,
): LabelHistory {
  const seen = descriptions.get(shape)?.nodeLabels;
  const launched = seen ? entriesOf('launchLabel', seen) : ofKind(record, 'launchLabel');
  const given = ofKind(record, 'addedLabel');
  const added = pickLabels(
    description.nodeLabels,
    (key, value) =>
      key !== POOL_LABEL &&
      !hasKey(launched, 'launchLabel', key) &&
      (!hasKey(given, 'addedLabel', key) || given.includes(entryOf('addedLabel', key, value))),
  );
  const addedEntries = entriesOf('addedLabel', added);
  const fromLaunch = pickLabels(
    { ...pool.nodeLabels, ...pool.labels },
    (key) => !hasKey(addedEntries, 'addedLabel', key) && !hasKey(given, 'addedLabel', key),
  );
  return {
    launched,
    added,
    isCompatible:
      shapeOf(pool, fromLaunch) === shape && given.every((entry) => addedEntries.includes(entry)),
    isRecorded: addedEntries.every((entry) => given.includes(entry)),
  };
}
