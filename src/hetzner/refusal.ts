// Turns Hetzner's error replies into errors that name the cause and show no secret.
import { HetznerError } from './errors.ts';
import type { ErrorReply } from './schemas.ts';

const PLAIN_WORD = /^[A-Z]?[a-z_]+[.:]?$/;

interface Sent {
  /** Such as `POST /servers`. */
  readonly what: string;
  readonly token: string;
  readonly userData: string;
}

export function refusalOf(
  { code, message, details }: ErrorReply['error'],
  status: number,
  { what, token, userData }: Sent,
): HetznerError {
  const [fields, limits] = [details?.fields ?? [], details?.limits ?? []];
  // User-data is full of ordinary words, which give it away only where Hetzner speaks of it.
  const isAboutUserData = /user.?data/i.test([message, ...fields.map(({ name }) => name)].join());
  const clean = (text: string): string =>
    redact(text, (word) =>
      isAboutUserData || !PLAIN_WORD.test(word) ? [token, userData] : [token],
    );
  const named = [...fields, ...limits].map(({ name, messages }) => {
    const reasons = (messages ?? []).filter((reason) => reason !== message).map(clean);
    return ` [${[name, ...reasons].join(': ')}]`;
  });
  const text = `${what}: ${clean(message)}${named.join('')}`;
  return new HetznerError(
    code,
    text,
    status,
    fields.map(({ name }) => name),
  );
}

/** Hides each word that holds part of a secret. Hetzner's messages have quoted much of the token. */
export function redact(message: string, secretsFor: (word: string) => readonly string[]): string {
  return message.replace(/[\w+/.:-]{8,}/g, (word) =>
    word.length > 80 || secretsFor(word).some((secret) => sharesRun(word, secret))
      ? '[redacted]'
      : word,
  );
}

function sharesRun(word: string, secret: string): boolean {
  const runs = Array.from({ length: word.length - 7 }, (_, start) => word.slice(start, start + 8));
  return runs.some((run) => secret.includes(run));
}
