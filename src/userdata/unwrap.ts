import { gunzipSync } from 'node:zlib';
import { UserDataError } from './error.ts';

/** 32 times what Hetzner takes, which no real text compresses to. */
export const MAX_BYTES = 1024 * 1024;
const TOO_LARGE = 'the user-data is over 1 MiB unpacked, and Hetzner takes only 32 KiB';
export const MAX_LAYERS = 4;

export interface Unwrapped {
  /** Without the base64, gzip and byte order mark around it. */
  readonly document: Buffer;
  /** The user's own gzip of exactly that, which may be smaller than ours. */
  readonly gzip?: Buffer;
}

export function unwrap(userData: Buffer): Unwrapped {
  let [bytes, outer] = [userData, userData];
  for (let layers = 0; layers <= MAX_LAYERS; layers++) {
    if (bytes.length > MAX_BYTES) throw new UserDataError(TOO_LARGE);
    const text = bytes.toString();
    if (text.trim() === '') throw new UserDataError('the user-data is empty');
    if (isGzip(bytes)) [bytes, outer] = [gunzip(bytes), bytes];
    else if (isBase64(text)) [bytes, outer] = [Buffer.from(text.trim(), 'base64'), bytes];
    else if (text.startsWith('\ufeff')) return { document: bytes.subarray(3) };
    else return { document: bytes, gzip: isGzip(outer) ? outer : undefined };
  }
  throw new UserDataError(`the user-data is inside over ${MAX_LAYERS} layers of base64 and gzip`);
}

export const isGzip = (bytes: Buffer): boolean => bytes[0] === 0x1f && bytes[1] === 0x8b;

function isBase64(text: string): boolean {
  return /^[A-Za-z0-9+/]{2,}={0,2}$/.test(text.replace(/\s/g, ''));
}

function gunzip(bytes: Buffer): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_BYTES });
  } catch (error) {
    throw new UserDataError(
      error instanceof RangeError ? TOO_LARGE : "the user-data's gzip is damaged or cut short",
    );
  }
}
