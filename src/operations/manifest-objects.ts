// js-yaml, because a chart's output with its CRDs runs to megabytes, which take `yaml` seconds.
import {
  CORE_SCHEMA,
  FAILSAFE_SCHEMA,
  mergeTag,
  nullCoreTag,
  strTag,
  type TagDefinition,
} from 'js-yaml';
import { isMapping } from '../config/document.ts';
import { YamlSyntaxError, parseLenientYaml } from '../config/lenient-yaml.ts';

type ManifestObject = Record<string, unknown>;

const MAX_ALIASED_VALUES = 100_000;

const createTextTags = (...names: string[]): TagDefinition[] =>
  names.map((name) => ({ ...strTag, tagName: `tag:yaml.org,2002:${name}` }));
const KUBECTL_TAGS = [mergeTag, ...createTextTags('binary', 'timestamp', 'value')];

const SCHEMAS = {
  /** With numbers and flags, for parts that are written out again. */
  typed: CORE_SCHEMA.withTags(KUBECTL_TAGS),
  /** A scalar is the text as typed, so the label value 1.10 stays 1.10. */
  text: FAILSAFE_SCHEMA.withTags(KUBECTL_TAGS, nullCoreTag, createTextTags('int', 'float', 'bool')),
};
type Scalars = keyof typeof SCHEMAS;

function parseDocuments(text: string, name: string, scalars: Scalars): unknown[] {
  try {
    return parseLenientYaml(text, SCHEMAS[scalars]);
  } catch (error) {
    if (!(error instanceof YamlSyntaxError)) throw error;
    const hint = /^\s*(\S+:\s+)?\{\{/m.test(text)
      ? 'If this is a template, give the output of helm template.'
      : 'Check the quotes and the indentation, and replace tabs and no-break spaces with spaces.';
    throw new Error(`${name}:${error.line}: Not valid YAML or JSON. ${hint}`);
  }
}

/** js-yaml has no limit on aliases. Without them, a text has fewer values than characters. */
function hasTooManyAliases(documents: unknown[], text: string): boolean {
  const values = [...documents];
  for (const value of values) {
    if (values.length > text.length + MAX_ALIASED_VALUES) return true;
    if (typeof value === 'object') for (const each of Object.values(value ?? {})) values.push(each);
  }
  return false;
}

/** Takes YAML or JSON: any number of documents, each an object, a List or an array. */
export function readObjects(text: string, name: string, scalars: Scalars): ManifestObject[] {
  const documents = parseDocuments(text, name, scalars);
  if (hasTooManyAliases(documents, text)) throw new Error(`${name} has too many aliases.`);
  return documents
    .flat()
    .filter(isMapping)
    .flatMap((object): ManifestObject[] => {
      const { kind = 'List', items } = object;
      if (typeof kind !== 'string' || !kind.endsWith('List') || !Array.isArray(items))
        return [object];
      // The API server leaves the kind out of the items of a PodList.
      return items.filter(isMapping).map((item) => ({ kind: kind.slice(0, -4), ...item }));
    });
}
