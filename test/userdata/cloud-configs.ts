import { gzipSync } from 'node:zlib';
import { base64, multipart } from './shapes.ts';

// test/system/cloud-init.test.ts holds both lists against the real cloud-init.

const config = (text) => `#cloud-config\n${text}\n`;
const JOIN = 'runcmd: [join-secret]';
const encodedPart = (encoding, type, body) =>
  multipart(body).replace('7bit', encoding).replace('text/cloud-config', type);

/** Each makes cloud-init run a `runcmd`. */
export const TAKEN = [
  ['a repeated key', config(`${JOIN}\n${JOIN}`)],
  ['an octal mode', config(`write_files: [{path: /a, permissions: 0644}]\n${JOIN}`)],
  ['unindented lines in brackets', config('runcmd: [\njoin,\n]')],
  ['an unindented line in quotes', config('runcmd:\n  - "join\nnow"')],
  ['unindented lines in nested brackets', config(`a:\n  b:\n    - c: {\nd: [e\nf],\n}\n${JOIN}`)],
  ['an unindented script in single quotes', config(`runcmd:\n- '${'echo "a"\n'.repeat(500)}'`)],
  ['a comment directly after a bracket or a quote', config(`a: "b"#c\n${JOIN}#d`)],
  ['a | directly below its key', config(`a:\n  b:\n  |\n   c\n${JOIN}`)],
  ['a lone dash in brackets', config('runcmd: [[sh, -s, -], [tar, -f, -, -x]]')],
  ['tabs in a block, quotes and a comment', config('runcmd:\n- |\n  a\n  \tb\n- "a\tb" # c\td')],
  ['a ? in quotes, or outside brackets', config('runcmd:\n- [wget, "a/b?c"]\n- wget a/b?c')],
  ['{{ inside a command', config('runcmd:\n- ps -f {{.ID}}\n- "{{ a }}"\n- |\n  {{ b }}')],
  ['a pasted line separator', config(`${JOIN}\u2028\na: b`)],
  ['standard tags', config(`a: !!binary aGk=\nb: !!bool yes\nc: !!set {x}\n${JOIN}`)],
  ['anchors and a merge key', config(`x: &x {a: 1}\ny: {<<: *x}\n${JOIN}`)],
  ['explicit keys', config(`? a\n: b\nc: {? d\n  : e, f\n  g}\n${JOIN}`)],
  ['a quoted empty key, and a colon in a script', config('"": a\nruncmd:\n- |\n  : >file')],
  ['document markers', config(`---\n${JOIN}\n...`)],
  ['CRLF', config(JOIN).replaceAll('\n', '\r\n')],
  ['non-ASCII text', config(`${JOIN} # Grüße ✓`)],
  ['a MIME part', multipart(config(JOIN))],
  ['a MIME part with no header line', multipart(JOIN)],
  ['a MIME part in base64', encodedPart('base64', 'text/plain', base64(config(`${JOIN} # ü`)))],
  [
    'a MIME part in gzip',
    encodedPart('base64', 'application/x-gzip', base64(gzipSync(config(JOIN)))),
  ],
  [
    'quoted-printable',
    encodedPart('quoted-printable', 'text/plain', config('run=\ncmd: [=C3=BC]')),
  ],
  ['an empty MIME part beside another', multipart(`\r\n--MIMEBOUNDARY\r\n\r\n${config(JOIN)}`)],
];

/** cloud-init runs nothing of these. */
export const SKIPPED = [
  ['tabs for indentation', config('runcmd:\n\t- join-secret'), /at line 3/],
  ['a tab after spaces', config('runcmd:\n  - a\n  \t- join-secret'), /at line 4/],
  ['a tab after a colon', config('runcmd:\t[join-secret]'), /has a tab .* at line 2/],
  ['a tab in an unquoted command', config('runcmd:\n  - echo\tjoin-secret'), /has a tab/],
  ['an unquoted ? in brackets', config('runcmd: [[wget, a/b?join-secret]]'), /has a \? .* line 2/],
  ['a placeholder with no jinja', config(`${JOIN}\nhostname: {{ a }}`), /placeholder .* line 3/],
  ['a garbled ’ in a comment', config(`${JOIN} # itâ\x80\x99s`), /control character at line 2/],
  ['an open quote', config('runcmd:\n  - "join-secret'), /not valid YAML/],
  ['a document marker in quotes', config('runcmd:\n- "join-secret\n---\n"'), /not valid YAML/],
  ['an empty key', config(`${JOIN}\n\n: x`), /not valid YAML at line 4/],
  ['an empty key in a list', config('runcmd:\n- : >join-secret'), /not valid YAML at line 3/],
  ['an empty key in brackets', config('runcmd: [join-secret, : x]'), /not valid YAML at line 2/],
  ['a missing comma in braces', config(`${JOIN}\na: {b\n  c: d}`), /not valid YAML at line 3/],
  ['an open bracket', config('runcmd: [join-secret'), /not valid YAML/],
  ['an alias with no anchor', config('runcmd: *join-secret'), /not valid YAML at line 2/],
  ["another tool's tag", config('runcmd: !Sub join-secret'), /not valid YAML/],
  ['two documents', config(`${JOIN}\n---\n${JOIN}`), /not valid YAML/],
  ['a list', config('- join-secret'), /not a map/],
  ['its first line alone', '#cloud-config\n', /nothing after its header/],
  ['half of its second line', '#cloud-config\nrunc', /not a map/],
  ['a broken MIME part', multipart(config('runcmd: "join-secret')), /part 1 .* not valid YAML/],
  ['an empty MIME part alone', multipart('#cloud-config'), /nothing after its header/],
  ['MIME headers alone', multipart('').slice(0, 80), /nothing after its header/],
  ['an unencoded ü in a MIME part', multipart(config(`${JOIN} # ü`)), /encode that part/],
  ['base64 of gzip of an open quote', base64(gzipSync(config('a: "'))), /not valid YAML/],
];
