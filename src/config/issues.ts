import { closest, distance } from 'fastest-levenshtein';
import type { z } from 'zod';
import type { Path, Report } from './problems.ts';

/** What other tools call our keys, in lower case. */
const SYNONYMS = new Map([
  ['minsize', 'min'],
  ['minnodes', 'min'],
  ['maxsize', 'max'],
  ['maxnodes', 'max'],
  ['type', 'serverType'],
  ['instancetype', 'serverType'],
  ['region', 'location'],
  ['cloudinit', 'userData'],
  ['nodepools', 'pools'],
  ['nodegroups', 'pools'],
  ['clustername', 'cluster'],
]);

/** The known word that `word` is most likely a slip for. */
export function nearMiss(word: string, known: readonly string[]): string | undefined {
  const typed = word.slice(0, 100).toLowerCase();
  const synonym = SYNONYMS.get(typed.replace(/[_-]/g, ''));
  if (synonym && known.includes(synonym)) return synonym;
  if (known.length === 0) return undefined;
  const lower = known.map((name) => name.toLowerCase());
  const best = closest(typed, lower);
  const isNear = distance(typed, best) <= Math.max(2, best.length / 4);
  return isNear ? known[lower.indexOf(best)] : undefined;
}

function unknownKey(key: string, known: string): string {
  if (/token/i.test(key)) {
    return 'Unknown key. The Hetzner token goes in HCLOUD_TOKEN, and a join token in the user-data.';
  }
  const meant = nearMiss(key, known.split(', '));
  return meant ? `Unknown key. Did you mean ${meant}?` : `Unknown key. The keys here are ${known}.`;
}

function isWrongForm(issue: z.core.$ZodIssue): boolean {
  if (issue.path.length > 0) return false;
  if (issue.code !== 'invalid_union') return issue.code === 'invalid_type';
  return issue.errors.every((issues) => issues.some(isWrongForm));
}

/** Reports all that `schema` has against `value`. */
export function checkShape(schema: z.ZodType, value: unknown, report: Report): void {
  reportIssues(schema.safeParse(value, { reportInput: true }).error?.issues ?? [], [], report);
}

function reportIssues(issues: readonly z.core.$ZodIssue[], at: Path, report: Report): void {
  for (const issue of issues) {
    const path = [...at, ...issue.path];
    if (issue.code === 'unrecognized_keys') {
      for (const key of issue.keys) report([...path, key], unknownKey(key, issue.message));
      continue;
    }
    // Of the forms that a value may take, only the one that was written has anything to say.
    const written =
      issue.code === 'invalid_union' && issue.errors.find((e) => !e.some(isWrongForm));
    if (written) reportIssues(written, path, report);
    else report(path, `${issue.input === undefined ? 'Missing. ' : ''}${issue.message}`);
  }
}
