import { redactSecrets } from './secrets.ts';

export type Path = readonly PropertyKey[];

/** Records a problem with the value at `path`. The message says what to write instead. */
export type Report = (path: Path, message: string) => void;

const MAX_SHOWN = 200;

/**
 * Only the first word is quoted in a message. The rest may be a stray line of inline user-data,
 * which holds secrets.
 */
export function quote(text: string): string {
  if (text.length > 100) return `${text.length} characters`;
  return JSON.stringify(text.replace(/\s.*/s, ' …'));
}

function formatPath(path: Path): string {
  // What stands below `userData` is user-data that lacks its `|`.
  const end = path.indexOf('userData') + 1 || path.length;
  // A line of user-data that lost its indentation becomes a key at a pool's level or above.
  const poolKeyDepth = path[0] === 'pools' ? 2 : 1;
  return path
    .slice(0, end)
    .map((key, depth) => {
      if (typeof key === 'number') return `[${key}]`;
      const text = redactSecrets(String(key));
      if (/^[\w./:-]{1,100}$/.test(text)) return `.${text}`;
      return depth > poolKeyDepth
        ? `.${JSON.stringify(text.replace(/(?<=^.{100}).+/s, '…'))}`
        : '.…';
    })
    .join('')
    .replace(/^\./, '');
}

/** Names a few, and counts the rest. */
export function formatPools(names: readonly string[]): string {
  const more = names.length > 5 ? ` and ${names.length - 5} more` : '';
  return `${names.length === 1 ? 'pool' : 'pools'} ${redactSecrets(names.slice(0, 5).join(', '))}${more}`;
}

interface Problem {
  readonly line: number;
  readonly isInDefaults: boolean;
  /** The pools that it concerns. None, if it concerns the whole file. */
  readonly pools: Set<string>;
}

/** Collects what is wrong with a file, so that all of it is told at once. */
export class Problems {
  /** By message. A problem in `defaults` is found once for each pool, and told once. */
  readonly #found = new Map<string, Problem>();
  private readonly file: string;

  constructor(file: string) {
    this.file = file;
  }

  /** `pool` is the pool that it concerns, by default the one that `path` lies in. */
  add(line: number, path: Path, message: string, pool = poolOf(path)): void {
    const text = [`${this.file}:${line}`, formatPath(path), redactSecrets(message)]
      .filter(Boolean)
      .join(': ');
    const pools = this.#found.get(text)?.pools ?? new Set();
    if (pool !== undefined) pools.add(pool);
    this.#found.set(text, { line, isInDefaults: path[0] === 'defaults', pools });
  }

  /** The messages of each pool that has any. Undefined if a problem concerns the whole file. */
  byPool(): Map<string, string[]> | undefined {
    const messages = new Map<string, string[]>();
    for (const [text, { pools }] of this.#inFileOrder()) {
      if (pools.size === 0) return undefined;
      for (const pool of pools) {
        const own = messages.getOrInsert(pool, []);
        if (own.length < MAX_SHOWN) own.push(text);
      }
    }
    return messages;
  }

  throwIfAny(): void {
    if (this.#found.size === 0) return;
    const lines = this.#inFileOrder()
      .slice(0, MAX_SHOWN)
      .map(([text, { isInDefaults, pools }]) =>
        isInDefaults && pools.size > 0 ? `${text} (${formatPools([...pools])})` : text,
      );
    const hidden = this.#found.size - lines.length;
    throw new Error([...lines, ...(hidden > 0 ? [`… and ${hidden} more.`] : [])].join('\n'));
  }

  #inFileOrder(): [string, Problem][] {
    return [...this.#found].sort(([, a], [, b]) => a.line - b.line);
  }
}

function poolOf([section, name]: Path): string | undefined {
  return section === 'pools' && typeof name === 'string' ? name : undefined;
}
