import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { STARTUP_TAINT } from '../../src/pools/taints.ts';
import { decodeUserData, filesIn, registrationIn } from '../support/read-user-data.ts';
import { describePool, plan, render } from './pool.ts';
import { base64, filledTo, kubeHetznerWith, talosModule } from './shapes.ts';

const LIMIT = 32_768;
const packed = (text) => base64(gzipSync(text, { level: 9 }));
const cloudConfig = (padding) => `#cloud-config\nruncmd: [join]\n# ${padding}\n`;
const script = (padding) => `#!/bin/sh\njoin\n# ${padding}\n`;
const talos = (padding) => `${talosModule}# ${padding}\n`;
const ignition = (padding) => `{"ignition": {"version": "3.4.0"}, "x": "${padding}"}`;

const FORMS = [
  ['k3s', kubeHetznerWith],
  ['rke2', kubeHetznerWith],
  ['kubeadm', cloudConfig],
  ['k3s', (padding) => packed(cloudConfig(padding))],
  ['custom', script],
  ['kubeadm', (padding) => packed(script(padding))],
  ['talos', talos],
  ['talos', (padding) => packed(talos(padding))],
  ['k3s', ignition],
  ['kubeadm', ignition],
];

describe('user-data that leaves little room', () => {
  it.each(FORMS)('is sent alone when it takes the last byte (%s, %#)', (bootstrap, form) => {
    const userData = filledTo(LIMIT, form);
    expect(Buffer.byteLength(userData)).toBe(LIMIT);
    const { description, userData: sent } = plan(bootstrap, userData);
    expect(sent).toBe(userData);
    const { nodeLabels: labels, taints } = describePool(bootstrap);
    expect(description.unsent).toEqual({ labels, taints });
    expect(description.registration).toMatchObject({ labels: {}, taints: [] });
    expect(description.effectiveKubelet.maxPods).toBe(110);
  });

  it('always fits, and its description says what is sent', async () => {
    const forms = FORMS.filter(([bootstrap]) => bootstrap !== 'talos');
    const sizes = fc.integer({ min: 27_000, max: LIMIT });
    const property = fc.property(fc.constantFrom(...forms), sizes, ([bootstrap, form], size) => {
      const { description, userData } = plan(bootstrap, filledTo(size, form));
      const { labels, taints, settings } = description.registration;
      expect(Buffer.byteLength(userData)).toBeLessThanOrEqual(LIMIT);
      expect(registrationIn(userData)).toEqual({ labels, taints, settings });
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });

  it('gets the labels and the startup taint under k3s, and no taint that it may set itself', () => {
    const userData = filledTo(31_800, kubeHetznerWith);
    const sent = render('k3s', userData);
    expect(decodeUserData(sent)).toContain(decodeUserData(userData));
    expect(Object.keys(filesIn(sent))).toHaveLength(1);
    expect(registrationIn(sent)).toMatchObject({
      labels: describePool('k3s').nodeLabels,
      taints: [STARTUP_TAINT],
    });
    expect(registrationIn(render('k3s', userData, { taints: [] })).taints).toEqual([]);
  });

  it.each([
    ['a last newline', (text) => `${text}\n`],
    ['wrapped lines', (text) => text.replace(/.{76}/g, '$&\r\n')],
    ["a Secret's base64", base64],
    ['no base64', (text) => Buffer.from(text, 'base64')],
  ])('is sent as cloud-init reads it when it was saved with %s', (_, save) => {
    const userData = filledTo(LIMIT, kubeHetznerWith);
    expect(render('k3s', save(userData))).toBe(userData);
  });

  it('is sent in base64 when it is a script with a binary payload', () => {
    const payload = (padding) => Buffer.from(padding, 'base64');
    const userData = filledTo(LIMIT, (padding) =>
      base64(Buffer.concat([Buffer.from(script('')), payload(padding)])),
    );
    expect(render('kubeadm', userData)).toBe(userData);
  });
});

it.each([
  ['k3s', '{"ignition":{"version":"3.4.0","config":{"replace":{"source":"x"}}}}', /config.replace/],
  ['talos', 'x: &k {}\nmachine:\n  kubelet: {<<: *k}', /alias or merge key at `extraArgs`/],
  ['talos', 'x: &k {}\nmachine:\n  kubelet: *k', /alias or merge key at `kubelet`/],
])('user-data that nothing can be added to is sent alone (%s)', (bootstrap, userData, why) => {
  expect(plan(bootstrap, userData)).toMatchObject({
    userData,
    obstacle: expect.stringMatching(why),
  });
});
