import { isUtf8 } from 'node:buffer';
import { gzipSync } from 'node:zlib';
import { CannotAddError, UserDataError } from './error.ts';

export const MAX_USER_DATA_BYTES = 32_768;

/** A stretch of the user-data. One that many pools share is compressed only once. */
export class Piece {
  readonly bytes: number;
  #gzipped?: Buffer;
  readonly text: string;

  constructor(text: string) {
    this.text = text;
    this.bytes = Buffer.byteLength(text);
  }

  get gzipped(): Buffer {
    return (this.#gzipped ??= gzipSync(this.text, { level: 9 }));
  }
}

/** The pieces as text where that fits, or else as base64(gzip) on one line, which may not fit. */
export function pack(pieces: readonly Piece[]): string {
  const bytes = pieces.reduce((sum, piece) => sum + piece.bytes, 0);
  if (bytes <= MAX_USER_DATA_BYTES) return pieces.map((piece) => piece.text).join('');
  // Gzip members in a row are one gzip file.
  return Buffer.concat(pieces.map((piece) => piece.gzipped)).toString('base64');
}

const fits = (userData: string): boolean => Buffer.byteLength(userData) <= MAX_USER_DATA_BYTES;

/** For user-data with our part in it. */
export function requireFit(userData: string): string {
  if (fits(userData)) return userData;
  throw new CannotAddError(
    `the user-data leaves too little of Hetzner's ${MAX_USER_DATA_BYTES} bytes`,
  );
}

/** The forms in which cloud-init and Talos read a document, with the user's own `gzip` first. */
export function encodingsOf(document: Buffer, gzip: Buffer | undefined): string[] {
  return [
    ...(gzip ? [gzip.toString('base64')] : []),
    document.toString(isUtf8(document) ? 'utf8' : 'base64'),
    gzipSync(document, { level: 9 }).toString('base64'),
  ];
}

/** For the forms of the user's document alone. */
export function firstThatFits(forms: readonly string[]): string {
  const form = forms.find(fits);
  if (form !== undefined) return form;
  const bytes = Math.min(...forms.map((each) => Buffer.byteLength(each)));
  throw new UserDataError(
    `the user-data is too large: ${bytes} bytes in the smallest form that a server reads, and ` +
      `Hetzner takes ${MAX_USER_DATA_BYTES}. Move large files into the image, or download them at boot`,
  );
}
