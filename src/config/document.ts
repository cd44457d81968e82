import { LineCounter, isAlias, isScalar, isSeq, type ParsedNode, type YAMLMap } from 'yaml';
import { quote, type Path, type Problems } from './problems.ts';
import { parseYaml } from './syntax.ts';

export const MAX_VALUES = 500_000;

type Mapping = Record<string, unknown>;

export function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/**
 * YAML as plain data that remembers its lines. A scalar is the text as typed, so `1.10` stays
 * `1.10`. Only `null` and `~` are null; a key with nothing after it is undefined.
 */
export class Document {
  readonly value: unknown;
  readonly #lines = new Map<unknown, Map<PropertyKey, number>>();
  readonly #anchors = new Map<string, unknown>();
  readonly #sizes = new Map<unknown, number>();
  /** How many values there would be with every alias written out. */
  #size = 0;
  private readonly counter: LineCounter;
  private readonly problems: Problems;

  static parse(text: string, problems: Problems): Document {
    const counter = new LineCounter();
    const roots = parseYaml(text, counter, problems).map(({ contents }) => contents);
    return new Document(roots, counter, problems);
  }

  private constructor(
    [root, second]: readonly (ParsedNode | null)[],
    counter: LineCounter,
    problems: Problems,
  ) {
    this.counter = counter;
    this.problems = problems;
    if (second) this.#refuse(second, [], 'A second YAML document starts here. Keep only one.');
    this.value = this.#read(root ?? null, []);
  }

  /** The line of the key at `path`, or of the nearest one above it. */
  lineOf(path: Path): number {
    let [value, line] = [this.value, 1];
    for (const key of path) {
      const found = this.#lines.get(value)?.get(key);
      if (found === undefined) break;
      [value, line] = [(value as Record<PropertyKey, unknown>)[key], found];
    }
    return line;
  }

  /** In the file's order, which an object loses for keys that look like numbers. */
  keysOf(mapping: unknown): string[] {
    return isMapping(mapping) ? [...(this.#lines.get(mapping)?.keys() ?? [])].map(String) : [];
  }

  /** How many values `value` would hold with every alias written out. */
  sizeOf(value: unknown): number {
    return this.#sizes.get(value) ?? 1;
  }

  #read(node: ParsedNode | null, path: Path): unknown {
    if (!node) return undefined;
    const before = this.#size++;
    const value = this.#convert(node, path);
    if (this.#size > MAX_VALUES) {
      this.#refuse(
        node,
        [],
        `Over the limit of ${MAX_VALUES} values, counting each alias in full.`,
      );
    }
    if (typeof value === 'object' && !isAlias(node)) this.#sizes.set(value, this.#size - before);
    if (node.anchor) this.#anchors.set(node.anchor, value);
    return value;
  }

  #convert(node: ParsedNode, path: Path): unknown {
    if (isScalar(node)) {
      if (node.value !== null) return node.source;
      return node.source === '' ? undefined : null;
    }
    if (isAlias(node)) {
      if (!this.#anchors.has(node.source)) {
        this.#refuse(node, path, 'No anchor above has the name of this alias.');
      }
      const value = this.#anchors.get(node.source);
      this.#size += this.sizeOf(value);
      return value;
    }
    if (!isSeq(node)) return this.#readMapping(node, path);
    const list = node.items.map((item, index) => this.#read(item, [...path, index]));
    this.#lines.set(list, new Map(node.items.map((item, index) => [index, this.#line(item)])));
    return list;
  }

  #readMapping(node: YAMLMap.Parsed, path: Path): Mapping {
    const mapping = Object.create(null) as Mapping;
    const lines = new Map<string, number>();
    const written = new Set<string>();
    for (const pair of node.items) {
      const line = this.#line(pair.key);
      const key = this.#read(pair.key, path) ?? (isScalar(pair.key) ? pair.key.source : undefined);
      if (key === '<<') {
        for (const source of [this.#read(pair.value, path)].flat()) {
          if (!isMapping(source)) this.problems.add(line, path, 'After <<, write a map or *alias.');
          for (const merged of this.keysOf(source).filter((name) => !lines.has(name))) {
            mapping[merged] = (source as Mapping)[merged];
            lines.set(merged, this.#lines.get(source)?.get(merged) ?? line);
          }
        }
      } else if (typeof key !== 'string' || key === '__proto__') {
        // zod passes over `__proto__` without a word.
        const name = typeof key === 'string' ? quote(key) : 'A list or a map';
        this.problems.add(line, path, `${name} cannot be a key.`);
      } else {
        if (written.has(key)) {
          this.problems.add(
            line,
            [...path, key],
            `Also on line ${lines.get(key) ?? line}. Keep one.`,
          );
        }
        written.add(key);
        mapping[key] = this.#read(pair.value, [...path, key]);
        lines.set(key, line);
      }
    }
    this.#lines.set(mapping, lines);
    return mapping;
  }

  #line(node: ParsedNode): number {
    return this.counter.linePos(node.range[0]).line;
  }

  #refuse(node: ParsedNode, path: Path, message: string): void {
    this.problems.add(this.#line(node), path, message);
    this.problems.throwIfAny();
  }
}
