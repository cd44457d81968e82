import {
  Composer,
  Lexer,
  Parser,
  type CST,
  type Document,
  type ErrorCode,
  type LineCounter,
} from 'yaml';
import type { Problems } from './problems.ts';

export const MAX_DEPTH = 100;

const INDENT = 'check the indentation, and put quotes around a value that holds ": "';
const QUOTE = 'put quotes around a value that starts with one of ! & * @ ` % | >';

// The parser's own messages quote the file, which may hold user-data.
const HINTS: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: 'indent with spaces, not tabs',
  BAD_DQ_ESCAPE: 'use single quotes around a value that holds a backslash',
  BAD_INDENT: 'check the indentation, and that every [ and { is closed',
  MISSING_CHAR: 'a colon, a comma, a space or a closing quote is missing',
  BAD_ALIAS: QUOTE,
  BAD_SCALAR_START: QUOTE,
  TAG_RESOLVE_FAILED: QUOTE,
};

/** The documents that hold anything. Throws on a syntax error. */
export function parseYaml(text: string, lines: LineCounter, problems: Problems): Document.Parsed[] {
  // YAML takes a lone CR as a line break, and the parser does not.
  const source = text.replace(/\r\n?/g, '\n');
  const composer = new Composer({ uniqueKeys: false });
  // `true` gives a document even for a file that has nothing but an error.
  const documents = [...composer.compose(tokensOf(source, lines, problems), true)];
  for (const { errors, warnings } of documents) {
    // What follows a syntax error is mostly its echo.
    const first = errors[0] ?? warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
    if (first) {
      const { code, pos } = first;
      const { line } = lines.linePos(pos[0]);
      const hasOddSpace = source.split('\n', line).at(-1)?.includes('\u00a0');
      const hint = hasOddSpace ? 'replace the no-break space with a space' : HINTS[code];
      problems.add(line, [], `Not valid YAML: ${hint ?? INDENT}.`);
      problems.throwIfAny();
    }
  }
  return documents.filter(({ contents }) => contents && contents.range[1] > contents.range[0]);
}

/** Feeds the parser piece by piece, to stop at an error, or before deep nesting overflows the stack. */
function* tokensOf(source: string, lines: LineCounter, problems: Problems): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(source)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === 'error') return;
    }
    if (parser.stack.length > MAX_DEPTH) {
      const { line } = lines.linePos(parser.offset);
      problems.add(line, [], `This is nested too deeply. The limit is ${MAX_DEPTH} levels.`);
      problems.throwIfAny();
    }
  }
  yield* parser.end();
}
