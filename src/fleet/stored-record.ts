// Part of the lasting format: a server's record of the labels and firewalls that we gave it. It
// holds hashes, since a label's value has room for only 63 characters.
import { hash } from 'node:crypto';
import { OWN_PREFIX, pickLabels, type Labels } from '../pools/labels.ts';

const RECORD_LABEL = `${OWN_PREFIX}applied-`;
const ENTRIES_PER_LABEL = 6;
const [KEY_DIGITS, VALUE_DIGITS] = [5, 4];
const ENTRY = /[nasf][0-9a-z]{9}/g;

const TAGS = { launchLabel: 'n', addedLabel: 'a', serverLabel: 's', firewall: 'f' };
export type EntryKind = keyof typeof TAGS;

/** A tag for its kind, then a hash of a key, then a hash of that key with its value. */
export type Entry = string;

/** Each loop hashes the declared labels for every server. */
const hashesByText = new Map<string, number>();
const MAX_CACHED_HASHES = 10_000;

function digits(text: string, count: number): string {
  if (hashesByText.size > MAX_CACHED_HASHES) hashesByText.clear();
  const value = hashesByText.getOrInsertComputed(text, () =>
    hash('sha256', text, 'buffer').readUInt32BE(),
  );
  const number = value % 36 ** count;
  return number.toString(36).padStart(count, '0');
}

export function entryOf(kind: EntryKind, key: string | number, value = ''): Entry {
  return TAGS[kind] + digits(String(key), KEY_DIGITS) + digits(`${key}=${value}`, VALUE_DIGITS);
}

export function entriesOf(kind: EntryKind, labels: Labels): Entry[] {
  return Object.entries(labels).map(([key, value]) => entryOf(kind, key, value));
}

export function ofKind(record: readonly Entry[], kind: EntryKind): Entry[] {
  return record.filter((entry) => entry.startsWith(TAGS[kind]));
}

/** Whether the record has this key, with any value. */
export function hasKey(record: readonly Entry[], kind: EntryKind, key: string): boolean {
  const start = TAGS[kind] + digits(key, KEY_DIGITS);
  return record.some((entry) => entry.startsWith(start));
}

/** Sorted. Undefined for a server without one: format 1 has none, and neither has an adopted server. */
export function readRecord(labels: Labels): Entry[] | undefined {
  const values = Object.values(pickLabels(labels, (key) => key.startsWith(RECORD_LABEL)));
  return values.length > 0 ? (values.join('').match(ENTRY) ?? []).toSorted() : undefined;
}

/** Without entries, it takes the record off. */
export function withRecord(labels: Labels, record: readonly Entry[] | undefined): Labels {
  const entries = [...new Set(record)].sort();
  const count = Math.ceil(entries.length / ENTRIES_PER_LABEL);
  const parts = Array.from({ length: count }, (_, index) => [
    `${RECORD_LABEL}${index + 1}`,
    entries.slice(index * ENTRIES_PER_LABEL, (index + 1) * ENTRIES_PER_LABEL).join(''),
  ]);
  const others = pickLabels(labels, (key) => !key.startsWith(RECORD_LABEL));
  return { ...others, ...(Object.fromEntries(parts) as Labels) };
}
