import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { credentials, status } from '@grpc/grpc-js';
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { serve } from '../grpc/harness.ts';
import { createAuthority } from '../support/certificates.ts';
import { tempDir } from '../support/cli.ts';
import { connect } from '../support/grpc-client.ts';
import { hasPrograms, waitFor } from '../support/programs.ts';

/** A CA with a pair for the provider and one for the autoscaler. */
function createTrust(name) {
  const authority = createAuthority(name);
  const files = { ...authority.issue('provider'), clientCa: authority.cert };
  return { ca: authority.cert, files, client: authority.issue('autoscaler') };
}

/** Lays files out as the kubelet does for a Secret. `swap` replaces all of them at once. */
function mountSecret(files) {
  const folder = tempDir();
  let version = 0;
  const swap = (next) => {
    const data = `..${++version}`;
    mkdirSync(join(folder, data));
    for (const [name, pem] of Object.entries(next)) writeFileSync(join(folder, data, name), pem);
    symlinkSync(data, join(folder, '..data_tmp'));
    renameSync(join(folder, '..data_tmp'), join(folder, '..data'));
    rmSync(join(folder, `..${version - 1}`), { recursive: true, force: true });
  };
  swap(files);
  const names = Object.keys(files);
  for (const name of names) symlinkSync(join('..data', name), join(folder, name));
  return { swap, paths: Object.fromEntries(names.map((name) => [name, join(folder, name)])) };
}

async function serveTls(files, options = {}) {
  const { swap, paths } = mountSecret(files);
  const served = await serve({}, { tls: paths, ...options });
  const address = served.server.address.replace(/.*:/, 'localhost:');
  const clientOf = ({ ca, client }) => {
    const pems = [ca, client?.key, client?.cert].map((pem) => pem && Buffer.from(pem));
    const connection = connect(address, credentials.createSsl(...pems));
    onTestFinished(() => connection.close());
    return connection;
  };
  /** Makes a new connection. */
  const admits = (trust) => buysAServer(clientOf(trust));
  return { ...served, swap, paths, clientOf, admits };
}

const buysAServer = (client) =>
  client.NodeGroupIncreaseSize({ id: 'workers', delta: 1 }).then(
    () => true,
    (error) => (error.code === status.UNAVAILABLE ? false : Promise.reject(error)),
  );
const firstHalf = (pem) => pem.slice(0, pem.length / 2);
const warnings = (logs, msg) => logs.filter((line) => line.level === 40 && line.msg === msg);

describe.runIf(hasPrograms('openssl'))('mutual TLS', () => {
  let ours, other;
  beforeAll(() => {
    [ours, other] = ['ours', 'other'].map(createTrust);
  });

  it('admits a client that the CA has signed, on any interface', async () => {
    const { admits, scaler } = await serveTls(ours.files, { listen: '0.0.0.0:0' });
    expect(await admits(ours)).toBe(true);
    expect(scaler.increase).toHaveBeenCalledOnce();
  });

  it('refuses a client without a certificate, even when plaintext is allowed', async () => {
    const {
      admits,
      client: plaintext,
      scaler,
    } = await serveTls(ours.files, { allowPlaintext: true });
    expect(await admits({ ca: ours.ca })).toBe(false);
    expect(await buysAServer(plaintext)).toBe(false);
    expect(scaler.beginCall).not.toHaveBeenCalled();
  });

  it('refuses a certificate from a foreign CA, and logs why', async () => {
    const { admits, scaler, logs } = await serveTls(ours.files);
    expect(await admits({ ca: ours.ca, client: other.client })).toBe(false);
    expect(scaler.beginCall).not.toHaveBeenCalled();
    const refusal = await waitFor('the log', () => warnings(logs, 'refused a TLS client')[0]);
    expect(refusal.reason).toBe('UNABLE_TO_VERIFY_LEAF_SIGNATURE');
  });

  it("follows Kubernetes' symlink swap to a new pair and CA, and keeps open connections", async () => {
    const { admits, clientOf, swap } = await serveTls(ours.files);
    const connected = clientOf(ours);
    expect(await buysAServer(connected)).toBe(true);
    swap(other.files);
    expect(await admits(other)).toBe(true);
    expect(await admits({ ca: other.ca, client: ours.client })).toBe(false);
    expect(await buysAServer(connected)).toBe(true);
  });

  it('trusts every CA of a bundle', async () => {
    const { admits } = await serveTls({ ...ours.files, clientCa: ours.ca + other.ca });
    expect(await admits(ours)).toBe(true);
    expect(await admits({ ca: ours.ca, client: other.client })).toBe(true);
  });

  it('takes a key and certificate from one file, saved with CRLF and a BOM', async () => {
    const saved = (pem) => `\uFEFF${pem.replaceAll('\n', '\r\n')}`;
    const both = saved(ours.files.key + ours.files.cert);
    const { admits } = await serveTls({ cert: both, key: both, clientCa: saved(ours.ca) });
    expect(await admits(ours)).toBe(true);
  });

  const DAMAGE = [
    ['a new certificate beside the old key', '--tls-key', () => ({ cert: other.files.cert })],
    ['half a certificate', '--tls-cert', () => ({ cert: firstHalf(other.files.cert) })],
    ['half a chain', '--tls-cert', () => ({ cert: ours.files.cert + firstHalf(ours.ca) })],
    ['half a key', '--tls-key', () => ({ key: firstHalf(ours.files.key) })],
    ['an empty CA file', '--tls-client-ca', () => ({ clientCa: '' })],
    ['half a CA bundle', '--tls-client-ca', () => ({ clientCa: other.ca + firstHalf(ours.ca) })],
  ];

  it.each(DAMAGE)('refuses to start with %s, naming %s', async (_what, flag, damage) => {
    await expect(serveTls({ ...ours.files, ...damage() })).rejects.toThrow(`Cannot use ${flag} `);
  });

  it.each(DAMAGE)('keeps the last good files through %s', async (_what, flag, damage) => {
    const { admits, paths, logs } = await serveTls(ours.files);
    const overwrite = (files) => {
      for (const [name, pem] of Object.entries(files)) writeFileSync(paths[name], pem);
    };
    overwrite(damage());
    expect([await admits(ours), await admits(ours)]).toEqual([true, true]);
    expect(warnings(logs, 'keeping the last good TLS certificates')).toMatchObject([
      { problem: expect.stringContaining(flag) },
    ]);
    expect(JSON.stringify(logs)).not.toContain(ours.files.key.split('\n')[1]);

    overwrite(other.files);
    expect(await admits(other)).toBe(true);
  });

  it('takes a renewal that no client has seen as the last good pair', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => vi.useRealTimers());
    const { admits, swap } = await serveTls(ours.files);
    swap(other.files);
    vi.advanceTimersByTime(60_000);
    swap({});
    expect(await admits(other)).toBe(true);
  });
});
