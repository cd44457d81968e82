import { existsSync, renameSync, writeFileSync } from 'node:fs';
import { HOUR } from '../time/clock.ts';
import type { TlsFile, TlsFiles } from './certificates.ts';

const LIFETIME = 10 * 366 * 24 * HOUR;
/** The node's clock may yet be set back. */
const BACKDATED = 24 * HOUR;

/**
 * The certificate in this file, and its key in FILE.key. A missing one is made for loopback. One
 * that exists is kept, since the autoscaler reads it only when it starts.
 */
export async function ensureCertificate(cert: TlsFile): Promise<TlsFiles> {
  const key = { flag: `the key of ${cert.flag},`, path: `${cert.path}.key` };
  if (existsSync(cert.path)) return { cert, key };

  const { generate } = await import('selfsigned');
  const pem = await generate([{ name: 'commonName', value: 'hcloud-pools expander' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    notBeforeDate: new Date(Date.now() - BACKDATED),
    notAfterDate: new Date(Date.now() + LIFETIME),
    extensions: [
      {
        name: 'subjectAltName',
        altNames: [
          { type: 2, value: 'localhost' },
          { type: 7, ip: '127.0.0.1' },
        ],
      },
    ],
  });
  try {
    // The certificate appears last and whole, so that a crash leaves nothing that looks finished.
    writeFileSync(key.path, pem.private, { mode: 0o600 });
    writeFileSync(`${cert.path}.new`, pem.cert);
    renameSync(`${cert.path}.new`, cert.path);
  } catch (error) {
    throw new Error(`Cannot write ${cert.flag} ${cert.path}: ${(error as Error).message}`);
  }
  return { cert, key };
}
