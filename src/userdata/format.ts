import { isUtf8 } from 'node:buffer';
import { UserDataError } from './error.ts';

type Format = 'cloud-init' | 'mime' | 'ignition' | 'talos';

// The first match wins: a script may hold a Talos config, and a Talos config may begin with `#!`.
const SIGNATURES: [RegExp, Format | 'butane'][] = [
  [/^#!talos\b/, 'talos'],
  [/^(#!|#cloud-config|#cloud-boothook|#include|#part-handler|## template: jinja)/i, 'cloud-init'],
  [/^(From .*\r?\n)?([\w-]+:.*\r?\n|[ \t].*\r?\n){0,50}mime-version:/i, 'mime'],
  [/^\{[^]*"ignition"\s*:/, 'ignition'],
  [/^["']?machine["']?:|[{,]\s*"machine"\s*:/m, 'talos'],
  [/^["']?variant["']?:/m, 'butane'],
];

/** What reads this user-data on the server. */
export function formatOf(document: Buffer): Format {
  const text = document.toString().trimStart();
  const format = SIGNATURES.find(([signature]) => signature.test(text))?.[1];
  if (format === 'butane') {
    throw new UserDataError(
      'the user-data is a Butane config, which no server reads: convert it to Ignition with `butane`',
    );
  }
  // A script may carry a binary payload, and reaches cloud-init as the bytes that it is.
  if (!text.startsWith('#!') && !isUtf8(document)) {
    throw new UserDataError('the user-data is not UTF-8 text: save it as UTF-8');
  }
  if (!format) {
    throw new UserDataError(
      'the user-data is in no format that a server reads. It must begin with `#cloud-config`, ' +
        '`#!`, `#include`, `## template: jinja` or MIME headers, or be an Ignition or Talos config',
    );
  }
  return format;
}
