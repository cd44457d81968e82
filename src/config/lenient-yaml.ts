// cloud-init (PyYAML) and kubectl (go-yaml) accept some text that YAML 1.2 forbids. js-yaml has no
// option for it, so where it reports such an error, the text is rewritten to an equal valid form.
import { YAMLException, constructFromEvents, parseEvents, type Schema } from 'js-yaml';
import { findUnsupportedKey } from './yaml-keys.ts';

/** Each rewrite parses its document again. This bounds the total to a few seconds. */
const MAX_REPARSED_CHARACTERS = 100_000_000;
const MAX_DEPTH = 500;
const MAX_MERGED_KEYS = 100_000;
const DOCUMENT_START = /^(?=---\s)(?<!^%.*\r?\n)/m;
const DOCUMENT_MARKER = /^(---|\.\.\.)\s/m;

/** Has no message from the parser, which quotes the text. */
export class YamlSyntaxError extends Error {
  readonly line: number;

  constructor(line: number) {
    super(`invalid YAML at line ${line}`);
    this.line = line;
  }
}

/** Returns the value of each document. The last of two equal keys wins. */
export function parseLenientYaml(text: string, schema: Schema): unknown[] {
  const options = { schema, json: true, maxDepth: MAX_DEPTH, maxTotalMergeKeys: MAX_MERGED_KEYS };
  let reparsedCharacters = 0;
  let offset = 0;
  const createSyntaxError = (lineIndex: number): YamlSyntaxError =>
    new YamlSyntaxError(countLines(text, offset) + lineIndex);
  return text.split(DOCUMENT_START).flatMap((original) => {
    const rewrite = createRewriter();
    for (let source = original; ;) {
      try {
        const events = parseEvents(source, options);
        const keyOffset = findUnsupportedKey(events, source);
        if (keyOffset !== undefined) throw createSyntaxError(countLines(source, keyOffset) - 1);
        const documents = constructFromEvents(events, { ...options, source });
        offset += original.length;
        return documents;
      } catch (error) {
        if (!(error instanceof YAMLException)) throw error;
        const { position = 0, line = 0 } = error.mark ?? {};
        const rewritten = rewrite(source.slice(0, position), source.slice(position), error.reason);
        reparsedCharacters += source.length;
        if (rewritten === undefined || reparsedCharacters > MAX_REPARSED_CHARACTERS) {
          throw createSyntaxError(line);
        }
        source = rewritten;
      }
    }
  });
}

const countLines = (text: string, end: number): number => text.slice(0, end).split('\n').length;

/** Takes the text on both sides of an error. Returns undefined if the error is a real one. */
type Rewriter = (before: string, after: string, reason: string) => string | undefined;

function createRewriter(): Rewriter {
  let indentWidth = 2;
  return (before, after, reason) => {
    // A comment directly after a quote or a bracket.
    if (after.startsWith('#') && /["'[\]{},]/.test(before.slice(-1))) return `${before} ${after}`;
    // The lone dash in `[sh, -]`.
    if (/^-[,\]}]/.test(after)) return `${before}"-"${after.slice(1)}`;
    // A block scalar's `|` or `>` directly below its key.
    if (/^[|>]/.test(after) && /\n( *)\S.*: *\r?\n\1$/.test(before)) return `${before} ${after}`;
    if (reason !== 'deficient indentation') return undefined;

    const lineStart = Math.max(before.lastIndexOf('\n'), before.lastIndexOf('\r')) + 1;
    const linePrefix = before.slice(lineStart);
    // A tab before or inside brackets, on the line where they open.
    if (linePrefix.trim() !== '') {
      return before.slice(0, lineStart) + linePrefix.replace(/\t(?=[^\t]*$)/, ' ') + after;
    }

    // Inside quotes or brackets, indentation has no meaning. The parser does not say how much it
    // expects, so the width doubles until it is enough.
    if (linePrefix.length >= indentWidth) indentWidth = 2 * linePrefix.length;
    // No line before the next quote or closing bracket can be outside them.
    const end = after.search(/["'\]}]/);
    const lines = linePrefix + after.slice(0, end + 1);
    if (end < 0 || DOCUMENT_MARKER.test(lines)) return undefined;
    const indented = lines.replace(/^(?=.)/gm, ' '.repeat(indentWidth));
    return before.slice(0, lineStart) + indented + after.slice(end + 1);
  };
}
