import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import type { NodeFile } from './pool-env.ts';
import { MAX_USER_DATA_BYTES, Piece, pack, requireFit } from './size.ts';

const END_OF_FILE = 'HCLOUD_POOLS_EOF';

/**
 * Wraps the user's document in a multipart message, after a boot hook that writes the files.
 * A second cloud-config part would not do: its `write_files` would replace the user's.
 */
export function cloudInitWrapper(
  document: Buffer,
  isMime: boolean,
): (files: readonly NodeFile[]) => string {
  // The document cannot contain its own hash, even when it is an earlier result of this function.
  const boundary = `hcloud-pools-${createHash('sha256').update(document).digest('hex').slice(0, 16)}`;
  const lastPart = (part: string): Piece => new Piece(`--${boundary}\n${part}\n--${boundary}--\n`);
  const preferred = lastPart(isMime ? document.toString() : plainPart('base64', base64(document)));
  let compressible: Piece | undefined;

  return (files) => {
    const head = new Piece(
      [
        `Content-Type: multipart/mixed; boundary="${boundary}"`,
        'MIME-Version: 1.0',
        '',
        `--${boundary}`,
        'Content-Type: text/cloud-boothook',
        'Content-Disposition: attachment; filename="hcloud-pools"',
        '',
        bootHook(files),
      ].join('\n'),
    );
    let userData = pack([head, preferred]);
    if (userData.length > MAX_USER_DATA_BYTES && !isMime) {
      // base64 hides repetition from gzip, so a text that fitted on its own may need this.
      compressible ??= lastPart(plainPart('quoted-printable', quotedPrintable(document)));
      userData = pack([head, compressible]);
    }
    return requireFit(userData);
  };
}

function bootHook(files: readonly NodeFile[]): string {
  const folders = new Set(files.map((file) => posix.dirname(file.path)));
  const hasUnits = files.some((file) => file.path.startsWith('/etc/systemd/'));
  return [
    '#!/bin/sh',
    'umask 022',
    `mkdir -p ${[...folders].join(' ')}`,
    ...files.map(({ path, text }) => `cat >${path} <<'${END_OF_FILE}'\n${text}${END_OF_FILE}`),
    // systemd has already loaded a unit that is part of the image.
    ...(hasUnits ? ['if [ -d /run/systemd/system ]; then systemctl daemon-reload; fi'] : []),
    '',
    '',
  ].join('\n');
}

/** A blank line before `#!` or a MIME header would hide it from the kernel or the parser. */
export function withoutLeadingBlanks(document: Buffer): Buffer {
  const blanks = /^[ \t\r\n]*(?=#!|\w)/.exec(document.toString('latin1'));
  return document.subarray(blanks?.[0].length ?? 0);
}

/** cloud-init works out the type of a `text/plain` part, as it does for bare user-data. */
function plainPart(encoding: string, body: string): string {
  return [
    'Content-Type: text/plain; charset="utf-8"',
    // The name that cloud-init gives to bare user-data.
    'Content-Disposition: attachment; filename="part-001"',
    `Content-Transfer-Encoding: ${encoding}`,
    '',
    body,
  ].join('\n');
}

function base64(bytes: Buffer): string {
  return bytes.toString('base64').replace(/.{76}(?!$)/g, '$&\n');
}

function quotedPrintable(bytes: Buffer): string {
  return bytes
    .toString('latin1')
    .replace(
      /[^\n -<>-~]| $/gm,
      (byte) => `=${Buffer.from(byte, 'latin1').toString('hex').toUpperCase()}`,
    );
}
