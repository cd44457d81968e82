import { stringify } from 'node:querystring';
import { z } from 'zod';
import { pagination } from './schemas.ts';
import type { Transport } from './transport.ts';

const PER_PAGE = 50;
const PAGES_AT_ONCE = 25;

export type Query = Readonly<Record<string, string | string[]>>;

export interface Listing<T> {
  readonly items: T[];
  /** False when entries came or went between pages, or are fewer than Hetzner's own total. */
  readonly steady: boolean;
}

type Page<T> = { items: T[] } & z.infer<typeof pagination>['meta']['pagination'];

/** With `isEnough`, it reads one page at a time, and stops at one whose last entry satisfies it. */
export async function listPages<T extends { id: number }>(
  transport: Transport,
  path: string,
  item: z.ZodType<T>,
  query: Query,
  isEnough?: (last: T) => boolean,
): Promise<Listing<T>> {
  const reply = pageSchema(path.slice(path.lastIndexOf('/') + 1), item);
  const fetchPage = (page: number): Promise<Page<T>> => {
    const search = stringify({ ...query, per_page: PER_PAGE, page });
    return transport.request({ method: 'GET', path: `${path}?${search}`, reply });
  };

  const pages = [await fetchPage(1)];
  let isCutOff = false;
  for (let page = pages[0]; page?.next_page; page = pages.at(-1)) {
    const { items, next_page: next, last_page: last } = page;
    const entry = items.at(-1);
    isCutOff = entry !== undefined && isEnough?.(entry) === true;
    if (!entry || isCutOff) break;
    const left = isEnough || !last ? 1 : Math.max(1, last - next + 1);
    const batch = Array.from({ length: Math.min(left, PAGES_AT_ONCE) }, (_, i) => next + i);
    pages.push(...(await Promise.all(batch.map(fetchPage))));
  }

  const read = pages.flatMap(({ items }) => items);
  const items = [...new Map(read.map((entry) => [entry.id, entry])).values()];
  const total = pages[0]?.total_entries;
  const expected = Math.min(total ?? 0, isCutOff ? pages.length * PER_PAGE : Infinity);
  const steady =
    items.length === read.length &&
    items.length >= expected &&
    pages.every((page) => page.total_entries === total);
  return { items, steady };
}

// zod compiles a schema on first use, so each is built once.
const pageSchemas = new Map<string, z.ZodType>();

function pageSchema<T>(key: string, item: z.ZodType<T>): z.ZodType<Page<T>> {
  if (!pageSchemas.has(key)) {
    const page = pagination.extend({ [key]: z.array(item) }).transform((reply) => {
      const { meta, [key]: items } = reply as z.infer<typeof pagination> & Record<string, unknown>;
      return { items, ...meta.pagination };
    });
    pageSchemas.set(key, page);
  }
  return pageSchemas.get(key) as z.ZodType<Page<T>>;
}
