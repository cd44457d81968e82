import { isMapping } from './document.ts';
import type { Path } from './problems.ts';
import { poolSchema, type Settings } from './schema.ts';

export type Key = keyof Settings;

const parse = <K extends Key>(key: K, raw: unknown): Settings[K] =>
  poolSchema.shape[key].safeParse(raw).data as Settings[K];

/** `defaults`, or one pool's own keys. */
export class Layer {
  readonly #raw: Record<string, unknown>;
  readonly path: Path;

  constructor(raw: unknown, path: Path) {
    this.path = path;
    this.#raw = isMapping(raw) ? raw : {};
  }

  /** Whether the key is written here, be it as null or wrongly. */
  has(key: Key): boolean {
    return this.#raw[key] !== undefined;
  }

  /** Undefined for a value that the schema refuses, so that the other keys can still be checked. */
  get<K extends Key>(key: K): Settings[K] {
    if (!this.has(key)) return undefined;
    return parse(key, this.#raw[key]);
  }

  /** A list or a map without the entries that the schema refuses, so that none hides another. */
  getEntries<K extends Key>(key: K): Settings[K] {
    const raw = this.#raw[key];
    const whole = this.get(key);
    if (whole !== undefined) return whole;
    // An empty map keeps an item's place in the list, and says nothing.
    if (Array.isArray(raw))
      return parse(
        key,
        raw.map((item: unknown) => (parse(key, [item]) ? item : {})),
      );
    if (!isMapping(raw)) return undefined;
    const kept = Object.entries(raw).filter(([name, value]) => parse(key, { [name]: value }));
    return parse(key, Object.fromEntries(kept));
  }

  /** Whether the key has a value here, right or wrong. */
  sets(key: Key): boolean {
    return this.has(key) && this.#raw[key] !== null;
  }
}

/** A pool's own keys over the defaults. */
export class Layers {
  readonly defaults: Layer;
  readonly own: Layer;

  constructor(defaults: Layer, own: Layer) {
    this.defaults = defaults;
    this.own = own;
  }

  /** The layer that decides these keys. */
  deciding(...keys: Key[]): Layer {
    const inherits = !keys.some((key) => this.own.has(key));
    return inherits && keys.some((key) => this.defaults.has(key)) ? this.defaults : this.own;
  }

  /** A key that replaces the default. */
  get<K extends Key>(key: K): NonNullable<Settings[K]> | undefined {
    return this.deciding(key).get(key) ?? undefined;
  }

  sets(key: Key): boolean {
    return this.deciding(key).sets(key);
  }

  pathOf(key: Key): Path {
    return [...this.deciding(key).path, key];
  }

  /** A key that adds to the default: what each layer says, the defaults first. */
  all<K extends Key>(key: K): { value: NonNullable<Settings[K]>; path: Path }[] {
    const layers = this.own.get(key) === null ? [] : [this.defaults, this.own];
    return layers.flatMap((layer) => {
      const value = layer.getEntries(key);
      return value ? [{ value, path: [...layer.path, key] }] : [];
    });
  }
}
