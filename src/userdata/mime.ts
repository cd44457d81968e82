import { UserDataError } from './error.ts';

export interface MimePart {
  /** In lower case, without parameters. */
  readonly type: string;
  readonly body: Buffer;
  /** Whether it came in base64 or quoted-printable. */
  readonly isEncoded: boolean;
}

const MAX_DEPTH = 10;

/** The innermost parts of a MIME message, in order. */
export function partsOf(message: string, depth = 0): MimePart[] {
  if (depth > MAX_DEPTH) {
    throw new UserDataError(`the user-data's MIME parts are nested over ${MAX_DEPTH} deep`);
  }
  // The headers end at a blank line, or at the first line that is none.
  const [headers = ''] = /^(?:(?:From |[!-9;-~]+:|[ \t]).*\r?\n)*(?:\r?\n)?/.exec(message) ?? [];
  const body = message.slice(headers.length);
  const header = (name: string): string =>
    new RegExp(`^${name}:(.*)`, 'im').exec(headers.replace(/\r?\n[ \t]/g, ' '))?.[1]?.trim() ?? '';
  const contentType = header('content-type');
  const type = /^[^;\s]+/.exec(contentType)?.[0].toLowerCase() ?? 'text/plain';

  if (type.startsWith('multipart/')) {
    const [, quoted, bare] = /boundary\s*=\s*(?:"([^"]*)"|([^;\s]*))/i.exec(contentType) ?? [];
    const boundary = (quoted ?? bare ?? '').replace(/\W/g, '\\$&');
    const [parts = ''] = body.split(new RegExp(`^--${boundary}--[ \\t]*$`, 'm'));
    return parts
      .split(new RegExp(`^--${boundary}[ \\t]*\\r?\\n`, 'm'))
      .slice(1)
      .flatMap((part) => partsOf(part, depth + 1));
  }
  const decoded = decode(body, header('content-transfer-encoding').toLowerCase());
  return [{ type, body: decoded ?? Buffer.from(body), isEncoded: decoded !== undefined }];
}

function decode(body: string, encoding: string): Buffer | undefined {
  if (encoding === 'base64') return Buffer.from(body, 'base64');
  if (encoding !== 'quoted-printable') return undefined;
  const bytes = body.replace(/=(?:\r?\n|([\da-f]{2}))/gi, (_, hex?: string) =>
    Buffer.from(hex ?? '', 'hex').toString('latin1'),
  );
  return Buffer.from(bytes, 'latin1');
}
