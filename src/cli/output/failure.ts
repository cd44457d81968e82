import { inspect } from 'node:util';
import { redactSecrets } from '../../config/secrets.ts';
import { isKind } from '../../hetzner/errors.ts';

const BUGS = [TypeError, RangeError, ReferenceError];

/** Prints the cause and sets the exit code. Only our own bugs get a stack trace. */
export function reportFailure(error: unknown): void {
  const isExpected = error instanceof Error && !BUGS.some((bug) => error instanceof bug);
  console.error(redactSecrets(isExpected ? error.message : inspect(error)));
  if (isKind(error, 'token')) {
    console.error('Hetzner refused the token. Check HCLOUD_TOKEN or HCLOUD_TOKEN_FILE.');
  }
  process.exitCode = 1;
}
