import { FAILSAFE_SCHEMA, legacyMapTag, seqTag, strTag } from 'js-yaml';
import { YamlSyntaxError, parseLenientYaml } from '../config/lenient-yaml.ts';
import { UserDataError } from './error.ts';

/**
 * Every scalar stays text, also under a standard tag such as `!!binary`. `legacyMapTag` accepts
 * `{{ name }}` as a map, so that PYYAML_ERRORS can name it.
 */
const schema = FAILSAFE_SCHEMA.withTags(
  legacyMapTag,
  [strTag, seqTag, legacyMapTag].map((tag) => ({
    ...tag,
    tagName: 'tag:yaml.org,2002:',
    matchByTagPrefix: true,
  })),
);

/**
 * What only PyYAML refuses, and only in some places. Each stand-in is an error to js-yaml in the
 * same places, and is text in all others, such as quotes and block scalars.
 */
const PYYAML_ERRORS: readonly (readonly [RegExp, standIn: string, problem: string])[] = [
  [/(?<!\\)\t/g, ': @', 'has a tab in place of spaces'],
  [/(?<=[\w/])\?/g, '{', 'has a ? inside brackets that needs quotes'],
  [/\{\{/g, '@', 'has a {{ placeholder that nothing fills in'],
];
/** PyYAML refuses these anywhere, also in a comment. */
const UNPRINTABLE = /(?![\t\n\r\x85])[\p{Cc}\ufffe\uffff]/u;

/** Undefined when it is empty. Throws where cloud-init would log a warning and skip all of it. */
export function parseCloudConfig(text: string, what: string): object | undefined {
  const config = parse(text, `${what} is not valid YAML`);
  for (const [pattern, standIn, problem] of PYYAML_ERRORS) {
    const changed = text.replace(pattern, standIn);
    if (changed !== text) parse(changed, `${what} ${problem}`);
  }
  const unprintable = text.search(UNPRINTABLE);
  if (unprintable >= 0) {
    throw skipped(`${what} has a control character`, text.slice(0, unprintable).split('\n').length);
  }
  if (config === undefined || config === null || config === '') return undefined;
  if (typeof config === 'object' && !Array.isArray(config)) return config;
  throw new UserDataError(`${what} is not a map of keys such as runcmd, so cloud-init skips it`);
}

function parse(text: string, problem: string): unknown {
  let documents: unknown[];
  try {
    // PyYAML has the line breaks of YAML 1.1.
    documents = parseLenientYaml(text.replace(/[\x85\u2028\u2029]/g, '\n'), schema);
  } catch (error) {
    throw error instanceof YamlSyntaxError ? skipped(problem, error.line) : error;
  }
  if (documents.length > 1) throw skipped(problem, undefined);
  return documents[0];
}

function skipped(problem: string, line: number | undefined): UserDataError {
  const where = line ? ` at line ${line}` : '';
  return new UserDataError(`${problem}${where}, so cloud-init skips all of it`);
}
