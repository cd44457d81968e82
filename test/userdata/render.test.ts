import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { BOOTSTRAPS } from '../../src/pools/pool.ts';
import { UserDataError } from '../../src/userdata/error.ts';
import { renderUserData } from '../../src/userdata/render.ts';
import { decodeUserData, filesIn, registrationIn } from '../support/read-user-data.ts';
import { describePool, plan, render } from './pool.ts';
import { base64, kubeHetzner, multipart, noise, talosModule } from './shapes.ts';

const CLOUD_CONFIG = '#cloud-config\nruncmd: [join --token join-secret] # Grüße\n';
const MULTIPART = multipart('#cloud-config\nruncmd: [join]');
const IGNITION = '{"ignition":{"version":"3.4.0"},"passwd":{"users":[{"name":"join-secret"}]}}';
const TALOS = 'version: v1alpha1\nmachine:\n  token: join-secret\n';

describe('rendered user-data', () => {
  it.each([
    ...BOOTSTRAPS.map((bootstrap) => [bootstrap, bootstrap === 'talos' ? TALOS : CLOUD_CONFIG]),
    ['kubeadm', IGNITION],
    ['k3s', IGNITION],
    ['rke2', kubeHetzner],
  ])("holds the pool's registration under %s (%#)", (bootstrap, userData) => {
    const { labels, taints, settings } = describePool(bootstrap).registration;
    expect(registrationIn(render(bootstrap, userData))).toEqual({ labels, taints, settings });
  });

  it.each([CLOUD_CONFIG, IGNITION])('has only pool.env under custom (%#)', (userData) => {
    expect(filesIn(render('custom', userData))).toEqual({
      '/etc/hcloud-pools/pool.env': `POOL_NAME="workers"
NODE_LABELS="abc.io/l1=,hcloud/node-group=workers,spot=true,tier=db,version=1.10"
NODE_TAINTS="dedicated=db:NoSchedule,abc.io/slow:PreferNoSchedule"
KUBELET_ARGS="--max-pods=50 --kube-reserved=memory=400Mi --eviction-hard=imagefs.available<15%,imagefs.inodesFree<5%,memory.available<100Mi,nodefs.available<1Gi,nodefs.inodesFree<5%"
`,
    });
  });

  it.each(['kubeadm', 'k3s', 'rke2'])('has pool.env under %s too', (bootstrap) => {
    expect(filesIn(render(bootstrap, CLOUD_CONFIG))).toHaveProperty(['/etc/hcloud-pools/pool.env']);
  });

  it('keeps pools that share one buffer apart', () => {
    const shared = Buffer.from(talosModule);
    for (const name of ['a', 'b', 'a']) {
      expect(renderUserData(describePool('talos', { name }), shared)).toBe(
        render('talos', talosModule, { name }),
      );
    }
  });

  it.each([
    ['2.3.0', { filesystem: 'root' }],
    ['3.4.0', { overwrite: true }],
  ])("writes files in Ignition's spec %s, and keeps the rest", (version, fields) => {
    const config = JSON.parse(IGNITION.replace('3.4.0', version));
    const file = { path: '/etc/hcloud-pools/pool.env', mode: 0o644, contents: expect.anything() };
    expect(JSON.parse(render('custom', JSON.stringify(config)))).toEqual({
      ...config,
      storage: { files: [{ ...file, ...fields }] },
    });
  });

  it('nests an existing multipart as it is', () => {
    expect(render('k3s', MULTIPART)).toContain(MULTIPART);
  });

  it.each([
    ['k3s', CLOUD_CONFIG],
    ['talos', TALOS],
  ])('is compressed onto one line when it is over 32 KiB under %s', (bootstrap, userData) => {
    const rendered = render(bootstrap, userData + '# ü padding\n'.repeat(4000));
    expect(rendered).toMatch(/^H4sI[\w+/]+=*$/);
    expect(rendered.length).toBeLessThanOrEqual(32_768);
    expect(registrationIn(rendered).labels.tier).toBe('db');
  });

  it('counts bytes, not characters, against the limit', () => {
    const rendered = render('talos', `${TALOS}# ${'ü'.repeat(20_000)}\n`);
    expect(decodeUserData(rendered)).not.toBe(rendered);
  });
});

describe.each([
  ['k3s', CLOUD_CONFIG],
  ['k3s', '#!/bin/sh\njoin\n'],
  ['k3s', MULTIPART],
  ['kubeadm', IGNITION],
  ['talos', TALOS],
])('user-data as people save it (%s, %#)', (bootstrap, clean) => {
  it.each([
    ['a byte order mark', `\ufeff${clean}`],
    ['base64', base64(clean)],
    ['base64 and a newline', `${base64(clean)}\n`],
    [
      'wrapped base64, CRLF and a byte order mark',
      `\ufeff${base64(clean).replace(/.{1,20}/g, '$&\r\n')}`,
    ],
    ['gzip', gzipSync(clean)],
    ['base64 of gzip', base64(gzipSync(`\ufeff${clean}`))],
    ["a Secret's base64 of that", base64(base64(gzipSync(clean)))],
  ])('gives the same result with %s', (_, saved) => {
    expect(render(bootstrap, saved)).toBe(render(bootstrap, clean));
  });

  it('registers the same with CRLF and a blank first line', () => {
    const saved = `\n${clean}`.replace(/\r?\n/g, '\r\n');
    expect(registrationIn(render(bootstrap, saved))).toEqual(
      registrationIn(render(bootstrap, clean)),
    );
  });
});

describe('user-data that cannot work', () => {
  it.each([
    ['k3s', TALOS, /Talos machine config, but bootstrap is k3s/],
    ['custom', `#!talos\n${TALOS}`, /Talos machine config, but bootstrap is custom/],
    ['talos', CLOUD_CONFIG, /for cloud-init, but `bootstrap: talos`/],
    ['talos', IGNITION, /for Ignition, but `bootstrap: talos`/],
    ['kubeadm', 'variant: flatcar\nversion: 1.0.0\n# join-secret', /Butane/],
    ['k3s', 'runcmd: [join-secret]', /must begin with `#cloud-config`/],
    ['k3s', ' \n', /empty/],
    ['k3s', Buffer.from(`\ufeff${CLOUD_CONFIG}`, 'utf16le'), /save it as UTF-8/],
    ['k3s', Buffer.from(CLOUD_CONFIG, 'latin1'), /save it as UTF-8/],
    ['k3s', base64(gzipSync(CLOUD_CONFIG)).slice(0, 40), /damaged or cut short/],
    ['k3s', gzipSync(Buffer.alloc(2 ** 26)), /over 1 MiB unpacked/],
    ['k3s', [1, 2, 3, 4, 5].reduce(base64, CLOUD_CONFIG), /over 4 layers/],
    ['k3s', `${CLOUD_CONFIG}# ${noise(40_000)}`, /too large: \d+ bytes/],
    ['talos', `${TALOS}# ${noise(40_000)}`, /too large: \d+ bytes/],
    ['k3s', IGNITION.replace('join', 'x'.repeat(33_000)), /too large: 33\d+ bytes/],
    ['k3s', IGNITION.slice(0, -1), /not valid JSON/],
    ['k3s', IGNITION.replace('3.4.0', 'join-secret'), /ignition.version: expected a spec version/],
    ['talos', `${TALOS} bad: [join-secret`, /not valid YAML at line 4/],
    [
      'talos',
      `${TALOS}  kubelet: { extraArgs: join-secret }`,
      /machine.kubelet.extraArgs is not valid/,
    ],
    ['talos', `${TALOS}  kubelet: join-secret`, /machine.kubelet is not valid/],
    [
      'talos',
      `${TALOS}  kubelet: {}\n---\nkind: KubeletConfig`,
      /both `machine.kubelet` and a KubeletConfig/,
    ],
    ['talos', `${TALOS}  kubelet: *k`, /alias with no anchor/],
  ])('is refused with the cause, and is not quoted (%s, %#)', (bootstrap, userData, cause) => {
    const attempt = () => render(bootstrap, userData);
    expect(attempt).toThrow(UserDataError);
    expect(attempt).toThrow(cause);
    expect(attempt).not.toThrow(/join-secret/);
  });

  it('is refused in no other way, however it is damaged', async () => {
    const original = fc.constantFrom(
      ['talos', talosModule],
      ['k3s', IGNITION],
      ['k3s', kubeHetzner],
    );
    const junk = fc.string({ unit: fc.constantFrom(...'\n :-?[]{}"&*#,!|a'), maxLength: 4 });
    const property = fc.property(
      original,
      fc.nat(),
      fc.nat(30),
      junk,
      ([bootstrap, text], at, cut, insert) => {
        const start = at % text.length;
        try {
          const damaged = text.slice(0, start) + insert + text.slice(start + cut);
          const { userData, obstacle } = plan(bootstrap, damaged);
          if (obstacle) expect(userData).toBe(damaged);
          else expect(registrationIn(userData).labels.tier).toBe('db');
        } catch (error) {
          if (!(error instanceof UserDataError)) throw error;
        }
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
