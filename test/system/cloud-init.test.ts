import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { hasPrograms } from '../support/programs.ts';
import { decodeUserData, filesIn } from '../support/read-user-data.ts';
import { hasSandbox } from '../support/sandbox/sandbox.ts';
import { startServer } from '../support/sandbox/server.ts';
import { SKIPPED, TAKEN } from '../userdata/cloud-configs.ts';
import { render } from '../userdata/pool.ts';
import { base64, filledTo, multipart } from '../userdata/shapes.ts';

const writing = (text, padding = '') => `#cloud-config
write_files:
  - { path: /proof, permissions: 0640, content: "${text}\\n" }
${padding}`;
const script = '#!/bin/sh\numask 027\necho Grüße ✓ >/proof\n';
const hash = (n) => createHash('sha256').update(String(n)).digest('hex').slice(0, 12);
const prose = (lines) =>
  Array.from(
    { length: lines },
    (_, n) => `# ü ${'='.repeat(n % 7)} ${hash(n)} a line of the file \r\n`,
  ).join('');

describe.runIf(hasSandbox('cloud-init'))('real cloud-init', () => {
  it.each([
    ['a cloud-config with an octal mode and non-ASCII text', writing('Grüße ✓'), 'base64'],
    [
      'a script with a BOM, a blank line and CRLF',
      `\ufeff\n${script}`.replaceAll('\n', '\r\n'),
      'base64',
    ],
    ['a Jinja template', `## template: jinja\n${writing('{{ "Grüße" }} ✓')}`, 'base64'],
    ['an #include of a file', '#include\nfile:///included\n', 'base64'],
    ['a multipart', multipart(writing('Gr\\xfc\\xdfe \\u2713')), '7bit'],
    ['our own earlier result', render('custom', script), 'base64'],
    ['a large cloud-config', writing('Grüße ✓', prose(700)), 'base64'],
    ['a cloud-config that only just fits', writing('Grüße ✓', prose(2000)), 'quoted-printable'],
  ])('runs the boot hook and %s', async (_, userData, encoding) => {
    const rendered = render('k3s', userData);
    expect(decodeUserData(rendered)).toContain(`Content-Transfer-Encoding: ${encoding}`);
    const server = await startServer();
    await server.write('/included', script);
    await server.cloudInit(rendered);

    expect(await server.run('stat -c %a /proof; cat /proof')).toBe('640\nGrüße ✓\n');
    const dropIn = '/etc/rancher/k3s/config.yaml.d/zz-hcloud-pools.yaml';
    expect(await server.run(`cat ${dropIn}`)).toBe(filesIn(rendered)[dropIn]);
  });

  it('runs user-data of 32,768 bytes, which is sent alone', async () => {
    const pack = (padding) => base64(gzipSync(writing('Grüße ✓', `# ${padding}`)));
    const server = await startServer();
    await server.cloudInit(render('k3s', `${filledTo(32_768, pack)}\n`));
    expect(await server.run('test ! -e /etc/rancher/k3s; cat /proof')).toBe('Grüße ✓\n');
  });

  it('hands label text to a shell and to systemd as text', async () => {
    const value = `a'b"c\\d$(touch /ran)\`touch /ran\`%n;#`;
    const server = await startServer();
    await server.cloudInit(render('custom', script, { labels: { a: value } }));

    const expected = `a=${value},hcloud/node-group=workers\n`;
    expect(await server.run('. /etc/hcloud-pools/pool.env; printf "%s\\n" "$NODE_LABELS"')).toBe(
      expected,
    );
    await server.run(`systemd-run -p Type=oneshot -p EnvironmentFile=/etc/hcloud-pools/pool.env \\
      sh -c 'printenv NODE_LABELS >/labels'`);
    expect(await server.run('test ! -e /ran; cat /labels')).toBe(expected);
  });
});

// cloud-init's own code for splitting user-data into parts and loading each. It looks for no data source.
const FINDS_RUNCMD = `
import json, logging, sys
from cloudinit import helpers, user_data, util
from cloudinit.sources.helpers import hetzner
logging.disable()
decode = getattr(hetzner, "maybe_b64decode", None) or util.maybe_b64decode
def finds_runcmd(text):
    message = user_data.UserDataProcessor(helpers.Paths({})).process(decode(text.encode()))
    parts = [part for part in message.walk() if part.get_content_type() == "text/cloud-config"]
    return any("runcmd" in util.load_yaml(util.fully_decoded_payload(part), {}) for part in parts)
print(json.dumps({name: finds_runcmd(text) for name, text, *_ in json.load(sys.stdin)}))
`;

it.runIf(hasPrograms('cloud-init')).each([
  ['takes', TAKEN, true],
  ['skips', SKIPPED, false],
])("cloud-init's parser %s what we say that it does", (_, cases, isTaken) => {
  const input = JSON.stringify(cases);
  const verdicts = JSON.parse(execFileSync('/usr/bin/python3', ['-c', FINDS_RUNCMD], { input }));
  expect(verdicts).toEqual(Object.fromEntries(cases.map(([name]) => [name, isTaken])));
});
