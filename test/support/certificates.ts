import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const NEW_CERTIFICATE =
  'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -keyout key -out cert';

/** Runs openssl in a folder of its own, and returns the new `{ cert, key }` as PEM text. */
function createPair(name, args, files = {}) {
  const cwd = mkdtempSync(join(tmpdir(), 'hcloud-pools-'));
  try {
    for (const [file, pem] of Object.entries(files)) writeFileSync(join(cwd, file), pem);
    const command = [...NEW_CERTIFICATE.split(' '), '-subj', `/CN=${name}`, ...args];
    execFileSync('openssl', command, { cwd, stdio: 'pipe' });
    const [cert, key] = ['cert', 'key'].map((file) => readFileSync(join(cwd, file), 'utf8'));
    return { cert, key };
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

/** A CA whose `issue` makes pairs that suit both a server on loopback and a client. */
export function createAuthority(name) {
  const authority = createPair(name, []);
  const issue = (subject, altNames = 'DNS:localhost,IP:127.0.0.1') =>
    createPair(
      subject,
      [
        ...['-CA', 'ca.crt', '-CAkey', 'ca.key'],
        ...['-addext', 'basicConstraints=CA:FALSE', '-addext', `subjectAltName=${altNames}`],
      ],
      { 'ca.crt': authority.cert, 'ca.key': authority.key },
    );
  return { ...authority, issue };
}
