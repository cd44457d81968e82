import { expect, it } from 'vitest';
import { readObjects } from '../../src/operations/manifest-objects.ts';

const readSpec = (text) => readObjects(`kind: A\nspec:\n${text}\n`, 'a.yaml', 'text')[0].spec;

it.each([
  ['unindented lines in brackets', '  a: [\nb,\n"c"\n]\n  d: e', { a: ['b', 'c'], d: 'e' }],
  ['a closing bracket below its key', '  a: {\n    b: c\n  }', { a: { b: 'c' } }],
  ['unindented lines in quotes', `  a: '{\n"b": 1\n\n}'\n  c: d`, { a: '{ "b": 1\n}', c: 'd' }],
  ['an escaped line break', '  a: "b\\\nc"', { a: 'bc' }],
  ['tabs around brackets', '  a:\t["b\tc",\td,\n\te]', { a: ['b\tc', 'd', 'e'] }],
  ['a comment directly after a quote', '  a: "b"#c', { a: 'b' }],
  ['a lone dash in brackets', '  a: [sh, -, -]', { a: ['sh', '-', '-'] }],
  ['a repeated key', '  a: b\n  a: c', { a: 'c' }],
])('reads %s as kubectl does', (_, text, expected) => {
  expect(readSpec(text)).toEqual(expected);
});

it('reads a document with 20,000 merged keys', () => {
  const keys = Array.from({ length: 100 }, (_, index) => `k${index}: v`).join(', ');
  const spec = readSpec(`- &shared {${keys}}\n${'- <<: *shared\n'.repeat(200)}`);
  expect(spec[200].k99).toBe('v');
});

it.each(['', '# comment\n', '---\n---\n'])('finds no object in %j', (text) => {
  expect(readObjects(text, 'a.yaml', 'text')).toEqual([]);
});

it('names the line of an error in a later document', () => {
  const text = 'a: [\nb\n]\n---\nc: d\n---\ne: f\n g: secret\n';
  expect(() => readObjects(text, 'a.yaml', 'text')).toThrow(
    /^a.yaml:8: Not valid YAML(?!.*secret)/,
  );
});
