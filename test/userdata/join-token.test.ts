import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { joinTokenTemplate } from '../../src/userdata/join-token.ts';
import { readCloudInit, readableText } from '../../src/userdata/readable.ts';
import { unwrap } from '../../src/userdata/unwrap.ts';
import { plan } from './pool.ts';
import { base64, cloudConfig, filledTo, multipart, noise, talosModule } from './shapes.ts';

const TOKEN = 'abcdef.0123456789abcdef';
const JOIN = `echo ${noise(100)}; join --token __JOIN_TOKEN__ --end`;
const wrapped = (bytes, end = '\n') => base64(bytes).replace(/.{76}(?!$)/g, `$&${end}`);
const file = (encoding, content, padding = '') =>
  cloudConfig({ write_files: [{ content, encoding, path: '/a' }], runcmd: [`echo ${padding}`] });
const ignition = (contents, padding = '') =>
  JSON.stringify({
    ignition: { version: '3.3.0' },
    storage: { files: [{ path: `/a${padding}`, contents }] },
  });

const SHAPES = {
  'a script': (padding) => `#!/bin/sh\n${JOIN}\necho ${padding}\n`,
  gzip: (padding) => gzipSync(`#!/bin/sh\n${JOIN}\necho ${padding}\n`),
  'a file in wrapped base64': (padding) => file('b64', `${wrapped(JOIN)}\n`, padding),
  'a MIME part in base64': (padding) =>
    multipart(wrapped(cloudConfig({ runcmd: [JOIN, padding] }), '\r\n')).replace('7bit', 'base64'),
  'a file in base64, in MIME, gzip and base64': (padding) =>
    base64(gzipSync(multipart(file('base64', base64(JOIN), padding)))),
  'a large file in gzip, in gzip': (padding) =>
    base64(gzipSync(file('gz+b64', base64(gzipSync(`${JOIN}\n${padding}`))))),
  Ignition: (padding) => ignition({ source: `data:,${encodeURIComponent(JOIN)}` }, padding),
  "Butane's compressed file": (padding) =>
    ignition({ compression: 'gzip', source: `data:;base64,${base64(gzipSync(JOIN + padding))}` }),
};

function read(userData) {
  const { document } = unwrap(Buffer.from(userData));
  const text = document.toString();
  if (text.startsWith('{')) return readableText(JSON.parse(text));
  return readCloudInit(document, text.startsWith('Content-Type'));
}

const tokens = fc.stringMatching(/^[a-z0-9]{6}\.[a-z0-9]{16}$/);

describe.each(Object.entries(SHAPES))('__JOIN_TOKEN__ in %s', (_, shape) => {
  it('is shown as it is, and sent as the token', () => {
    const { userData, userDataWith } = plan('k3s', shape('x'));
    expect(read(userData)).toContain(JOIN);
    expect(read(userDataWith(TOKEN))).toBe(read(userData).replace('__JOIN_TOKEN__', TOKEN));
  });

  it.each(['everything', 'nothing'])(
    'fits any token when %s of ours just fits',
    async (delivery) => {
      const fits = (padding) => {
        try {
          const planned = plan('kubeadm', shape(padding));
          return delivery === 'nothing' || planned.description.delivery === delivery;
        } catch (error) {
          expect(error.message).toContain('too large');
          return false;
        }
      };
      const padding = filledTo(40_000, (each) => (fits(each) ? each : noise(40_001)));
      const { userDataWith } = plan('kubeadm', shape(padding));
      const holds = (token) => Buffer.byteLength(userDataWith(token)) <= 32_768;
      await fc.assert(fc.property(tokens, holds), { seed: 1, numRuns: 25 });
      expect(read(userDataWith(TOKEN))).toContain(`--token ${TOKEN} --end`);
    },
  );
});

describe('__JOIN_TOKEN__', () => {
  it('changes nothing around it, whatever the length of the base64 that holds it', () => {
    for (let length = 0; length < 180; length++) {
      const script = (token, encode) =>
        `#!/bin/sh\n\xff ${wrapped(noise(200))}\nbase64 -d <<EOF\n${encode(noise(length) + token)}\nEOF\n`;
      const template = joinTokenTemplate(Buffer.from(script('__JOIN_TOKEN__', wrapped), 'latin1'));
      expect(template(TOKEN).toString('latin1')).toBe(script(TOKEN, base64));
    }
  });

  it('is searched for quickly in 1 MiB of anything', () => {
    const began = performance.now();
    for (const unit of [
      'A',
      `${'A'.repeat(61)}\n`,
      `${'A'.repeat(61)}\n     `,
      'Vm0wd2QyUXlVWGxWV0d4 ',
    ]) {
      const text = `${unit.repeat(2 ** 20 / unit.length)}!`;
      expect(joinTokenTemplate(Buffer.from(text))).toBeUndefined();
    }
    expect(performance.now() - began).toBeLessThan(3000);
  });

  it.each([
    ['talos', talosModule.replace('join-secret', '__JOIN_TOKEN__'), 'not with talos'],
    ['custom', SHAPES['a script'](''), 'not with custom'],
    ['k3s', ignition({ source: 'data:,%5F_JOIN_TOKEN__' }), 'escaped or split'],
  ])('is refused by name under %s where it cannot work', (bootstrap, userData, cause) => {
    expect(() => plan(bootstrap, userData)).toThrow(new RegExp(`__JOIN_TOKEN__.*${cause}`));
  });
});
