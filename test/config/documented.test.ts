import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import Ajv from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { loadPlan } from '../../src/operations/load-plan.ts';
import { writeConfig } from '../support/cli.ts';
import { jsonSchema } from './json-schema.ts';
import { configWith } from './support.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const filesIn = (folder, pattern) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .map((name) => join(folder, name))
    .filter((file) => pattern.test(file));

const isConfig = (yaml) => /^pools:/m.test(yaml);

const examples = filesIn('examples', /\.ya?ml$/).filter((file) => isConfig(read(file)));
const pages = [
  ...readdirSync(ROOT).filter((name) => name.endsWith('.md')),
  ...filesIn('docs', /\.md$/),
];
const shown = pages.flatMap((page) =>
  [...read(page).matchAll(/^```yaml\n(.*?)^```/gms)]
    .map(([, yaml], index) => ({ name: `${page}, YAML block ${index + 1}`, yaml }))
    .filter(({ yaml }) => isConfig(yaml)),
);

const validate = new Ajv({ allowUnionTypes: true, validateFormats: false }).compile(jsonSchema);
const schemaErrors = (yaml) => (validate(parse(yaml, { merge: true })) ? [] : validate.errors);

test.each(examples)('%s loads with its user-data, and fits the JSON Schema', (file) => {
  expect(loadPlan(join(ROOT, file)).pools).not.toHaveLength(0);
  expect(schemaErrors(read(file))).toEqual([]);
});

test.each(shown)('$name loads, and fits the JSON Schema', ({ yaml }) => {
  expect(loadPlan(writeConfig(yaml), { userData: false }).pools).not.toHaveLength(0);
  expect(schemaErrors(yaml)).toEqual([]);
});

test('the JSON Schema takes unquoted numbers as text, and refuses a wrong key or form', () => {
  const numbers =
    'network: 7\nimage: 123\nlabels: {a: 1.10, b: true}\nkubelet: {kubeReserved: {cpu: 1}}';
  expect(schemaErrors(configWith(`${numbers}\nautoscaling: {scaleDownUnneededTime: 0}`))).toEqual(
    [],
  );
  for (const wrong of ['lables: [a]', 'max: many', 'bootstrap: k8s', 'labels: {a: [b]}']) {
    expect(schemaErrors(configWith(wrong))).not.toEqual([]);
  }
});
