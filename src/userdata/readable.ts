// What is in plain sight in user-data: its commands, and the files that it writes.
import { unescape } from 'node:querystring';
import { parseCloudConfig } from './cloud-config.ts';
import { UserDataError } from './error.ts';
import { partsOf, type MimePart } from './mime.ts';
import { unwrap } from './unwrap.ts';

/** Each file inside may unpack to 1 MiB, and there may be hundreds. */
const MAX_CHARACTERS = 4 * 1024 * 1024;
const CLOUD_CONFIG = /^\s*#cloud-config(?!-archive|-jsonp)/i;
/** cloud-init tells the real type of these from their first line. */
const UNTYPED = /^text\/(plain|x-not-multipart|x-shellscript)$|gzip|gunzip|compress/;

/** Also refuses user-data of which cloud-init would skip a part, or find nothing to do. */
export function readCloudInit(document: Buffer, isMime: boolean): string {
  const parts = isMime
    ? partsOf(document.toString())
    : [{ type: 'text/plain', body: document, isEncoded: true }];
  let room = MAX_CHARACTERS;
  const contents = parts.flatMap((part, i) => {
    const text = unpacked(part.body);
    room -= text.length;
    if (room < 0) throw new UserDataError("the user-data's parts are over 4 MiB unpacked");
    return contentOf(part, text, isMime ? `part ${i + 1} of the user-data` : 'the user-data') ?? [];
  });
  if (contents.length > 0) return readableText(contents);
  throw new UserDataError('the user-data has nothing after its header. Was it cut short?');
}

function contentOf(
  { type, isEncoded }: MimePart,
  text: string,
  what: string,
): object | string | undefined {
  const isCloudConfig = UNTYPED.test(type) ? CLOUD_CONFIG.test(text) : type === 'text/cloud-config';
  if (!isCloudConfig) return text || undefined;
  // Python's MIME parser garbles these, and leaves higher characters as escapes.
  if (!isEncoded && /[\x80-\xff]/.test(text)) {
    throw new UserDataError(
      `${what} has a character such as ü, so cloud-init skips all of it: encode that part in base64`,
    );
  }
  return parseCloudConfig(text, what);
}

/** The strings in a parsed cloud-config or Ignition config, unpacked, without comment lines. */
export function readableText(config: unknown): string {
  let all = '';
  for (const text of stringsIn(config, new Set())) {
    all += `${text}\n`;
    if (all.length > MAX_CHARACTERS) break;
  }
  return all.replaceAll('\r', '').replace(/(^|[ \t])#.*/gm, '');
}

function* stringsIn(value: unknown, seen: Set<unknown>): Generator<string> {
  if (typeof value === 'string') yield value.startsWith('data:') ? dataIn(value) : value;
  // Aliases can repeat a value without end.
  if (typeof value !== 'object' || value === null || seen.has(value)) return;
  seen.add(value);
  const { content, encoding } = value as Partial<Record<string, unknown>>;
  if (typeof content !== 'string' || !encoding) {
    for (const each of Object.values(value)) yield* stringsIn(each, seen);
  } else if (!seen.has(content)) {
    seen.add(content);
    yield unpacked(Buffer.from(content));
  }
}

function dataIn(url: string): string {
  const data = unescape(url.slice(url.indexOf(',') + 1));
  return url.includes(';base64,') ? unpacked(Buffer.from(data)) : data;
}

/** What cannot be unpacked is out of sight, which is no fault. */
function unpacked(bytes: Buffer): string {
  try {
    return unwrap(bytes).document.toString();
  } catch {
    return '';
  }
}
