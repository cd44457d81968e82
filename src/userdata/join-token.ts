// Finds the placeholder in the user's document, also inside the base64 and gzip that MIME parts,
// `write_files` and Ignition's `data:` URLs put around a file.
import { createHash } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import { MAX_BYTES, MAX_LAYERS, isGzip } from './unwrap.ts';

export const JOIN_TOKEN = '__JOIN_TOKEN__';

/**
 * Room is counted with this in the token's place. Its 162 characters more outweigh the few bytes
 * by which tokens differ once compressed, and as a multiple of 81 they shift no layer of base64.
 */
export const OVERSIZED_TOKEN = createHash('shake256', { outputLength: 300 })
  .update(JOIN_TOKEN)
  .digest('base64')
  .replace(/\W/g, '')
  .slice(0, 23 + 162);

/** A long line of base64 goes on in the next one, if that holds nothing else. */
const NEXT_LINE = String.raw`(?<=[a-z\d+/]{60})\r?\n[ \t]*(?:[a-z\d+/]{4})*[a-z\d+/]{2}[a-z\d+/=]{2}(?=["']?[ \t]*$)`;
const BASE64 = new RegExp(String.raw`[a-z\d+/]{19,}(?:${NEXT_LINE})*={0,2}`, 'gim');
/** Each of hundreds of files may unpack to 1 MiB. What lies beyond this is out of sight. */
const MAX_SEARCHED = 8 * MAX_BYTES;

type Template = (token: string) => Buffer;
type Part = Buffer | Template;

/** Undefined when the document has no placeholder. What holds none stays byte for byte. */
export function joinTokenTemplate(document: Buffer): Template | undefined {
  return templateOf(partsOf(document, 0, { left: MAX_SEARCHED }));
}

const isFixed = (part: Part): part is Buffer => Buffer.isBuffer(part);

function templateOf(parts: readonly Part[]): Template | undefined {
  if (parts.every(isFixed)) return undefined;
  return (token) => Buffer.concat(parts.map((part) => (isFixed(part) ? part : part(token))));
}

function partsOf(bytes: Buffer, depth: number, budget: { left: number }): Part[] {
  budget.left -= bytes.length;
  if (depth > 2 * MAX_LAYERS || budget.left < 0) return [bytes];
  if (isGzip(bytes)) {
    const inner = partsOf(gunzipOrNothing(bytes, budget), depth + 1, budget);
    return inner.every(isFixed) ? [bytes] : inner.map(gzipMember);
  }
  const text = bytes.toString('latin1');
  const parts: Part[][] = [];
  let end = 0;
  for (const { 0: run, index } of text.matchAll(BASE64)) {
    const inner = templateOf(partsOf(Buffer.from(run, 'base64'), depth + 1, budget));
    if (!inner) continue;
    parts.push(plainParts(text.slice(end, index)), [
      (token) => Buffer.from(inner(token).toString('base64')),
    ]);
    end = index + run.length;
  }
  return [...parts, plainParts(text.slice(end))].flat();
}

function plainParts(text: string): Part[] {
  return text
    .split(JOIN_TOKEN)
    .flatMap((piece): Part[] => [(token) => Buffer.from(token), Buffer.from(piece, 'latin1')])
    .slice(1);
}

/**
 * Gzip members in a row are one gzip file. The token's is not compressed, so that the file has the
 * same size, and elsewhere the same bytes, with every token.
 */
function gzipMember(part: Part): Part {
  return isFixed(part)
    ? gzipSync(part, { level: 9 })
    : (token) => gzipSync(part(token), { level: 0 });
}

function gunzipOrNothing(bytes: Buffer, budget: { left: number }): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_BYTES });
  } catch {
    budget.left -= MAX_BYTES;
    return Buffer.alloc(0);
  }
}
