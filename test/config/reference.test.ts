// schema/pools.schema.json and the tables of docs/reference/configuration.md are generated here.
// After a change to src/config/schema.ts: npx vitest run test/config/reference.test.ts --update
import { readFileSync } from 'node:fs';
import { format } from 'prettier';
import { expect, test } from 'vitest';
import { MAX_VALUES } from '../../src/config/document.ts';
import { MAX_FILE_MIB } from '../../src/config/files.ts';
import { MAX_POOLS, MAX_PREFIXES } from '../../src/config/schema.ts';
import { MAX_DEPTH } from '../../src/config/syntax.ts';
import { jsonSchema } from './json-schema.ts';

const PAGE = new URL('../../docs/reference/configuration.md', import.meta.url);

const resolve = (node) => {
  const target = node.$ref ? jsonSchema.definitions[node.$ref.split('/').at(-1)] : node.allOf?.[0];
  return target ? resolve(target) : node;
};
const forms = (node) => resolve(node).anyOf?.flatMap(forms) ?? [resolve(node)];
const keysOf = (node) => forms(node).find((form) => form.properties).properties;

function typeOf(form) {
  if (form.enum) return form.enum.map((word) => `\`${word}\``);
  if (form.properties && Object.values(form.properties).every((key) => !key.description)) {
    return `map of ${Object.keys(form.properties)
      .map((key) => `\`${key}\``)
      .join(', ')}`;
  }
  const type = [form.type].flat()[0];
  return { string: 'text', array: 'list', object: 'map', null: [] }[type] ?? type;
}

function table(keys) {
  const rows = Object.entries(keys).map(([name, key]) => {
    const types = [...new Set(forms(key).flatMap(typeOf))].join(', ');
    return `| \`${name}\` | ${types} | ${key.description} |`;
  });
  return ['| Key | Type | Meaning |', '|-|-|-|', ...rows].join('\n');
}

function reference() {
  const pool = keysOf(jsonSchema.properties.defaults);
  return [
    ['## Top-level keys', table(jsonSchema.properties)],
    ['## Pool keys', table(pool)],
    ['### serverType', table(keysOf(pool.serverType))],
    ['### kubelet', table(keysOf(pool.kubelet))],
    ['### autoscaling', table(keysOf(pool.autoscaling))],
    ['### replace', table(keysOf(pool.replace))],
    ['### replace.window', table(keysOf(keysOf(pool.replace).window))],
    [
      '## Limits',
      `A config has at most ${MAX_POOLS.toLocaleString('en')} pools and ${MAX_VALUES.toLocaleString('en')} values, counting each alias in full and the defaults once for each pool. ` +
        `It nests at most ${MAX_DEPTH} levels deep, and \`importServerLabels\` has at most ${MAX_PREFIXES} prefixes. ` +
        `The config and each user-data file are at most ${MAX_FILE_MIB} MiB, and the config is UTF-8.`,
    ],
  ]
    .flat()
    .join('\n\n');
}

test('the committed JSON Schema is current', async () => {
  await expect(`${JSON.stringify(jsonSchema, null, 2)}\n`).toMatchFileSnapshot(
    '../../schema/pools.schema.json',
  );
});

test('the committed reference is current', async () => {
  const [byHand] = /^.*<!-- Generated[^\n]*\n/s.exec(readFileSync(PAGE, 'utf8'));
  const page = await format(`${byHand}\n${reference()}`, {
    parser: 'markdown',
    singleQuote: true,
    printWidth: 100,
  });
  await expect(page).toMatchFileSnapshot(PAGE.pathname);
});
