import { STARTUP_TAINT, TAINT_EFFECTS, taintIdentity, type Taint } from '../pools/taints.ts';
import { splitPair, syntaxProblem } from './labels.ts';
import type { Layers } from './layers.ts';
import type { Path, Report } from './problems.ts';

interface Written {
  readonly key: string;
  readonly value?: string | null;
  readonly effect?: string | null;
}

/** A taint to add, or the `key` or `key:Effect` of those to remove. */
type Entry = { path: Path } & ({ taint: Written } | { removes: string });

export function parseTaint(text: string): Written {
  const [pair = ''] = text.split(':', 1);
  return { ...splitPair(pair), effect: text.slice(pair.length + 1) };
}

type Form = string | Readonly<Record<string, string | null | undefined>>;

function entriesOf(written: Form | Form[], path: Path): Entry[] {
  if (typeof written === 'string') return [{ taint: parseTaint(written), path }];
  if (Array.isArray(written)) return written.flatMap((item, i) => entriesOf(item, [...path, i]));
  const { key, value, effect, ...others } = written;
  if (typeof key === 'string' && typeof effect === 'string' && Object.keys(others).length === 0) {
    return [{ taint: { key, value, effect }, path }];
  }
  return Object.entries(written).map(([name, rest = '']) => ({
    ...(rest === null
      ? { removes: name }
      : { taint: parseTaint(`${name}${rest.includes(':') ? '=' : ':'}${rest}`) }),
    path: [...path, name],
  }));
}

/** The taint, or what is wrong with it. */
export function checkTaint({ key, value, effect }: Written): Taint | string {
  const known = TAINT_EFFECTS.find((name) => name === effect);
  if (!known) return `Write key=value:Effect, with one of ${TAINT_EFFECTS.join(', ')} as effect.`;
  if (key === STARTUP_TAINT.key)
    return 'hcloud-pools sets and removes this taint itself. Remove it.';
  return syntaxProblem(key, value ?? '') ?? { key, value: value ?? '', effect: known };
}

/** A pool's taint replaces a default one with the same key and effect. */
export function readTaints(layers: Layers, report: Report): Taint[] {
  const merged = new Map<string, Taint>();
  for (const layer of layers.all('taints')) {
    const own = new Set<string>();
    for (const entry of entriesOf(layer.value, layer.path)) {
      if ('removes' in entry) {
        merged.delete(entry.removes);
        for (const effect of TAINT_EFFECTS) {
          merged.delete(taintIdentity({ key: entry.removes, effect }));
        }
        continue;
      }
      const taint = checkTaint(entry.taint);
      if (typeof taint === 'string') {
        report(entry.path, taint);
        continue;
      }
      const identity = taintIdentity(taint);
      if (own.has(identity)) {
        report(entry.path, `${identity} is listed twice, which a kubelet refuses. Keep one.`);
      }
      own.add(identity);
      merged.set(identity, taint);
    }
  }
  return [...merged.values()];
}
