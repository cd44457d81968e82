import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';

const FLAGS = { cert: '--tls-cert', key: '--tls-key', clientCa: '--tls-client-ca' } as const;
type Role = keyof typeof FLAGS;

/** What the three flags say. */
export type TlsPaths = Readonly<Partial<Record<Role, string>>>;

export interface TlsFile {
  /** Where the path was given, for messages. */
  readonly flag: string;
  readonly path: string;
}

export interface TlsFiles {
  readonly cert: TlsFile;
  readonly key: TlsFile;
  /** Without it, any client is admitted. */
  readonly clientCa?: TlsFile;
}

/** As PEM text. */
type Certificates = Readonly<{ cert: string; key: string; ca?: string }>;

/** Undefined when no TLS flag is given. */
export function completeTlsFiles(paths: TlsPaths = {}): TlsFiles | undefined {
  const roles = Object.keys(FLAGS) as Role[];
  if (roles.every((role) => paths[role] === undefined)) return undefined;
  const missing = roles.filter((role) => !paths[role]).map((role) => FLAGS[role]);
  const file = (role: Role): TlsFile => ({ flag: FLAGS[role], path: paths[role] ?? '' });
  if (missing.length === 0)
    return { cert: file('cert'), key: file('key'), clientCa: file('clientCa') };
  throw new Error(
    `TLS also needs ${missing.join(' and ')}. The provider shows its own certificate, ` +
      'and admits only clients whose certificate the client CA has signed.',
  );
}

/** Throws unless the files are whole and the key belongs to the certificate. */
export function readCertificates(files: TlsFiles): Certificates {
  const read = ({ flag, path }: TlsFile, check: (pem: string) => void): string => {
    try {
      const pem = readFileSync(path, 'utf8');
      check(pem);
      return pem;
    } catch (error) {
      throw new Error(`Cannot use ${flag} ${path}: ${(error as Error).message}`);
    }
  };
  const cert = read(files.cert, checkCertificates);
  const key = read(files.key, (pem) => {
    const privateKey = parsed('an unencrypted PEM private key', () => createPrivateKey(pem));
    if (!new X509Certificate(cert).checkPrivateKey(privateKey)) {
      throw new Error(`it is not the key of the certificate in ${files.cert.path}`);
    }
    // OpenSSL has rules of its own, such as a least key size.
    createSecureContext({ cert, key: pem });
  });
  return { cert, key, ca: files.clientCa && read(files.clientCa, checkCertificates) };
}

/** Node.js itself drops a damaged CA in silence, and with none trusts every public one. */
function checkCertificates(pem: string): void {
  const blocks = pem.split('-----BEGIN ').slice(1);
  const certificates = blocks.filter((block) => !/^[A-Z ]*(KEY|PARAMETERS)-----/.test(block));
  if (certificates.length === 0) throw new Error('it holds no PEM certificate');
  for (const block of certificates) {
    parsed('a whole PEM certificate', () => new X509Certificate(`-----BEGIN ${block}`));
  }
}

function parsed<T>(expected: string, parse: () => T): T {
  try {
    return parse();
  } catch {
    throw new Error(`expected ${expected}`);
  }
}
